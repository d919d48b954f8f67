"""Ops in which each row sees a window of the rows around it."""

from reffluid import DTypeError, LoDError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import few_lengths, integer_dtype, nested_lengths


@valid("sequence_conv")
def sequence_conv(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size(), lengths=few_lengths(d, levels=d.choice(1, 2)))
    start, bias = d.choice(None, 0, -3, 1), None if d.flag() else False
    return L.sequence_conv(x, d.size(), d.small(), padding_start=start, bias_attr=bias)


@valid("row_conv")
def row_conv(d: Draw, op_type: str) -> Variable:
    if d.flag():
        x = d.floats(d.choice(1, 3, 0), d.integer(1, 9), d.size())
    else:
        x = d.floats(d.size(), lengths=few_lengths(d, levels=d.choice(1, 2)))
    return L.row_conv(x, d.integer(0, 4))


@invalid(ShapeError, "sequence_conv", "row_conv")
def wider_than_the_filter(d: Draw, op_type: str) -> Variable:
    width = d.size()
    x = declared_as(d.floats(width + 1, lengths=d.lengths()), -1, width)
    return getattr(L, op_type)(x, 2)


@valid("sequence_enumerate")
def sequence_enumerate(d: Draw, op_type: str) -> Variable:
    ids = d.ints(50, *d.choice([1], []), lengths=nested_lengths(d), dtype=integer_dtype(d))
    return L.sequence_enumerate(ids, d.small(), d.choice(0, -1, 7))


@invalid(DTypeError, "sequence_enumerate")
def floats(d: Draw, op_type: str) -> Variable:
    return L.sequence_enumerate(d.floats(1, lengths=d.lengths()), 2)


@invalid(LoDError, "sequence_enumerate")
def no_lod(d: Draw, op_type: str) -> Variable:
    return L.sequence_enumerate(d.ints(5, d.rows(1), 1), 2)
