"""Save and load inference models: a pruned program with the values that it needs."""

import itertools
import os
import warnings
from collections.abc import Sequence

from ..core import unique_name
from ..core.block import Block
from ..core.errors import FileError, ProgramError, UnsupportedError
from ..core.operator import Operator
from ..core.program import Program
from ..core.pruning import pruned
from ..core.types import BOOL, TypeCode
from ..core.variable import Variable
from ..formats import models, programs, variables
from ..formats.folder import Folder
from ..formats.variables import stored_variables
from ._builder import as_list
from ._saving import PathLike, as_program, store, values_of
from .executor import Executor
from .layers.program_methods import _inference_optimize


def save_inference_model(
    dirname: PathLike,
    feeded_var_names: str | Sequence[str],
    target_vars: Variable | Sequence[Variable],
    executor: Executor,
    main_program: Program | None = None,
    model_filename: PathLike | None = None,
    params_filename: PathLike | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
) -> list[str]:
    """Save what computes `target_vars` from the feeds, in test mode, and return the fetch names.

    The program goes to `model_filename`, by default `__model__`. Each value goes to a file of its
    own name, or all to `params_filename`. With `export_for_deployment=False` the whole program
    is saved instead, with `.main_program` after its file's name.
    """
    feeds, targets = as_list(feeded_var_names), as_list(target_vars)
    _check_arguments(feeds, targets)
    program = as_program(main_program)
    program_file = os.path.basename(model_filename or models.PROGRAM_FILE)
    if export_for_deployment:
        program = _for_inference(program, feeds, [target.name for target in targets])
        fetches = _add_fetch_copies(program.global_block(), targets)
        files = {program_file: [programs.encode(program, feeds, fetches)]}
    else:
        program = program.clone()
        fetches = _add_fetch_copies(program.global_block(), targets)
        files = {program_file + ".main_program": [programs.encode(program)]}
    values = {} if program_only else values_of(stored_variables(program))
    value_files = variables.as_files(values, _base_name(params_filename)) if values else {}
    if shared := files.keys() & value_files.keys():
        raise FileError(
            f"the program and a value would share the file {shared.pop()}.",
            fix="choose another model_filename or params_filename.",
        )
    Folder(dirname).write({**value_files, **files})
    return fetches


def load_inference_model(
    dirname: PathLike | None,
    executor: Executor,
    model_filename: PathLike | bytes | None = None,
    params_filename: PathLike | bytes | None = None,
    pserver_endpoints: Sequence[str] | None = None,
) -> list[Program | list[str] | list[Variable]]:
    """Load a model's values into the global scope, and return [program, feed names, targets].

    Without a `dirname`, the two file names are the contents of the files, as bytes.
    """
    if pserver_endpoints:
        raise UnsupportedError(
            "pserver_endpoints is for distributed training, which reffluid does not do.",
            fix="leave it out.",
        )
    if dirname is not None:
        program_file = _base_name(model_filename) or models.PROGRAM_FILE
        model = models.read(Folder(dirname), program_file, _base_name(params_filename))
    elif isinstance(model_filename, bytes) and isinstance(params_filename, bytes | None):
        model = models.read_bytes(model_filename, params_filename or b"")
    else:
        raise FileError(
            "there is nowhere to load from.",
            fix="give a dirname, or the contents of both files as bytes.",
        )
    store(model.values)
    program = model.program
    targets = [program.global_block().var(name) for name in program.fetch_names]
    return [program, list(program.feed_names), targets]


def _base_name(filename: PathLike | bytes | None) -> str | None:
    return None if filename is None else os.path.basename(os.fsdecode(filename))


def _check_arguments(feeds: Sequence[object], targets: Sequence[object]) -> None:
    if not all(isinstance(name, str) for name in feeds):
        raise ProgramError(
            "feeded_var_names must hold names.", fix="pass [x.name] for the variable x."
        )
    if not targets or not all(isinstance(target, Variable) for target in targets):
        raise ProgramError(
            "target_vars must hold one or more Variables.",
            fix="pass what the layers returned, or look a name up with global_block().var(name).",
        )


def _for_inference(program: Program, feeds: Sequence[str], targets: Sequence[str]) -> Program:
    program = _inference_optimize(pruned(program, feeds, targets))
    top = program.global_block()
    if unfed := [name for name, v in top.vars.items() if v.is_data and name not in feeds]:
        warnings.warn(
            f"the targets depend on {', '.join(unfed)}, which feeded_var_names does not list",
            stacklevel=3,
        )
    return program


def _add_fetch_copies(top: Block, targets: Sequence[Variable]) -> list[str]:
    """Pass each target through a `scale` op, as Fluid does to shield it from its optimiser."""
    names = []
    for position, target in enumerate(targets):
        if target.type != TypeCode.LOD_TENSOR or target.var_type.dtype == BOOL:
            names.append(target.name)  # Fluid cannot scale these
            continue
        choices = map(
            unique_name.generate, itertools.repeat(f"save_infer_model/scale_{position}.tmp")
        )
        name = next(name for name in choices if name not in top.vars)
        top.add(Variable(top, name, target.var_type))
        top.ops.append(
            Operator(top, "scale", {"X": [target.name]}, {"Out": [name]}, {"op_role": 0})
        )
        names.append(name)
    return names
