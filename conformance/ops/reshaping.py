"""Ops that give the same elements another shape, under their new names and their old."""

import numpy as np

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("reshape2", "reshape")
def reshape(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    rows, *others = t.shape_of(d, x)
    width = int(np.prod(others))
    shape = d.choice(
        [-1, width],
        [0, *others[::-1], 1],
        [-1],
        [-1, *others[1:]],
        [0, 1, -1],
        [1, -1, width],
        [width, -1],
        [rows, width],
        *([[-1, 2]] * (rows * width % 2 == 0)),
    )
    if op_type == "reshape":
        return d.op(op_type, {"X": x}, shape=shape)[0]
    if d.integer(0, 9) == 7 and rows:
        return L.reshape(x, [-1, width], d.fixed(d.given([rows, width], "int32")))
    return L.reshape(x, t.maybe_sizes(d, shape))


@invalid(ShapeError, "reshape2", "reshape")
def elements_do_not_fit(d: Draw, op_type: str) -> Variable:
    x, shape = t.declared(d.floats(2 * d.size() + 1, 3), -1, 3), d.choice([-1, 2], [2, 3])
    return L.reshape(x, shape) if op_type == "reshape2" else d.op(op_type, {"X": x}, shape=shape)[0]


def _squeezed(d: Draw, op_type: str, x: Variable, axes: list[int]) -> Variable:
    return L.squeeze(x, axes) if op_type == "squeeze2" else d.op(op_type, {"X": x}, axes=axes)[0]


@valid("squeeze2", "squeeze")
def squeeze(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    at = d.integer(bool(lengths), len(shape))
    shape.insert(at, 1)
    x = t.numbers(d, shape, lengths, t.any_dtype(d))
    if d.integer(0, 3) == 2 and max(shape) > 1:
        return _squeezed(d, op_type, d.fixed(x), [])
    return _squeezed(d, op_type, x, [at - d.choice(0, len(shape))])


@invalid(ShapeError, "squeeze2", "squeeze")
def size_is_not_one(d: Draw, op_type: str) -> Variable:
    return _squeezed(d, op_type, t.declared(d.floats(1 + d.size(), 2), -1, 2), [0])


@valid("unsqueeze2", "unsqueeze")
def unsqueeze(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    axes = [t.axis_of(d, len(x.shape) + 1 + k) for k in range(d.integer(1, 2))]
    if op_type == "unsqueeze":
        return d.op(op_type, {"X": x}, axes=axes)[0]
    return L.unsqueeze(x, t.maybe_sizes(d, axes))


@invalid(ShapeError, "unsqueeze2")
def no_such_axis(d: Draw, op_type: str) -> Variable:
    return L.unsqueeze(d.floats(d.size()), [t.scalar(d, d.choice(2, -3))])


@valid("flatten2", "flatten")
def flatten(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    axis = d.choice(*range(1, len(x.shape) + 1), 0)
    return L.flatten(x, axis) if op_type == "flatten2" else d.op(op_type, {"X": x}, axis=axis)[0]
