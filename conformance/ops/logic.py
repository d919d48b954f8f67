"""Comparisons and boolean logic."""

import numpy as np

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .elementwise import batches_differ, dtypes_differ, operands, sizes_differ

ORDERS = ("less_than", "less_equal", "greater_than", "greater_equal")
EQUALITIES = ("equal", "not_equal")
CONNECTIVES = ("logical_and", "logical_or", "logical_xor")
VERDICTS = {"isfinite": L.isfinite, "isinf": L.has_inf, "isnan": L.has_nan}


@valid(*ORDERS)
def comparison(d: Draw, op_type: str) -> Variable:
    dtype = d.choice(d.dtype, "int64", d.dtype, "int32")
    return getattr(L, op_type)(*operands(d, dtype, aligns=False)[:2])


@valid(*EQUALITIES)
def equality(d: Draw, op_type: str) -> Variable:
    if d.integer(0, 3) != 2:
        return comparison(d, op_type)
    x, y = d.rng.choice([0, 4e-9, -4e-9, 3e-8, np.inf, np.nan], (2, d.size()))  # around the gap
    return getattr(L, op_type)(d.given(x), d.given(y))


@valid(*CONNECTIVES)
def connective(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*operands(d, "bool", aligns=False)[:2])


@valid("logical_not")
def negation(d: Draw, op_type: str) -> Variable:
    return L.logical_not(t.tensor(d, dtype="bool"))


@valid("is_empty")
def is_empty(d: Draw, op_type: str) -> Variable:
    return L.is_empty(d.floats(0, d.size()) if d.flag() else t.tensor(d, dtype=t.number_dtype(d)))


@valid(*VERDICTS)
def verdict(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d)
    data = d.values(shape)
    if data.size:
        data.flat[d.rng.integers(data.size)] = d.choice(0.0, np.nan, np.inf, -np.inf)
    return VERDICTS[op_type](d.given(data, lengths=lengths))


for _misfit in sizes_differ, batches_differ:
    invalid(ShapeError, *ORDERS, *EQUALITIES)(_misfit)
invalid(DTypeError, *ORDERS, *EQUALITIES)(dtypes_differ)


@invalid(ShapeError, *CONNECTIVES)
def masks_differ(d: Draw, op_type: str) -> Variable:
    size = 1 + d.size()
    x, y = (t.declared(t.numbers(d, [n], (), "bool"), -1) for n in (size, size + 1))
    return getattr(L, op_type)(x, y)


@valid("allclose")
def allclose(d: Draw, op_type: str) -> Variable:
    """All but one pair are equal, so that either verdict is common."""
    shape, lengths = t.layout(d)
    ours = d.values(shape)
    theirs = ours.copy()
    if ours.size:
        at = d.integer(0, ours.size - 1)
        pairs = (1, 1), (1, 2), (2, 1), (0, 0.25), (1, np.inf), (np.inf, np.inf), (np.nan, np.nan)
        ours.flat[at], theirs.flat[at] = d.choice(*pairs, (np.nan, 1), (np.inf, -np.inf))
    tolerances = d.choice(1e-5, 0.5), d.choice(1e-8, 0.25)
    return L.allclose(d.given(ours, lengths=lengths), d.given(theirs), *tolerances, d.flag())


@invalid(ShapeError, "allclose")
def widths_differ(d: Draw, op_type: str) -> Variable:
    return L.allclose(*t.matrix_and_wider(d))
