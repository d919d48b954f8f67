"""What a compiled region assumes of its inputs: their types, but never a batch's sizes."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from reffluid.core.values import LoDTensor, SparseRows, TensorArray, Value
from reffluid.core.variable import Variable


def parts_of_sparse(name: str, value: SparseRows) -> dict[str, LoDTensor]:
    """Sparse rows are two inputs of a region, under names that no program can have."""
    return {f"{name} ids": LoDTensor(value.ids), f"{name} rows": LoDTensor(value.rows)}


class Signature:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[tuple[int, ...], Any]] = {}

    def add(self, variable: Variable, value: Value | None) -> None:
        axes = _open_axes(variable, value) if isinstance(value, LoDTensor) else ()
        self._entries[variable.name] = axes, _key(value, axes)

    def open_axes(self, name: str) -> tuple[int, ...]:
        return self._entries[name][0]

    def names(self) -> Iterable[str]:
        return self._entries

    def only(self, names: Container[str]) -> "Signature":
        part = Signature()
        part._entries = {name: entry for name, entry in self._entries.items() if name in names}
        return part

    def matches(self, look_up: Callable[[str], Value | None]) -> bool:
        return all(_key(look_up(name), axes) == key for name, (axes, key) in self._entries.items())


def _open_axes(variable: Variable, value: LoDTensor) -> tuple[int, ...]:
    """The axes whose size may differ from run to run."""
    declared, shape = variable.shape, value.shape
    if variable.persistable and not value.lod:
        return ()
    if len(declared) != len(shape):
        return (0,) if shape else ()
    batch = [0] if shape and (value.lod or declared[0] != shape[0]) else []
    # A computed width is often unknown to inference, and yet the same in every run.
    inner = range(1, len(shape) if variable.is_data else len(shape) - 1)
    return (*batch, *(axis for axis in inner if declared[axis] == -1))


def _key(value: Value | None, open_axes: tuple[int, ...]) -> Any:
    if isinstance(value, SparseRows):
        return value.type
    if not isinstance(value, LoDTensor):
        return type(value), isinstance(value, TensorArray) and len(value) == 0
    shape: Any = value.shape
    if open_axes:
        shape = [None if axis in open_axes else size for axis, size in enumerate(shape)]
    return value.dtype, shape, len(value.lod)
