"""Inputs that the strategies of many families need."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reffluid.core import lod as lods
from reffluid.core.values import Array
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw, Lengths


def integer_dtype(d: Draw) -> str:
    return d.choice("int64", "int32")


def number_dtype(d: Draw) -> str:
    """The example's floats as a rule, and sometimes integers."""
    return integer_dtype(d) if d.integer(0, 5) == 3 else d.dtype


def any_dtype(d: Draw) -> str:
    """For ops that only move elements."""
    return "bool" if d.integer(0, 11) == 5 else number_dtype(d)


def layout(d: Draw, least_rank: int = 1, most_rank: int = 4) -> tuple[list[int], Lengths]:
    """A whole shape, which may have no rows, and a LoD of up to two levels that fits it."""
    lengths, shape = d.lengths(d.choice(0, 1, 0, 2)), d.shape(least_rank, most_rank)
    if d.scale == "large" and len(shape) > 2:
        shape[-1] //= 8  # so that an example stays cheap
    return [sum(lengths[-1]) if lengths else d.rows(), *shape[1:]], lengths


def numbers(
    d: Draw,
    shape: Sequence[int],
    lengths: Lengths = (),
    dtype: str | None = None,
    low: float = -2,
    high: float = 2,
) -> Variable:
    """An input of this whole shape. Now and then some of its inner sizes are declared as -1."""
    x = d.given(_elements(d, shape, dtype or d.dtype, low, high), dtype, lengths)
    if d.integer(0, 3) == 2:
        return declared(x, *x.shape[:1], *(d.choice(-1, size) for size in x.shape[1:]))
    return x


def _elements(d: Draw, shape: Sequence[int], dtype: str, low: float, high: float) -> Array:
    """Integers cover four times the range, so that they vary."""
    if dtype == "bool":
        return d.rng.random(shape) < d.choice(0.5, 0.02, 0.98)
    if np.dtype(dtype).kind == "f":
        return d.values(shape, low, high)
    return d.rng.integers(int(4 * low), int(4 * high) + 1, shape)


def tensor(
    d: Draw, least_rank: int = 1, dtype: str | None = None, low: float = -2, high: float = 2
) -> Variable:
    return numbers(d, *layout(d, least_rank), dtype, low, high)


def shape_of(d: Draw, x: Variable) -> list[int]:
    """The shape that an input is fed with."""
    return list(d.feeds[x.name].shape)


def lengths_of(d: Draw, x: Variable) -> Lengths:
    return lods.to_lengths(d.feeds[x.name].lod)


def axis_of(d: Draw, rank: int) -> int:
    """Any axis, counted from either end."""
    return d.integer(0, rank - 1) - d.choice(rank, 0)


def declared(x: Variable, *shape: int, dtype: str | None = None) -> Variable:
    """The input, declared as other than it is fed, so that only a run can reject it."""
    x.var_type = x.var_type.but(shape=shape or x.shape, dtype=np.dtype(dtype or x.var_type.dtype))
    return x


def matrix_and_wider(d: Draw) -> tuple[Variable, Variable]:
    """Two inputs that are declared alike, though the second is fed with another column."""
    rows, width = d.rows(1), 1 + d.size()
    x, y = d.floats(rows, width), d.floats(rows, width + 1)
    return x, declared(y, *x.shape)


def matrix_and_other_dtype(d: Draw) -> tuple[Variable, Variable]:
    """Two inputs that are declared alike, though the second is fed as float64."""
    shape = d.rows(1), d.size()
    return d.floats(*shape), declared(d.given(d.values(shape), "float64"), dtype=d.dtype)


def integers_declared_as_floats(d: Draw, *shape: int) -> Variable:
    return declared(d.ints(2, *shape), dtype=d.dtype)


def classes(d: Draw, count: int, shape: Sequence[int], ignored: int | None = None) -> Variable:
    """Labels below `count`, of which about a quarter are `ignored`."""
    labels = d.rng.integers(0, count, shape)
    if ignored is not None:
        labels[d.rng.random(shape) < 0.25] = ignored
    return d.given(labels, "int64")


def one_outside(d: Draw, count: int, *shape: int) -> Variable:
    """Indices below `count`, but for one."""
    indices = d.rng.integers(0, count, shape)
    indices.flat[d.integer(0, indices.size - 1)] = d.choice(count, -1, 2**40)
    return d.given(indices, "int64")


def scalar(d: Draw, value: float, dtype: str = "int32") -> Variable:
    """An attribute as a tensor: a feed, or a constant of the program."""
    if d.flag():
        return L.fill_constant([1], dtype, value)
    return d.fixed(d.given([value], dtype, grad=False))


def maybe_scalar(d: Draw, value: float, dtype: str = "int32") -> Any:
    return scalar(d, value, dtype) if d.integer(0, 4) == 2 else value


def maybe_sizes(d: Draw, sizes: Sequence[int], whole: bool = True) -> Any:
    """A list as it is, or with a tensor in it, or as one tensor if `whole` allows that."""
    form, listed = d.integer(0, 7), list[Any](sizes)
    if form == 3 and whole:
        return d.fixed(d.given(sizes, "int32"))
    if form == 5:
        at = d.integer(0, len(sizes) - 1)
        listed[at] = scalar(d, sizes[at])
    return listed
