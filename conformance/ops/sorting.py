"""Ops that sort elements, or find the distinct ones."""

from collections.abc import Sequence

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("argsort")
def argsort(d: Draw, op_type: str) -> Sequence[Variable]:
    x = t.tensor(d, dtype=t.number_dtype(d))
    values, indices = L.argsort(x, t.axis_of(d, len(x.shape)), d.flag())
    values.stop_gradient = False
    return values, indices


@invalid(ShapeError, "argsort")
def no_such_axis(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.argsort(t.declared(d.floats(d.size()), -1, 1), 1)


@valid("unique", "unique_with_counts")
def unique(d: Draw, op_type: str) -> Sequence[Variable]:
    x = t.numbers(d, *t.layout(d, most_rank=1), t.number_dtype(d))
    return getattr(L, op_type)(x, t.integer_dtype(d))


@invalid(ShapeError, "unique", "unique_with_counts")
def not_a_vector(d: Draw, op_type: str) -> Sequence[Variable]:
    return getattr(L, op_type)(t.declared(d.floats(d.size(), 2), -1))
