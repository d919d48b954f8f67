"""Measures of predictions against labels."""

from collections.abc import Sequence

import numpy as np

from reffluid import DTypeError, LoDError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as, store

POSITIONS = {"IOB": 2, "IOE": 2, "IOBES": 4, "plain": 1}


@valid("accuracy")
def accuracy(d: Draw, op_type: str) -> Sequence[Variable]:
    classes, lengths = min(d.size(), 33), d.lengths(d.choice(0, 1, 2))
    batch = [] if lengths else [d.rows()]
    scores = d.floats(*batch, classes, lengths=lengths)
    label = d.ints(classes + 1, *batch, 1, lengths=lengths, dtype=d.choice("int64", "int32"))
    counts = [L.create_tensor("int32") for _ in range(d.choice(0, 2))]
    return [L.accuracy(scores, label, min(classes, d.small()), *counts), *counts]


@valid("auc")
def auc(d: Draw, op_type: str) -> Sequence[Variable]:
    rows, thresholds, steps = d.rows(), d.choice(4, 1, 200), d.choice(1, 0, 3)
    positive = d.rng.integers(0, 17, (rows, 1)) / 16  # exact, so no rounding picks the bucket
    predicted = d.given(d.choice(np.hstack([1 - positive, positive]), positive))
    label = d.ints(3, rows, 1, low=d.choice(0, -1), dtype=d.choice("int64", "int32"))
    overall, recent, counts = L.auc(predicted, label, d.choice("ROC", "PR"), thresholds, 1, steps)
    for earlier in counts[2:] if d.flag() else []:
        store(earlier.name, d.rng.integers(0, 5, earlier.shape))
    return [overall, recent]


def _measured(op_type: str, d: Draw, rows: int, label: Variable) -> Variable:
    predicted = d.floats(rows, 2, low=0, high=1)
    return L.auc(predicted, label)[0] if op_type == "auc" else L.accuracy(predicted, label)


@invalid(ShapeError, "accuracy", "auc")
def labels_are_too_many(d: Draw, op_type: str) -> Variable:
    rows = d.rows(1)
    return _measured(op_type, d, rows, declared_as(d.ints(2, rows + 1, 1), -1, 1))


@invalid(DTypeError, "accuracy", "auc")
def labels_are_floats(d: Draw, op_type: str) -> Variable:
    rows = d.rows(1)
    return _measured(op_type, d, rows, d.ints(2, rows, 1, dtype="float32"))


@invalid(RangeError, "accuracy")
def a_label_is_negative(d: Draw, op_type: str) -> Variable:
    labels = d.rng.integers(0, 2, (d.rows(1), 1))
    labels[d.integer(0, len(labels) - 1)] = -1
    return _measured(op_type, d, len(labels), d.given(labels, "int64"))


@invalid(RangeError, "auc")
def not_a_probability(d: Draw, op_type: str) -> Variable:
    predicted = d.given([[0.5], [d.choice(1.5, -0.5, np.nan)]])
    return L.auc(predicted, d.ints(2, 2, 1))[0]


@invalid(ShapeError, "auc")
def three_classes(d: Draw, op_type: str) -> Variable:
    predicted = declared_as(d.floats(2, 3, low=0, high=1), -1, 2)
    return L.auc(predicted, d.ints(2, 2, 1))[0]


@valid("chunk_eval")
def chunk_eval(d: Draw, op_type: str) -> Sequence[Variable]:
    scheme, types, dtype = d.choice(*POSITIONS), d.small(), d.choice("int64", "int32")
    tags, lengths = types * POSITIONS[scheme] + 1, d.lengths(d.choice(1, 1, 2))
    shape, true_lengths = [sum(lengths[-1]), 1], None
    if d.choice(False, False, True):
        shape = [len(lengths[-1]), max(lengths[-1], default=0) + 1, *d.choice([], [1])]
        true_lengths, lengths = d.given(lengths[-1], "int64"), ()
    labels, guesses = d.rng.integers(0, tags, (2, *shape))
    inferred = np.where(d.rng.random(shape) < 0.7, labels, guesses)  # so that some chunks agree
    pair = [d.given(tagging, dtype, lengths) for tagging in (inferred, labels)]
    return L.chunk_eval(pair[0], pair[1], scheme, types, d.choice(None, [0]), true_lengths)


@invalid(RangeError, "chunk_eval")
def a_tag_is_unknown(d: Draw, op_type: str) -> Sequence[Variable]:
    inferred = d.given([[0], [d.choice(3, -1)]], "int64", [[2]])
    return L.chunk_eval(inferred, d.ints(3, 1, lengths=[[2]]), "IOB", 1)


@invalid(LoDError, "chunk_eval")
def sequences_differ(d: Draw, op_type: str) -> Sequence[Variable]:
    n = d.small()
    inferred, label = (d.ints(3, 1, lengths=[pair]) for pair in ([n, n + 1], [n + 1, n]))
    return L.chunk_eval(inferred, label, "IOB", 1)


@invalid(LoDError, "chunk_eval")
def no_sequences(d: Draw, op_type: str) -> Sequence[Variable]:
    rows = d.rows(1)
    return L.chunk_eval(d.ints(3, rows, 1), d.ints(3, rows, 1), "IOB", 1)


@invalid(RangeError, "chunk_eval")
def a_length_exceeds_the_padding(d: Draw, op_type: str) -> Sequence[Variable]:
    steps = d.small()
    too_long = d.given([steps + 1], "int64")
    return L.chunk_eval(d.ints(3, 1, steps), d.ints(3, 1, steps), "IOB", 1, None, too_long)
