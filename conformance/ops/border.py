"""Putting a border around a tensor, and cutting one off."""

from typing import Any

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .windows import images, misdeclared, sides


@valid("pad")
def pad(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.number_dtype(d))
    pairs = [d.choice((0, 0), (1, 2), (0, 0), (0, 1), (3, 0)) for _ in x.shape]
    return L.pad(x, [n for pair in pairs for n in pair], d.choice(0.0, -1.5))


@invalid(ShapeError, "pad")
def rank_differs(d: Draw, op_type: str) -> Variable:
    return L.pad(t.declared(d.floats(d.size(), 2), -1), [1, 1])


@valid("pad2d")
def pad2d(d: Draw, op_type: str) -> Variable:
    sizes, layout = sides(d), d.choice("NCHW", "NHWC")
    x = images(d, d.small(), sizes, layout)
    paddings: Any = [d.choice(1, 0, 2, 5, -(size // 3)) for size in sizes for _ in range(2)]
    if d.choice(False, False, False, True):
        paddings = d.fixed(d.given(paddings, "int32"))
    return L.pad2d(x, paddings, d.choice("constant", "reflect", "edge"), d.choice(0, -1.5), layout)


@invalid(ShapeError, "pad2d")
def nothing_is_left(d: Draw, op_type: str) -> Variable:
    side = d.small()
    return L.pad2d(misdeclared(d, [1, side, 2], [1, -1, 2]), [-side, 0, 0, 0])


@invalid(ShapeError, "pad2d")
def a_padding_is_missing(d: Draw, op_type: str) -> Variable:
    return L.pad2d(images(d, 1, [2, 2]), d.given([1, 1, 1], "int32"))


@valid("random_crop")
def random_crop(d: Draw, op_type: str) -> Variable:
    x = images(d, d.small(), sides(d))
    shape = [d.integer(1, size) for size in x.shape[-d.choice(2, 1, 3) :]]
    seed = d.choice(5, 0, -7, 2**31 - 1)
    return L.random_crop(x, shape, d.given([seed], "int64") if d.flag() else seed)


@invalid(ShapeError, "random_crop")
def block_is_too_large(d: Draw, op_type: str) -> Variable:
    side = d.small()
    return L.random_crop(misdeclared(d, [side], [-1]), [side + 1], 1)
