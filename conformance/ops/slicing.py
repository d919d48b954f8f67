"""Ops that cut a regular part out of a tensor."""

from typing import Any

from reffluid import RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _bounds(d: Draw, size: int, stride: int) -> tuple[int, int]:
    """Counted from either end, or from beyond it. Now and then nothing lies between them."""
    low = d.integer(0, max(size - 1, 0))
    high = low if d.integer(0, 19) == 7 else max(size - d.integer(0, size), low + 1)
    if stride < 0:
        return high - 1 - d.choice(0, size), d.choice(low - 1, low - 1 - size)
    return low - d.choice(0, size), high - d.choice(0, size) if high < size else d.choice(
        high, 9999
    )


@valid("slice", "strided_slice")
def cut(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    shape, is_strided = t.shape_of(d, x), op_type == "strided_slice"
    axes = [axis for axis in range(len(shape)) if d.flag()] or [len(shape) - 1]
    strides = [d.choice(2, -1, 1, -3) if is_strided else 1 for _ in axes]
    pairs = [_bounds(d, shape[axis], stride) for axis, stride in zip(axes, strides, strict=True)]
    starts, ends = zip(*pairs, strict=True)
    if d.integer(0, 3) == 2 and all(shape):  # subscripts also remove the axes that they index
        key: list[Any] = [slice(None)] * len(shape)
        at = d.integer(0, len(shape) - 1)
        key[at] = t.axis_of(d, shape[at])
        if is_strided or d.flag():
            key[axes[0]] = slice(starts[0], ends[0], 2 if is_strided else 1)
        return x[tuple(key)]
    bounds = [starts, ends, strides][: 2 + is_strided]
    if d.integer(0, 2) == 1:
        return getattr(L, op_type)(x, axes, *(t.maybe_sizes(d, listed) for listed in bounds))
    return getattr(L, op_type)(x, axes, *map(list, bounds))


@invalid(RangeError, "slice")
def index_outside(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return t.declared(d.floats(rows, 2), -1, 2)[d.choice(rows, -rows - 1)]


@invalid(RangeError, "strided_slice")
def stride_is_zero(d: Draw, op_type: str) -> Variable:
    return L.strided_slice(d.floats(d.size()), [0], [0], [1], [t.scalar(d, 0)])


@invalid(ShapeError, "slice")
def too_many_bounds(d: Draw, op_type: str) -> Variable:
    return L.slice(d.floats(d.size(), 2), [0], d.given([0, 0], "int32"), [1])
