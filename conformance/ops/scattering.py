"""Ops that write into a tensor at the places that an index lists."""

import numpy as np

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("scatter")
def scatter(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.number_dtype(d)
    count = d.rows() if shape[0] else 0
    ids = d.ints(max(shape[0], 1), count, *d.choice([], [], [1]), dtype=t.integer_dtype(d))
    x, updates = t.numbers(d, shape, lengths, dtype), t.numbers(d, [count, *shape[1:]], (), dtype)
    return L.scatter(x, ids, updates, overwrite=not d.flag())


@valid("scatter_nd_add")
def scatter_nd_add(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.number_dtype(d)
    depth = d.choice(*range(1, len(shape) + 1), *[0] * (d.scale == "small"))
    leading = d.choice([d.rows()], [d.small(), 2], []) if shape[0] else [0]
    coordinates = d.rng.integers(0, np.maximum(shape[:depth], 1), [*leading, depth])
    index = d.given(coordinates, t.integer_dtype(d))
    updates = t.numbers(d, [*leading, *shape[depth:]] or [1], (), dtype)
    x = t.numbers(d, shape, lengths, dtype)
    return L.scatter_nd_add(x, index if leading else d.fixed(index), updates)


@invalid(RangeError, "scatter", "scatter_nd_add")
def row_outside(d: Draw, op_type: str) -> Variable:
    rows, count = d.size(), d.size()
    index = t.one_outside(d, rows, count, 1)
    return getattr(L, op_type)(d.floats(rows, 2), index, d.floats(count, 2))


@invalid(ShapeError, "scatter", "scatter_nd_add")
def updates_do_not_fit(d: Draw, op_type: str) -> Variable:
    count = d.size()
    updates = t.declared(d.floats(*d.choice((count + 1, 2), (count, 1))), -1, -1)
    return getattr(L, op_type)(d.floats(3, 2), d.ints(3, count, 1), updates)


@invalid(DTypeError, "scatter", "scatter_nd_add")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    x, updates = t.matrix_and_other_dtype(d)
    return getattr(L, op_type)(x, d.ints(1, t.shape_of(d, x)[0], 1), updates)
