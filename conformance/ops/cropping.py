"""Ops that cut a tensor down, or fill it up, to a given shape."""

from typing import Any

import numpy as np

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _part(d: Draw, size: int) -> int:
    return d.choice(max(size - 1, size // 2, min(size, 1)), size, (size + 1) // 2)


@valid("crop", "crop_tensor")
def crop(d: Draw, op_type: str) -> Variable:
    whole, lengths = t.layout(d)
    x, sizes = t.numbers(d, whole, lengths, t.any_dtype(d)), [_part(d, n) for n in whole]
    starts = [d.choice(0, n - size) for n, size in zip(whole, sizes, strict=True)]
    shape: Any = [d.choice(size, size, -1) for size in sizes]
    if op_type == "crop_tensor":
        offsets = d.choice(t.maybe_sizes(d, starts), None)
        constant = L.assign(np.array(shape, "int32"))
        return L.crop_tensor(x, constant if d.flag() else t.maybe_sizes(d, shape), offsets)
    if d.flag():
        shape = t.numbers(d, sizes, (), t.number_dtype(d))
    return L.crop(x, shape, d.choice(starts, starts, None, d.fixed(d.given(starts, "int32"))))


@invalid(ShapeError, "crop", "crop_tensor")
def box_outside(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    size, start = d.choice((rows, 1), (rows + 1, 0), (-1, rows + 1), (1, -1))
    return getattr(L, op_type)(t.declared(d.floats(rows, 2), -1, 2), [size, 1], [start, 0])


@valid("pad_constant_like")
def pad_like(d: Draw, op_type: str) -> Variable:
    whole, lengths = t.layout(d)
    x = t.numbers(d, whole, lengths, t.number_dtype(d))
    y = t.numbers(d, [_part(d, n) for n in whole], (), t.number_dtype(d))
    return L.pad_constant_like(x, y, d.choice(0.0, -1.5, 3.0))


@invalid(ShapeError, "pad_constant_like")
def y_is_larger(d: Draw, op_type: str) -> Variable:
    x, y = t.matrix_and_wider(d)
    return L.pad_constant_like(x, t.declared(y, -1, -1))
