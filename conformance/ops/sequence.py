"""Ops that compute within each sequence, or spread rows over sequences."""

from collections.abc import Callable

from reffluid import DTypeError, LoDError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import integer_dtype, movable, nested_lengths, row_shape


@valid("sequence_pool")
def sequence_pool(d: Draw, op_type: str) -> Variable:
    kind = d.choice("sum", "max", "average", "sqrt", "first", "last")
    x = d.floats(*row_shape(d), lengths=nested_lengths(d))
    return L.sequence_pool(x, kind, pad_value=d.choice(0.0, -1.5))


@valid("sequence_softmax")
def sequence_softmax(d: Draw, op_type: str) -> Variable:
    return L.sequence_softmax(d.floats(*d.choice([1], []), lengths=nested_lengths(d), high=6))


_ON_SEQUENCES: dict[str, Callable[[Variable], Variable]] = {
    "sequence_pool": lambda x: L.sequence_pool(x, "sum"),
    "sequence_softmax": L.sequence_softmax,
    "sequence_expand": lambda x: L.sequence_expand(x, x),
    "sequence_expand_as": lambda x: L.sequence_expand_as(x, x),
    "sequence_conv": lambda x: L.sequence_conv(x, 2),
    "row_conv": lambda x: L.row_conv(x, 1),
    "sequence_pad": lambda x: L.sequence_pad(x, L.zeros([1], x.dtype))[0],
    "sequence_reshape": lambda x: L.sequence_reshape(x, 1),
    "sequence_reverse": L.sequence_reverse,
    "sequence_concat": lambda x: L.sequence_concat([x, x]),
    "add_position_encoding": lambda x: L.add_position_encoding(L.concat([x, x], 1), 1, 1),
}


@invalid(LoDError, *_ON_SEQUENCES)
def no_lod(d: Draw, op_type: str) -> Variable:
    return _ON_SEQUENCES[op_type](d.floats(d.rows(1), 1))


@invalid(ShapeError, "sequence_softmax")
def several_scores(d: Draw, op_type: str) -> Variable:
    return L.sequence_softmax(declared_as(d.floats(2, lengths=d.lengths(least=1)), -1, 1))


@invalid(DTypeError, "sequence_softmax", "add_position_encoding")
def integers(d: Draw, op_type: str) -> Variable:
    return _ON_SEQUENCES[op_type](d.ints(5, 1, lengths=d.lengths()))


@valid("sequence_expand")
def sequence_expand(d: Draw, op_type: str) -> Variable:
    lengths = nested_lengths(d)
    level = d.choice(-1, *range(len(lengths)))
    count, row = len(lengths[level]), row_shape(d)
    if d.flag():  # short sequences, because each is repeated many times
        x = movable(d, *row, lengths=[d.rng.integers(0, 4, count).tolist()])
    else:
        x = movable(d, count, *row)
    return L.sequence_expand(x, d.floats(1, lengths=lengths), level)


@valid("sequence_expand_as")
def sequence_expand_as(d: Draw, op_type: str) -> Variable:
    lengths = nested_lengths(d)
    count = len(lengths[-1])
    x = movable(d, *row_shape(d), lengths=[[count]]) if d.flag() else movable(d, count, d.size())
    return L.sequence_expand_as(x, d.floats(1, lengths=lengths))


@invalid(LoDError, "sequence_expand", "sequence_expand_as")
def counts_differ(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    x = d.floats(len(lengths[0]) + d.choice(1, -1), d.size())
    return getattr(L, op_type)(x, d.floats(1, lengths=lengths))


@invalid(LoDError, "sequence_expand")
def no_such_level(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    x = d.floats(len(lengths[0]), d.size())
    return L.sequence_expand(x, d.floats(1, lengths=lengths), d.choice(1, -2))


@invalid(LoDError, "sequence_expand")
def nested_sequences(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size(), lengths=d.lengths(2, least=1))
    return L.sequence_expand(x, x, 0)


@valid("sequence_scatter")
def sequence_scatter(d: Draw, op_type: str) -> Variable:
    lengths, width = d.lengths(), d.size()
    x = d.floats(len(lengths[0]) + d.choice(0, 1), width)
    ids = d.ints(width, 1, lengths=lengths, dtype=integer_dtype(d))
    updates = d.floats(1, lengths=lengths) if d.flag() else d.floats(sum(lengths[0]), 1)
    return L.sequence_scatter(x, ids, updates)


@invalid(RangeError, "sequence_scatter")
def position_out_of_range(d: Draw, op_type: str) -> Variable:
    width = d.size()
    ids = d.given([[0], [d.choice(width, -1)]], "int64", [[2]])
    return L.sequence_scatter(d.floats(1, width), ids, d.floats(1, lengths=[[2]]))


@invalid(LoDError, "sequence_scatter")
def sequences_do_not_fit(d: Draw, op_type: str) -> Variable:
    rows, lengths = d.choice((1, [1, 2]), (2, [2, 1]))
    ids = d.ints(2, 1, lengths=[[1, 2]])
    return L.sequence_scatter(d.floats(rows, 2), ids, d.floats(1, lengths=[lengths]))


@valid("add_position_encoding")
def add_position_encoding(d: Draw, op_type: str) -> Variable:
    width = 2 * d.choice(d.size(), 1) if d.scale != "large" else 130
    if d.flag():
        x = d.floats(d.choice(1, 3, 0), d.size(), width)
    else:
        x = d.floats(width, lengths=nested_lengths(d))
    return L.add_position_encoding(x, d.choice(1.0, -0.5), d.choice(1.0, 2.0, 0.0))


@invalid(ShapeError, "add_position_encoding")
def odd_width(d: Draw, op_type: str) -> Variable:
    return L.add_position_encoding(declared_as(d.floats(3, lengths=d.lengths()), -1, 2), 1, 1)
