"""Save and load the values of variables, in tensor files and in checkpoints.

Every load reads and checks all that it needs before it changes the first variable.
"""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy.typing as npt

from ..core.conversion import as_array
from ..core.errors import FileError, ProgramError, UnsetError
from ..core.program import Program
from ..core.types import TypeCode
from ..core.values import Array, LoDTensor
from ..core.variable import Parameter, Variable
from ..formats import checkpoints, models, programs, records, variables
from ..formats.folder import Folder
from ..formats.variables import Values, stored_variables
from .executor import Executor, global_scope
from .framework import default_main_program

PathLike = str | os.PathLike[str]
Predicate = Callable[[Variable], bool]

PARAMETERS, OPTIMIZER, PROGRAM = ".pdparams", ".pdopt", ".pdmodel"


def is_parameter(var: Variable) -> bool:
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    """Whether the variable's value lasts from run to run. A reader has no value."""
    return bool(var.persistable) and var.type != TypeCode.READER


def is_belong_to_optimizer(var: Variable) -> bool:
    """Whether a checkpoint keeps the variable in its `.pdopt` file."""
    return is_persistable(var) and not is_parameter(var) and not var.need_check_feed


def get_program_parameter(program: Program) -> list[Variable]:
    return list(filter(is_parameter, as_program(program).list_vars()))


def get_program_persistable_vars(program: Program) -> list[Variable]:
    return list(filter(is_persistable, as_program(program).list_vars()))


def save_vars(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: PathLike | None = None,
) -> bytes | None:
    """Save `vars`, or the program's variables that satisfy `predicate`, from the global scope.

    Each gets a file of its own name, unless `filename` names one for all. With neither `dirname`
    nor `filename`, the content of that one file is returned instead.
    """
    values = values_of(_chosen(main_program, vars, predicate))
    if not values:
        warnings.warn("there is no variable to save", stacklevel=2)
        return None
    if dirname is None and filename is None:
        return b"".join(variables.combined(values))
    folder, name = _locate(dirname, filename)
    folder.write(variables.as_files(values, name))
    return None


def save_params(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | None = None,
) -> bytes | None:
    """`save_vars` for the parameters. To resume training, use `save_persistables`."""
    return save_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | None = None,
) -> bytes | None:
    """`save_vars` for the parameters, the optimizer's state and all else that lasts."""
    return save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_vars(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: PathLike | bytes | None = None,
) -> None:
    """Load into the global scope what `save_vars` saved. `filename` may be the bytes it gave."""
    if isinstance(filename, bytes):
        store(variables.read_bytes(filename, _chosen(main_program, vars, predicate)))
        return
    folder, name = _locate(dirname, filename)
    with folder.reading():  # a predicate often asks which files exist, so it belongs inside
        store(variables.read(folder, _chosen(main_program, vars, predicate), name))


def load_params(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | bytes | None = None,
) -> None:
    """`load_vars` for the parameters."""
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_persistables(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | bytes | None = None,
) -> None:
    """`load_vars` for all that lasts from run to run."""
    load_vars(executor, dirname, main_program, None, is_persistable, filename)


def save(program: Program, model_path: PathLike) -> None:
    """Write a checkpoint: `model_path` plus `.pdparams`, `.pdopt` and `.pdmodel`."""
    directory, stem = os.path.split(model_path)
    if not stem:
        raise FileError(
            f"{os.fspath(model_path)!r} is a folder, and a checkpoint needs a name inside it.",
            fix="end the path with a prefix for the three files, as in 'checkpoints/epoch_3'.",
        )
    program = as_program(program)
    files = {stem + PROGRAM: [programs.encode(program)]}
    for suffix, belongs in (PARAMETERS, is_parameter), (OPTIMIZER, is_belong_to_optimizer):
        values = values_of(filter(belongs, stored_variables(program)))
        files[stem + suffix] = [checkpoints.encode({n: v.data for n, v in values.items()})]
    Folder(directory).write(files)


def load(
    program: Program,
    model_path: PathLike,
    executor: Executor | None = None,
    var_list: Iterable[Variable] | None = None,
) -> None:
    """Load the program's variables from a checkpoint, which must hold all of them.

    `model_path` may instead be a folder of tensor files, which may lack some, or a combined file
    that holds `var_list`.
    """
    stored = stored_variables(as_program(program))
    folder, stem = _checkpoint_at(model_path)
    with folder.reading():
        if folder.has(stem + PARAMETERS):
            wanted = [v for v in stored if is_parameter(v) or is_belong_to_optimizer(v)]
            store(_read_checkpoint(folder, stem, wanted))
            return
    if not os.path.isdir(model_path):
        store(_read_combined(model_path, var_list))
        return
    with Folder(model_path).reading() as folder:
        present = [variable for variable in stored if folder.has(variable.name)]
        if stored and not present:
            raise FileError(
                f"{folder.path} has no file for any variable of the program, as {stored[0].name}.",
                fix="for a checkpoint, add the files' prefix to the path, as in 'folder/epoch_3'.",
            )
        store(variables.read(folder, present))


def load_program_state(
    model_path: PathLike, var_list: Iterable[Variable] | None = None
) -> dict[str, Array]:
    """The arrays in anything that `load` accepts, by name. No variable changes."""
    folder, stem = _checkpoint_at(model_path)
    with folder.reading():
        if folder.has(stem + PARAMETERS):
            state = _read_pickle(folder, stem + PARAMETERS)
            has_more = folder.has(stem + OPTIMIZER)
            return state | _read_pickle(folder, stem + OPTIMIZER) if has_more else state
    if not os.path.isdir(model_path):
        values = _read_combined(model_path, var_list)
    else:
        with Folder(model_path).reading() as folder:
            values = _read_all(folder) if var_list is None else variables.read(folder, var_list)
    return {name: as_array(value.data, copy=True) for name, value in values.items()}


def set_program_state(program: Program, state_dict: Mapping[str, npt.ArrayLike]) -> None:
    """Give each of the program's persistable variables that `state_dict` names its array."""
    values = {}
    for variable in stored_variables(as_program(program)):
        if variable.name in state_dict:
            values[variable.name] = LoDTensor(as_array(state_dict[variable.name]))
            variables.check_fit(variable, values[variable.name], "the state")
    if unused := [name for name in state_dict if name not in values]:
        warnings.warn(f"the program has no use for {', '.join(unused)}", stacklevel=2)
    store(values)


def as_program(program: Any) -> Program:
    """The program itself, the default one for None, or the one inside a CompiledProgram."""
    program = default_main_program() if program is None else getattr(program, "_program", program)
    if not isinstance(program, Program):
        raise ProgramError(
            f"a Program is needed here, not a {type(program).__name__}.",
            fix="check the order of the arguments, or pass the program by name.",
        )
    return program


def values_of(chosen: Iterable[Variable]) -> Values:
    values = {}
    for variable in chosen:
        if (value := global_scope().read(variable.name)) is None:
            raise UnsetError(
                f"{variable.name} cannot be saved: it has no value in the scope.",
                fix="run the startup program first, and save under the scope_guard that it ran in."
                if variable.persistable
                else "only persistable variables keep their values after a run.",
            )
        values[variable.name] = value
    return values


def store(values: Values) -> None:
    for name, value in values.items():
        global_scope().commit(name, value)


def _chosen(
    program: Program | None, given: Iterable[Variable] | None, predicate: Predicate | None
) -> list[Variable]:
    chosen = list(filter(predicate, as_program(program).list_vars()) if given is None else given)
    for variable in chosen:
        if not isinstance(variable, Variable):
            raise ProgramError(
                f"vars must hold Variables, not {variable!r}.",
                fix="look names up with program.global_block().var(name).",
            )
    return [variable for variable in chosen if variable.type == TypeCode.LOD_TENSOR]


def _locate(dirname: PathLike | None, filename: PathLike | None) -> tuple[Folder, str | None]:
    if filename is not None:
        path = Path(dirname or "", filename)
        return Folder(path.parent), path.name
    if dirname is None:
        raise FileError("there is nowhere to load from.", fix="give a dirname or a filename.")
    return Folder(dirname), None


def _checkpoint_at(model_path: PathLike) -> tuple[Folder, str]:
    directory, name = os.path.split(model_path)
    stem, suffix = os.path.splitext(name)
    return Folder(directory), stem if suffix in (PARAMETERS, OPTIMIZER, PROGRAM) else name


def _read_pickle(folder: Folder, name: str) -> dict[str, Array]:
    return checkpoints.decode(folder.read(name), str(folder.path_of(name)))


def _read_checkpoint(folder: Folder, stem: str, wanted: list[Variable]) -> Values:
    state, source = _read_pickle(folder, stem + PARAMETERS), f"the checkpoint {folder.path / stem}"
    if any(not is_parameter(variable) and variable.name not in state for variable in wanted):
        state |= _read_pickle(folder, stem + OPTIMIZER)
    values = {}
    for variable in wanted:
        if variable.name not in state:
            raise FileError(
                f"{source} has no {variable.name}.",
                fix="to load a part, use set_program_state(program, load_program_state(path)).",
            )
        values[variable.name] = LoDTensor(state[variable.name])
        variables.check_fit(variable, values[variable.name], source)
    return values


def _read_combined(path: PathLike, var_list: Iterable[Variable] | None) -> Values:
    if not os.path.exists(path):
        raise FileError(
            f"there is neither {os.fspath(path)} nor a checkpoint with that prefix.",
            fix="give the path that was passed to fluid.save, or a folder of tensor files.",
        )
    if var_list is None:
        raise FileError(
            f"{os.fspath(path)} is no checkpoint, and a combined file does not say what it holds.",
            fix="pass the variables that were saved in it as var_list.",
        )
    folder, name = _locate(None, path)
    with folder.reading():
        return variables.read(folder, var_list, name)


def _read_all(folder: Folder) -> Values:
    values = {}
    for name in folder.names():
        if not name.startswith(models.PROGRAM_FILE):
            with folder.open(name) as file:
                reader = records.RecordReader(file, str(folder.path_of(name)))
                values[name] = reader.read(name)
                reader.require_end()
    return values
