"""Ops that mirror, rotate or repeat a tensor along its axes."""

from collections.abc import Sequence

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("flip")
def flip(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    return L.flip(x, [axis for axis in range(len(x.shape)) if d.flag()] or [-1])


@valid("roll")
def roll(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    dims = [t.axis_of(d, len(x.shape)) for _ in range(d.choice(1, 2, 0))]
    shifts = [d.choice(1, -2, 0, 70) for _ in dims or [0]]
    return L.roll(x, shifts, dims or None)


@invalid(ShapeError, "flip", "roll")
def no_such_axis(d: Draw, op_type: str) -> Variable:
    x = t.declared(d.floats(d.size()), -1, 1)
    return L.flip(x, [1]) if op_type == "flip" else L.roll(x, 1, 1)


@valid("expand_as")
def expand_as(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    own = [d.choice(n, 1, n // 2 if n % 2 == 0 else n) for n in shape]
    x = t.numbers(d, own, lengths if own[0] == shape[0] else (), t.any_dtype(d))
    return L.expand_as(x, t.numbers(d, shape, d.choice((), lengths)))


@invalid(ShapeError, "expand_as")
def not_a_multiple(d: Draw, op_type: str) -> Variable:
    return L.expand_as(d.floats(2, 1), t.declared(d.floats(2 * d.size() + 1, 2), -1, 2))


@valid("meshgrid")
def meshgrid(d: Draw, op_type: str) -> Sequence[Variable]:
    dtype, (shape, lengths) = t.number_dtype(d), t.layout(d, d.choice(2, 1), 3)
    first = t.numbers(d, shape[:1], lengths, dtype)
    return L.meshgrid([first, *(t.numbers(d, [n], (), dtype) for n in shape[1:])])


@invalid(ShapeError, "meshgrid")
def not_a_vector(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.meshgrid([d.floats(2), t.declared(d.floats(d.size(), 2), -1)])


@invalid(DTypeError, "meshgrid")
def dtypes_differ(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.meshgrid([d.floats(2), t.integers_declared_as_floats(d, d.size())])
