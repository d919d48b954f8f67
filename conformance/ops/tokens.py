"""Ops on sequences of integer tokens."""

from collections.abc import Sequence

from reffluid import DTypeError, LoDError, RangeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .spans import column, few_lengths, integer_dtype, nested_lengths


@valid("hash")
def hash_(d: Draw, op_type: str) -> Variable:
    width, dtype = d.choice(1, 2, 5, 9), integer_dtype(d)
    if d.flag():
        ids = d.ints(2**31, width, lengths=nested_lengths(d), low=-5, dtype=dtype)
    else:
        ids = d.ints(2**31, d.rows(), *d.choice([], [2]), width, dtype=dtype)
    return L.hash(ids, d.choice(1000, 1, 2**31 - 1), d.choice(1, 3))


@invalid(DTypeError, "hash")
def float_ids(d: Draw, op_type: str) -> Variable:
    return L.hash(d.floats(d.rows(1), 2), 10)


@invalid(RangeError, "hash")
def hashes_do_not_fit(d: Draw, op_type: str) -> Variable:
    return L.hash(d.ints(9, d.rows(1), 2, dtype="int32"), 2**31 + 1)


@valid("sequence_erase")
def sequence_erase(d: Draw, op_type: str) -> Sequence[Variable]:
    x = d.ints(4, *d.choice([1], []), lengths=nested_lengths(d), dtype=integer_dtype(d))
    return d.op(op_type, {"X": x}, tokens=d.choice([0], [3, 1], [9], [0, 1, 2, 3]))


@invalid(LoDError, "sequence_erase")
def no_lod(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {"X": d.ints(4, d.rows(1), 1)}, tokens=[0])


@invalid(DTypeError, "sequence_erase")
def floats(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {"X": d.floats(1, lengths=d.lengths())}, tokens=[0])


@valid("edit_distance")
def edit_distance(d: Draw, op_type: str) -> Sequence[Variable]:
    normalized, dtype = d.flag(), integer_dtype(d)
    [wanted] = few_lengths(d, least=int(normalized))
    [guessed] = d.lengths(sequences=len(wanted))
    if d.flag():
        hyps, refs = (d.ints(3, len(n), max(*n, 1), dtype=dtype) for n in (guessed, wanted))
        lengths = column(d, guessed), column(d, wanted)
        return L.edit_distance(hyps, refs, normalized, None, *lengths)
    hyps, refs = (d.ints(3, 1, lengths=[n], dtype=dtype) for n in (guessed, wanted))
    return L.edit_distance(hyps, refs, normalized, None if normalized else d.choice(None, [1]))


@invalid(LoDError, "edit_distance")
def references_do_not_fit(d: Draw, op_type: str) -> Sequence[Variable]:
    refs = d.ints(3, 1, lengths=[d.choice([2, 0], [2], [1, 1, 1])])
    return L.edit_distance(d.ints(3, 1, lengths=[[1, 2]]), refs, normalized=True)
