"""Further products of vectors and matrices, and the distance between two tensors."""

import math

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("addmm")
def addmm(d: Draw, op_type: str) -> Variable:
    ((rows, depth), lengths), width = t.layout(d, 2, 2), d.size()
    shape = d.choice([rows, width], [1, width], [rows, 1], [width], [1, 1])
    input = t.numbers(d, shape, lengths if shape[:-1] == [rows] else ())
    x, y = t.numbers(d, [rows, depth], d.choice((), lengths)), t.numbers(d, [depth, width])
    return L.addmm(input, x, y, d.choice(1.0, -0.5), d.choice(1.0, 2.0, 0.0))


@invalid(ShapeError, "addmm")
def input_is_larger(d: Draw, op_type: str) -> Variable:
    input = t.declared(d.floats(1 + d.size(), 2), -1, 2)
    return L.addmm(input, t.declared(d.floats(1, 3), -1, 3), d.floats(3, 2))


@valid("bmm")
def bmm(d: Draw, op_type: str) -> Variable:
    (batch, rows, depth), lengths = t.layout(d, 3, 3)
    y = t.numbers(d, [batch, depth, d.choice(d.small(), 9)])
    return L.bmm(t.numbers(d, [batch, rows, depth], lengths), y)


@invalid(ShapeError, "bmm")
def batches_differ(d: Draw, op_type: str) -> Variable:
    return L.bmm(d.floats(1 + d.size(), 2, 2), t.declared(d.floats(1, 2, 2), -1, 2, 2))


@valid("dot")
def dot(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=2), t.number_dtype(d)
    return L.dot(t.numbers(d, shape, lengths, dtype), t.numbers(d, shape, (), dtype))


@valid("cross")
def cross(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.number_dtype(d)
    axis = t.axis_of(d, len(shape))
    shape[axis] = 3
    if lengths and axis % len(shape) == 0:
        lengths = [[1, 2]]
    x, y = t.numbers(d, shape, lengths, dtype), t.numbers(d, shape, (), dtype)
    return L.cross(x, y, d.choice(axis, axis, None))


@invalid(ShapeError, "cross")
def not_three(d: Draw, op_type: str) -> Variable:
    x = t.declared(d.floats(2, 4), -1, -1)
    return L.cross(x, x, d.choice(None, 1))


@invalid(ShapeError, "dot", "cross", "dist")
def shapes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.floats(2, 3), t.declared(d.floats(3 + d.size(), 3), -1, 3))


@valid("kron")
def kron(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.number_dtype(d)
    if len(shape) > 1:
        shape[-1] = min(shape[-1], 17)  # the sizes multiply
    large = t.numbers(d, shape, lengths, dtype)
    small = t.numbers(d, [d.choice(2, 1, 3) for _ in range(d.integer(1, 3))], (), dtype)
    return L.kron(small, large) if d.flag() else L.kron(large, small)


@valid("dist")
def dist(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    other = [d.choice(n, n, 1) for n in shape[d.choice(0, 0, len(shape) - 1) :]]
    pair = [t.numbers(d, shape, lengths), t.numbers(d, other)]
    p = d.choice(2, 1, math.inf, 3, 0.5, 0, -math.inf, -1.5)
    return L.dist(*pair[:: d.choice(1, -1)], p)


@invalid(DTypeError, "dot", "kron", "dist")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return getattr(L, op_type)(d.floats(rows, 2), t.integers_declared_as_floats(d, rows, 2))
