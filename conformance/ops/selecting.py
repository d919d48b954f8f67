"""Ops that choose by index: along any axis, within each row, or among several tensors."""

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("index_select")
def index_select(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    axis = t.axis_of(d, len(shape))
    count = d.choice(d.small(), shape[axis], 0, 9) if shape[axis] else 0
    index = d.ints(max(shape[axis], 1), count, *d.choice([], [1]), dtype=t.integer_dtype(d))
    return L.index_select(t.numbers(d, shape, lengths, t.any_dtype(d)), index, axis)


@valid("index_sample")
def index_sample(d: Draw, op_type: str) -> Variable:
    (rows, width), lengths = t.layout(d, 2, 2)
    x = t.numbers(d, [rows, width], d.choice((), lengths), t.number_dtype(d))
    columns = d.rng.integers(0, width, [rows, d.choice(1, d.size())])
    return L.index_sample(x, d.given(columns, t.integer_dtype(d), d.choice(lengths, ())))


@valid("multiplex")
def multiplex(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.number_dtype(d)
    candidates = [t.numbers(d, shape, lengths, dtype) for _ in range(d.choice(2, 3, 1))]
    ids = d.ints(len(candidates), shape[0], *d.choice([1], []), dtype=t.integer_dtype(d))
    return L.multiplex(candidates, ids)


@valid("shard_index")
def shard_index(d: Draw, op_type: str) -> Variable:
    count, shards, (shape, lengths) = d.size(), d.small(), t.layout(d, most_rank=2)
    ids = d.given(d.rng.integers(0, count, [*shape, 1]), t.integer_dtype(d), lengths)
    return L.shard_index(ids, count, shards, d.integer(0, shards - 1), d.choice(-1, 7))


def _by_index(d: Draw, op_type: str, index: Variable, rows: int) -> Variable:
    """The op with an index of `rows` numbers, which must be below 2."""
    if op_type == "shard_index":
        return L.shard_index(index, 2, 2, 0)
    if op_type == "multiplex":
        return L.multiplex([d.floats(rows, 2), d.floats(rows, 2)], index)
    along = {"dim": 1} if op_type == "index_select" else {}
    return getattr(L, op_type)(d.floats(rows, 2), index, **along)


@invalid(RangeError, "index_select", "index_sample", "multiplex", "shard_index")
def index_outside(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return _by_index(d, op_type, t.one_outside(d, 2, rows, 1), rows)


@invalid(DTypeError, "index_select", "index_sample", "multiplex", "shard_index")
def index_of_floats(d: Draw, op_type: str) -> Variable:
    return _by_index(d, op_type, t.declared(d.given([[1], [0]]), dtype="int64"), 2)


@invalid(ShapeError, "index_sample", "multiplex")
def rows_differ(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return _by_index(d, op_type, t.declared(d.ints(2, rows, 1), -1, 1), rows + 1)


@invalid(ShapeError, "index_select", "multiplex")
def index_too_wide(d: Draw, op_type: str) -> Variable:
    return _by_index(d, op_type, t.declared(d.ints(2, 2, 2), -1, -1), 2)
