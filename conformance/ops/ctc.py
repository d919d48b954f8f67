"""Connectionist temporal classification."""

from collections.abc import Sequence

import numpy as np

from reffluid import DTypeError, LoDError, RangeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .spans import column, few_lengths, integer_dtype, nested_lengths


@valid("warpctc")
def warpctc(d: Draw, op_type: str) -> Variable:
    classes, dtype = 1 + d.size(), d.choice("int32", "int64")
    blank = d.choice(0, classes - 1, classes // 2)
    # This divides the gradient and not the loss, so finite differences do not apply to it.
    norm_by_times = d.flavour != "smooth" and d.flag()
    form = d.choice("ragged", "padded", "ragged", "nested")
    lengths = few_lengths(d, levels=2 if form == "nested" else 1)
    ends = np.cumsum([0, *lengths[-1]])
    steps = np.diff(ends[np.cumsum([0, *lengths[0]])] if form == "nested" else ends).tolist()
    counts = [int(d.rng.integers(0, 2 * n // 3 + 2)) for n in steps]  # some cannot be spelt

    def tokens(*shape: int) -> np.ndarray:
        drawn = d.rng.integers(0, d.choice(classes - 1, min(2, classes - 1)), shape)
        return drawn + (drawn >= blank)

    if form != "padded":
        label = d.given(tokens(sum(counts), 1), dtype, [counts])
        return L.warpctc(d.floats(classes, lengths=lengths), label, blank, norm_by_times)
    logits = d.floats(max(*steps, 1) + d.choice(0, 1), len(steps), classes)
    labels = tokens(len(steps), max(*counts, 1))
    labels[np.arange(labels.shape[1]) >= np.reshape(counts, (-1, 1))] = d.choice(blank, -1)
    given = column(d, lengths[0]), column(d, counts)
    return L.warpctc(logits, d.given(labels, dtype), blank, norm_by_times, *given)


@invalid(RangeError, "warpctc")
def blank_or_unknown_token(d: Draw, op_type: str) -> Variable:
    classes = 1 + d.size()
    label = d.given([[1], [d.choice(0, classes, -1)]], "int32", [[1, 1]])
    return L.warpctc(d.floats(classes, lengths=[[2, d.choice(3, 0)]]), label)


@invalid(LoDError, "warpctc")
def counts_differ(d: Draw, op_type: str) -> Variable:
    label = d.given([[1], [1]], "int32", [[2]])
    return L.warpctc(d.floats(1 + d.size(), lengths=[[2, 3]]), label)


@invalid(LoDError, "warpctc")
def no_lod(d: Draw, op_type: str) -> Variable:
    return L.warpctc(d.floats(3, 1 + d.size()), d.given([[1]], "int32", [[1]]))


@invalid(RangeError, "warpctc")
def lengths_do_not_fit(d: Draw, op_type: str) -> Variable:
    steps, counts = d.choice(([4, 1], [1, 1]), ([3, 3], [1, 3]), ([3], [1, 1]))
    label = d.given([[1, 1], [1, 1]], "int32")
    return L.warpctc(d.floats(3, 2, 2), label, 0, False, column(d, steps), column(d, counts))


@valid("ctc_align")
def ctc_align(d: Draw, op_type: str) -> Variable | Sequence[Variable]:
    classes, is_padded, by_layer = d.small() + 1, d.flag(), d.flag()
    attrs = {"blank": d.choice(0, classes - 1), "padding_value": d.choice(0, -1)}
    if not is_padded:
        if by_layer:
            return L.ctc_greedy_decoder(d.floats(classes, lengths=d.lengths()), attrs["blank"])
        path = d.ints(classes, 1, lengths=nested_lengths(d), dtype=integer_dtype(d))
        return d.op(op_type, {"Input": path}, "Output", merge_repeated=d.flag(), **attrs)
    [lengths] = d.lengths()
    shape, length = [len(lengths), max(*lengths, 1)], column(d, lengths)
    if by_layer:
        scores = d.floats(*shape, classes)
        return L.ctc_greedy_decoder(scores, attrs["blank"], length, attrs["padding_value"])
    inputs = {"Input": d.ints(classes, *shape, dtype=integer_dtype(d)), "InputLength": length}
    return d.op(op_type, inputs, "Output OutputLength", merge_repeated=d.flag(), **attrs)


@invalid(LoDError, "ctc_align")
def path_without_lod(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {"Input": d.ints(3, d.rows(1), 1)}, "Output")


@invalid(DTypeError, "ctc_align")
def float_path(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {"Input": d.floats(1, lengths=d.lengths())}, "Output")
