"""Softmax, and the cross-entropy of probabilities."""

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def logits_of(d: Draw) -> Variable:
    """Unless the example is to be smooth, they may lie further apart than softmax's clip."""
    bound = 3 if d.flavour == "smooth" else d.choice(3, 48)
    return t.tensor(d, d.choice(2, 1), low=-bound, high=bound)


@valid("softmax")
def softmax(d: Draw, op_type: str) -> Variable:
    x = logits_of(d)
    return L.softmax(x, axis=t.axis_of(d, len(x.shape)) if d.flag() else -1)


@invalid(DTypeError, "softmax")
def integers(d: Draw, op_type: str) -> Variable:
    return L.softmax(t.integers_declared_as_floats(d, d.size(), d.size()))


@valid("cross_entropy", "cross_entropy2")
def cross_entropy(d: Draw, op_type: str) -> Variable:
    """Half of the probabilities come from a softmax, with which a backend may fuse the loss."""
    given = t.tensor(d, 2, low=0.0625, high=1.0625)
    x = L.softmax(given) if d.flag() else given
    if op_type == "cross_entropy" and d.integer(0, 3) != 2:
        return L.cross_entropy(x, d.like(given, 0, 1, grad=d.flag()), soft_label=True)
    *rows, count = t.shape_of(d, given)
    ignored = d.choice(-100, 0, count)
    label = t.classes(d, count, rows + d.choice([1], [1], []), d.choice(None, ignored))
    if op_type == "cross_entropy":
        return d.op(op_type, {"X": x, "Label": label}, "Y", ignore_index=ignored)[0]
    return L.cross_entropy(x, label, ignore_index=ignored)


LABELLED = {
    "cross_entropy2": L.cross_entropy,
    "softmax_with_cross_entropy": L.softmax_with_cross_entropy,
    "bpr_loss": L.bpr_loss,
}
"""The losses that take a class for each row."""


@invalid(RangeError, *LABELLED)
def label_outside(d: Draw, op_type: str) -> Variable:
    rows, count = d.size(), 1 + d.size()
    return LABELLED[op_type](d.floats(rows, count, low=0.1), t.one_outside(d, count, rows, 1))


@invalid(ShapeError, *LABELLED)
def too_many_labels(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return LABELLED[op_type](d.floats(rows, 2, low=0.1), t.declared(d.ints(2, rows + 1, 1), -1, 1))


@invalid(DTypeError, *LABELLED)
def labels_of_floats(d: Draw, op_type: str) -> Variable:
    label = t.declared(d.given([[1], [0]]), dtype="int64")
    return LABELLED[op_type](d.floats(2, 1 + d.size(), low=0.1), label)


@invalid(ShapeError, "cross_entropy", "softmax_with_cross_entropy")
def soft_labels_too_wide(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_wider(d), soft_label=True)


@invalid(DTypeError, "cross_entropy", "softmax_with_cross_entropy")
def soft_labels_of_another_dtype(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_other_dtype(d), soft_label=True)
