"""Sampling classes for a softmax over very many."""

from typing import Any

import numpy as np

from reffluid import RangeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("sample_logits")
def sample_logits(d: Draw, op_type: str) -> Variable:
    rows, count, true = d.rows(), 1 + d.size(), d.choice(1, 2)
    logits, label = d.floats(rows, count), t.classes(d, count, [rows, true])
    samples, given = d.integer(1, min(count, 8)), dict[str, Any]()
    if d.integer(0, 2) == 1:
        listed = np.hstack([d.feeds[label.name].data, d.rng.integers(0, count, (rows, samples))])
        given = {
            "use_customized_samples": True,
            "customized_samples": d.given(listed, "int64"),
            "customized_probabilities": d.floats(*listed.shape, low=0.1, high=1, grad=False),
        }
    return L.sampled_softmax_with_cross_entropy(
        logits, label, samples, true, not d.flag(), seed=d.integer(1, 9), **given
    )


@invalid(RangeError, "sample_logits")
def label_outside(d: Draw, op_type: str) -> Variable:
    rows, count = d.size(), 1 + d.size()
    label = t.one_outside(d, count, rows, 1)
    return L.sampled_softmax_with_cross_entropy(d.floats(rows, count), label, 1, seed=1)


@invalid(RangeError, "sample_logits")
def more_samples_than_classes(d: Draw, op_type: str) -> Variable:
    count = d.size()
    logits = t.declared(d.floats(2, count), -1, count + 1)
    return L.sampled_softmax_with_cross_entropy(logits, d.ints(count, 2, 1), count + 1, seed=1)
