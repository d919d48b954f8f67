"""Ops that pick by index, or turn indices and marks into each other."""

from typing import Any

import numpy as np

from reffluid import DTypeError, RangeError, ShapeError, fluid
from reffluid.core.types import as_code
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t

OF_COLUMNS = ("lookup_table", "one_hot")
"""These take ids whose last axis has size 1."""


@valid("gather")
def gather(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    x = t.numbers(d, shape, lengths, t.number_dtype(d))
    count = d.rows() if shape[0] else 0
    index = d.ints(max(shape[0], 1), count, *d.choice([], [1]), dtype=t.integer_dtype(d))
    return L.gather(x, index, not d.flag())


@valid("gather_nd")
def gather_nd(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    x = t.numbers(d, shape, lengths, t.number_dtype(d))
    leading = d.choice([d.rows()], [shape[0], 2], []) if shape[0] else [0]
    limits = np.maximum(shape[: d.integer(1, len(shape))], 1)
    index = d.given(d.rng.integers(0, limits, [*leading, len(limits)]), t.integer_dtype(d))
    return L.gather_nd(x, index if leading else d.fixed(index))


@invalid(RangeError, "gather", "gather_nd")
def row_outside(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return getattr(L, op_type)(d.floats(rows, d.size()), t.one_outside(d, rows, d.size(), 1))


@invalid(DTypeError, "gather", "gather_nd")
def index_of_floats(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.floats(2, d.size()), t.declared(d.given([[1]]), dtype="int64"))


@invalid(ShapeError, "gather", "gather_nd")
def index_too_wide(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.floats(2, 2), t.declared(d.ints(2, d.size(), 3), -1, 1))


def _ids(d: Draw, op_type: str, limit: int, low: int = 0) -> Variable:
    lengths, inner = d.lengths(d.choice(0, 1, 2)), d.choice([], [], [d.small()])
    shape = [*([] if lengths else [d.rows()]), *inner, *[1] * (op_type in OF_COLUMNS)]
    return d.ints(limit, *shape, lengths=lengths, low=low, dtype=t.integer_dtype(d))


def _by_id(d: Draw, op_type: str, ids: Variable, count: int, **options: Any) -> Variable:
    module = L if op_type in OF_COLUMNS else fluid
    if op_type.startswith("one_hot"):
        return module.one_hot(ids, count, **options)
    return module.embedding(ids, [count, d.size()], dtype=d.dtype, **options)


@valid("lookup_table", "lookup_table_v2")
def embedding(d: Draw, op_type: str) -> Variable:
    rows, padding = d.size(), d.choice(None, 0, None, -1)
    return _by_id(d, op_type, _ids(d, op_type, rows), rows, is_sparse=d.flag(), padding_idx=padding)


@valid("one_hot", "one_hot_v2")
def one_hot(d: Draw, op_type: str) -> Variable:
    depth, beyond = d.size(), d.choice(0, 0, 2)
    ids = _ids(d, op_type, depth + beyond, -beyond)
    if d.dtype != "float32":  # which is all that the layers make
        code = as_code(d.dtype)
        return d.op(op_type, {"X": ids}, depth=depth, dtype=code, allow_out_of_range=beyond > 0)[0]
    return _by_id(d, op_type, ids, t.maybe_scalar(d, depth), allow_out_of_range=bool(beyond))


@invalid(RangeError, *OF_COLUMNS, "lookup_table_v2", "one_hot_v2")
def id_outside(d: Draw, op_type: str) -> Variable:
    count = d.size()
    return _by_id(d, op_type, t.one_outside(d, count, d.size(), 1), count)


@invalid(DTypeError, *OF_COLUMNS, "lookup_table_v2", "one_hot_v2")
def ids_of_floats(d: Draw, op_type: str) -> Variable:
    return _by_id(d, op_type, t.declared(d.given([[1], [0]]), dtype="int64"), 1 + d.size())


@invalid(ShapeError, *OF_COLUMNS)
def ids_not_a_column(d: Draw, op_type: str) -> Variable:
    return _by_id(d, op_type, t.declared(d.ints(2, d.size(), 2), -1, 1), 2)


@valid("where_index", "where")
def where(d: Draw, op_type: str) -> Variable:
    condition = t.tensor(d, dtype="bool")
    return d.op(op_type, {"Condition": condition})[0] if op_type == "where" else L.where(condition)
