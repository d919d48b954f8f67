"""Layers that read or write by index, and those that find indices."""

from collections.abc import Sequence
from typing import Any

from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder, as_list
from ._arguments import shape_of
from .creation import Sizes, zeros
from .indexing import slice, where

__all__ = [
    "argsort",
    "index_sample",
    "index_select",
    "multiplex",
    "nonzero",
    "scatter",
    "scatter_nd",
    "scatter_nd_add",
    "shard_index",
    "unique",
    "unique_with_counts",
]


def index_select(input: Variable, index: Variable, dim: int = 0) -> Variable:
    """The slices along axis `dim` that `index` lists."""
    return Builder("index_select").op("index_select", {"X": input, "Index": index}, dim=dim)


def index_sample(x: Variable, index: Variable) -> Variable:
    """From each row of a matrix, the columns that the same row of `index` lists."""
    return Builder("index_sample").op("index_sample", {"X": x, "Index": index})


def multiplex(inputs: Sequence[Variable], index: Variable) -> Variable:
    """Row i of the result is row i of `inputs[index[i]]`."""
    return Builder("multiplex").op("multiplex", {"X": as_list(inputs), "Ids": index})


def scatter(
    input: Variable,
    index: Variable,
    updates: Variable,
    name: str | None = None,
    overwrite: bool = True,
) -> Variable:
    """`input` with the listed rows replaced. A repeated row gets its last update, or their sum."""
    inputs = {"X": input, "Ids": index, "Updates": updates}
    return Builder("scatter", name).op("scatter", inputs, overwrite=overwrite)


def scatter_nd_add(
    ref: Variable, index: Variable, updates: Variable, name: str | None = None
) -> Variable:
    """`ref`, with `updates` added at the coordinates along the last axis of `index`."""
    inputs = {"X": ref, "Index": index, "Updates": updates}
    return Builder("scatter_nd_add", name).op("scatter_nd_add", inputs)


def scatter_nd(
    index: Variable, updates: Variable, shape: Sizes, name: str | None = None
) -> Variable:
    """`scatter_nd_add` onto zeros of `shape`."""
    shape_of(updates)
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates, name)


def shard_index(
    input: Variable, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Variable:
    """Each id's place in one of `nshards` runs of the ids, or `ignore_value` if it is elsewhere."""
    attrs: dict[str, Any] = {"index_num": index_num, "nshards": nshards, "shard_id": shard_id}
    return Builder("shard_index").op(
        "shard_index", {"X": input}, ignore_value=ignore_value, **attrs
    )


def nonzero(input: Variable, as_tuple: bool = False) -> Variable | tuple[Variable, ...]:
    """The coordinates of the elements that are not 0: one row each, or one column per axis."""
    rank, found = len(shape_of(input)), where(input)
    if not as_tuple:
        return found
    return tuple(slice(found, [1], [k], [k + 1]) if rank > 1 else found for k in range(rank))


def argsort(
    input: Variable, axis: int = -1, descending: bool = False, name: str | None = None
) -> tuple[Variable, Variable]:
    """The elements in order along `axis`, and their indices. Both stop gradients."""
    values, indices = Builder("argsort", name).op_with_outputs(
        "argsort", {"X": input}, "Out Indices", axis=axis, descending=descending
    )
    values.stop_gradient = indices.stop_gradient = True
    return values, indices


def unique(x: Variable, dtype: Any = "int32") -> tuple[Variable, ...]:
    """A vector's distinct elements as they first appear, and each element's place among them."""
    return _distinct("unique", x, "Out Index", dtype)


def unique_with_counts(x: Variable, dtype: Any = "int32") -> tuple[Variable, ...]:
    """`unique`, and how often each distinct element occurs."""
    return _distinct("unique_with_counts", x, "Out Index Count", dtype)


def _distinct(op_type: str, x: Variable, outputs: str, dtype: Any) -> tuple[Variable, ...]:
    return tuple(Builder(op_type).op_with_outputs(op_type, {"X": x}, outputs, dtype=as_code(dtype)))
