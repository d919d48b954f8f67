"""The values of variables, as a file each or as one combined file."""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from ..core.errors import FileError
from ..core.operator import OpRole
from ..core.program import Program
from ..core.types import TypeCode
from ..core.values import LoDTensor
from ..core.variable import Parameter, Variable
from . import records
from .folder import Files, Folder

Values = dict[str, LoDTensor]


def stored_variables(program: Program) -> list[Variable]:
    """The variables whose values belong to a saved model."""
    return [v for v in program.list_vars() if v.persistable and v.type == TypeCode.LOD_TENSOR]


def as_files(values: Mapping[str, LoDTensor], filename: str | None = None) -> Files:
    if filename is None:
        return {name: records.encode(value) for name, value in values.items()}
    return {filename: combined(values)}


def combined(values: Mapping[str, LoDTensor]) -> Iterator[bytes]:
    """A combined file has no names: its records are in the order of the sorted names."""
    return itertools.chain.from_iterable(records.encode(values[name]) for name in sorted(values))


def read(folder: Folder, variables: Iterable[Variable], filename: str | None = None) -> Values:
    if filename is not None:
        with folder.open(filename) as file:
            return _read_records(file, str(folder.path_of(filename)), variables)
    values: Values = {}
    for variable in variables:
        values |= read(folder, [variable], variable.name)
    return values


def read_bytes(data: bytes, variables: Iterable[Variable]) -> Values:
    return _read_records(io.BytesIO(data), "the buffer of parameters", variables)


def _read_records(file: BinaryIO, source: str, variables: Iterable[Variable]) -> Values:
    reader, values = records.RecordReader(file, source), {}
    for name, variable in sorted({variable.name: variable for variable in variables}.items()):
        values[name] = reader.read(name)
        check_fit(variable, values[name], source)
    reader.require_end()
    return values


def check_fit(variable: Variable, value: LoDTensor, source: str) -> None:
    declared = variable.var_type
    # Scripts make results persistable in order to fetch them, and Fluid declares those loosely.
    is_result = variable.op is not None and not variable.op.role & OpRole.Optimize
    if not isinstance(variable, Parameter) and (is_result or not declared.shape):
        return
    sizes = itertools.zip_longest(declared.shape, value.shape)
    if value.dtype != declared.dtype or any(want not in (-1, got) for want, got in sizes):
        raise FileError(
            f"the program needs {variable.name} as {declared}, but {source} holds {value.type}.",
            fix="build the network with the sizes it was saved with, or leave this variable out.",
        )
