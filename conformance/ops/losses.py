"""Losses that work on logits or scores, and the smoothing of labels."""

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .probability import logits_of

PAIRWISE = ("sigmoid_cross_entropy_with_logits", "log_loss")


@valid("softmax_with_cross_entropy")
def softmax_with_cross_entropy(d: Draw, op_type: str) -> list[Variable]:
    logits = logits_of(d)
    shape = t.shape_of(d, logits)
    axis = t.axis_of(d, len(shape)) if d.flag() and all(shape) else -1
    count, shape[axis] = shape[axis], 1
    is_soft, ignored = d.integer(0, 2) == 1 or not count, d.choice(-100, 0, count)
    if is_soft:
        label = d.like(logits, 0, 1, grad=d.flag())
    else:
        label = t.classes(d, count, shape, d.choice(None, ignored))
    both = L.softmax_with_cross_entropy(logits, label, is_soft, ignored, not d.flag(), True, axis)
    return list(both[: d.integer(1, 2)])


@valid("sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy(d: Draw, op_type: str) -> Variable:
    x, ignored = t.tensor(d, low=-8, high=8), d.choice(-100, 0, -1)
    if d.flag():
        label = d.like(x, 0, 1)
    else:
        labels = d.rng.choice([0, 1, ignored], t.shape_of(d, x))
        label = d.given(labels, lengths=t.lengths_of(d, x), grad=False)
    return L.sigmoid_cross_entropy_with_logits(x, label, ignored, normalize=d.flag())


@valid("log_loss")
def log_loss(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths(d.choice(0, 1, 2))
    x = d.floats(*([] if lengths else [d.rows()]), 1, lengths=lengths, low=0, high=1)
    return L.log_loss(x, d.like(x, 0, 1, grad=d.flag()), d.choice(1e-4, 0.1))


@invalid(ShapeError, *PAIRWISE)
def shapes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_wider(d))


@invalid(DTypeError, *PAIRWISE)
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_other_dtype(d))


@valid("bpr_loss")
def bpr_loss(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, 2)
    shape[-1] += 1
    return L.bpr_loss(t.numbers(d, shape, lengths), t.classes(d, shape[-1], [*shape[:-1], 1]))


@valid("label_smooth")
def label_smooth(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, 2, low=0, high=1)
    prior = d.floats(*d.choice([1], []), t.shape_of(d, x)[-1], low=0, high=1) if d.flag() else None
    out = L.label_smooth(x, prior, d.choice(0.1, 0.0, 1.0), d.dtype)
    x.stop_gradient = False
    return out


@invalid(ShapeError, "label_smooth")
def prior_too_wide(d: Draw, op_type: str) -> Variable:
    count = d.size()
    return L.label_smooth(d.floats(2, count), t.declared(d.floats(count + 1), -1))
