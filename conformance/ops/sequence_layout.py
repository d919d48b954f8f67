"""Ops that change how rows are grouped into sequences."""

from collections.abc import Sequence

from reffluid import DTypeError, LoDError, RangeError, ShapeError
from reffluid.core import lod as lods
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import column, integer_dtype, movable, nested_lengths, row_shape


@valid("sequence_pad")
def sequence_pad(d: Draw, op_type: str) -> Sequence[Variable]:
    lengths, row = nested_lengths(d), row_shape(d)
    x = movable(d, *row, lengths=lengths)
    shape = d.choice([1], row or [1])
    is_float = d.feeds[x.name].dtype.kind == "f"
    pad = d.floats(*shape) if is_float else d.ints(9, *shape, dtype=d.feeds[x.name].dtype.name)
    longest = max(lengths[-1], default=0)
    results = L.sequence_pad(x, d.fixed(pad), d.choice(None, longest + 2, max(longest, 1)))
    pad.stop_gradient = not (is_float and d.flag())
    return results


@invalid(LoDError, "sequence_pad")
def longer_than_maxlen(d: Draw, op_type: str) -> Sequence[Variable]:
    longest = d.small()
    x = d.floats(d.size(), lengths=[[1, longest + 1]])
    return L.sequence_pad(x, d.fixed(d.floats(1)), longest)


@invalid(DTypeError, "sequence_pad")
def pad_of_another_dtype(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.sequence_pad(d.floats(d.size(), lengths=d.lengths()), d.fixed(d.ints(5, 1)))


@invalid(ShapeError, "sequence_pad")
def pad_of_another_width(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.sequence_pad(d.floats(2, lengths=d.lengths()), declared_as(d.floats(3), 2))


@valid("sequence_unpad")
def sequence_unpad(d: Draw, op_type: str) -> Variable:
    if d.integer(0, 3) == 2:  # the lengths come from a LoD
        x = d.floats(d.size(), lengths=d.lengths())
        padded, length = L.sequence_pad(x, L.zeros([1], d.dtype))
        return L.sequence_unpad(padded, length)
    [lengths] = d.lengths()
    x = movable(d, len(lengths), max(*lengths, 1) + d.choice(0, 2), *row_shape(d))
    return L.sequence_unpad(x, column(d, lengths, integer_dtype(d)))


@invalid(RangeError, "sequence_unpad")
def lengths_do_not_fit(d: Draw, op_type: str) -> Variable:
    lengths = d.choice([1, 4], [-1, 2], [1], [1, 1, 1])
    return L.sequence_unpad(d.floats(2, 3, d.size()), column(d, lengths))


@invalid(DTypeError, "sequence_unpad")
def float_lengths(d: Draw, op_type: str) -> Variable:
    return L.sequence_unpad(d.floats(2, 3, d.size()), d.given([1, 2], grad=False))


@valid("sequence_mask")
def sequence_mask(d: Draw, op_type: str) -> Variable:
    longest = d.size()
    x = d.ints(longest + 1, d.rows(), *d.choice([], [2], [1]), low=-1, dtype=integer_dtype(d))
    form = d.choice("given", "longest", "given", "tensor")
    width = max(1, longest + d.choice(0, -1, 3))
    maxlen = d.fixed(d.given([width], "int32")) if form == "tensor" else width
    dtype = d.choice(d.dtype, "int64", d.dtype, "int32", "bool")
    return L.sequence_mask(x, None if form == "longest" else maxlen, dtype)


@valid("sequence_reshape")
def sequence_reshape(d: Draw, op_type: str) -> Variable:
    *outer, inner = nested_lengths(d)
    width, joined, cut = d.size(), d.choice(1, 2, 3), d.choice(1, 2)
    x = movable(d, width * cut, lengths=[*outer, [n // 2 * joined for n in inner]])
    return L.sequence_reshape(x, width * joined)


@invalid(ShapeError, "sequence_reshape")
def rows_are_not_filled(d: Draw, op_type: str) -> Variable:
    width = d.size()
    return L.sequence_reshape(d.floats(width, lengths=[[1, 3]]), 2 * width)


@valid("sequence_reverse")
def sequence_reverse(d: Draw, op_type: str) -> Variable:
    return L.sequence_reverse(movable(d, *row_shape(d), lengths=nested_lengths(d)))


@valid("sequence_concat")
def sequence_concat(d: Draw, op_type: str) -> Variable:
    lengths, row = nested_lengths(d), row_shape(d)
    parts = [movable(d, *row, lengths=lengths)]
    dtype = d.feeds[parts[0].name].dtype
    for _ in range(d.choice(1, 2, 0)):
        other = d.lengths(sequences=len(lengths[-1]))
        if dtype.kind == "f":
            parts.append(d.floats(*row, lengths=other))
        else:
            parts.append(d.ints(100, *row, lengths=other, dtype=dtype.name))
    return L.sequence_concat(parts + parts[: d.choice(0, 0, 1)])


@invalid(LoDError, "sequence_concat")
def counts_differ(d: Draw, op_type: str) -> Variable:
    width, count = d.size(), d.small()
    parts = [d.floats(width, lengths=d.lengths(sequences=n)) for n in (count, count + 1)]
    return L.sequence_concat(parts)


@invalid(ShapeError, "sequence_concat")
def widths_differ(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    wider = declared_as(d.floats(3, lengths=lengths), -1, 2)
    return L.sequence_concat([d.floats(2, lengths=lengths), wider])


@valid("sequence_slice")
def sequence_slice(d: Draw, op_type: str) -> Variable:
    lengths, dtype = nested_lengths(d), integer_dtype(d)
    starts = [int(d.rng.integers(0, n // 2 + 1)) for n in lengths[-1]]
    counts = [int(d.rng.integers(0, n - at + 1)) for n, at in zip(lengths[-1], starts, strict=True)]
    x = movable(d, *row_shape(d), lengths=lengths)
    return L.sequence_slice(x, column(d, starts, dtype), column(d, counts, dtype))


@invalid(RangeError, "sequence_slice")
def beyond_the_sequence(d: Draw, op_type: str) -> Variable:
    start, count = d.choice((1, 2), (-1, 1), (1, -1))
    x = d.floats(d.size(), lengths=[[2, 3]])
    return L.sequence_slice(x, column(d, [start, 0]), column(d, [count, 1]))


@invalid(LoDError, "sequence_slice")
def too_few_offsets(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size(), lengths=[[2, 3]])
    return L.sequence_slice(x, column(d, [0]), column(d, [1, 1]))


@valid("lod_reset")
def lod_reset(d: Draw, op_type: str) -> Variable:
    lengths, row = nested_lengths(d), row_shape(d)
    rows, offsets = sum(lengths[-1]), list(lods.from_lengths(lengths)[-1])
    form = d.choice("like", "constant", "tensor", "append", "append tensor")
    if form.startswith("append"):  # a new level groups the rows, so the old one must count groups
        x = movable(d, *row, lengths=[[rows]])
        ones = list(range(rows + 1))
        return L.lod_append(x, ones if form == "append" else d.given(ones, "int32"))
    x = movable(d, *row, lengths=[[rows]]) if d.flag() else movable(d, rows, *row)
    if form == "constant":
        return L.lod_reset(x, target_lod=offsets)
    y = d.floats(1, lengths=lengths) if form == "like" else d.given(offsets, "int32")
    return L.lod_reset(x, y)


@invalid(LoDError, "lod_reset")
def offsets_do_not_fit(d: Draw, op_type: str) -> Variable:
    x, offsets = d.floats(4, d.size()), d.choice([0, 2, 5], [1, 4], [0, 3, 2, 4], [0, 3])
    return L.lod_reset(x, d.given(offsets, "int32")) if d.flag() else L.lod_reset(x, None, offsets)


@invalid(LoDError, "lod_reset")
def rows_differ(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    return L.lod_reset(d.floats(sum(lengths[0]) + 1, d.size()), d.floats(1, lengths=lengths))
