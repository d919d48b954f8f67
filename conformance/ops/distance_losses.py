"""Losses on the distance from a target, and on the order of pairs."""

from reffluid import DTypeError, RangeError, ShapeError, fluid
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t

OF_TWO = {
    "huber_loss": lambda x, y: L.huber_loss(x, y, 1.0),
    "smooth_l1_loss": L.smooth_l1,
    "kldiv_loss": L.kldiv_loss,
    "rank_loss": lambda x, y: L.rank_loss(x, x, y),
    "margin_rank_loss": lambda x, y: L.margin_rank_loss(x, x, y),
    "teacher_student_sigmoid_loss": L.teacher_student_sigmoid_loss,
}


@valid("huber_loss")
def huber_loss(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d)
    return L.huber_loss(x, d.like(x, grad=d.flag()), d.choice(1.0, 0.5, 0.0, 3.0))


@valid("smooth_l1_loss")
def smooth_l1(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d)
    weights = [d.like(x, grad=d.flag()) if d.flag() else None for _ in range(2)]
    return L.smooth_l1(x, d.like(x, grad=d.flag()), *weights, d.choice(None, 2.0, 0.7))


@valid("kldiv_loss")
def kldiv_loss(d: Draw, op_type: str) -> Variable:
    x, reduction = t.tensor(d, low=-4, high=0), d.choice("mean", "none", "sum", "batchmean")
    return L.kldiv_loss(x, d.like(x, -0.5, 1.5, grad=d.flag()), reduction)


@valid("rank_loss", "margin_rank_loss")
def pairs(d: Draw, op_type: str) -> Variable:
    left = t.tensor(d)
    label, right = d.like(left, -1, 1, grad=d.flag()), d.like(left)
    if op_type == "rank_loss":
        return L.rank_loss(label, left, right)
    return L.margin_rank_loss(label, left, right, d.choice(0.1, 0.0, 0.5))


@invalid(ShapeError, *OF_TWO)
def shapes_differ(d: Draw, op_type: str) -> Variable:
    return OF_TWO[op_type](*t.matrix_and_wider(d))


@invalid(DTypeError, *OF_TWO)
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    return OF_TWO[op_type](*t.matrix_and_other_dtype(d))


@valid("center_loss")
def center_loss(d: Draw, op_type: str) -> Variable:
    (rows, width), lengths = t.layout(d, 2, 2)
    classes, x = d.size(), d.floats(*([] if lengths else [rows]), width, lengths=lengths)
    label = t.classes(d, classes, d.choice([rows, 1], [rows]))
    alpha = d.fixed(d.given([0.25], grad=False)) if d.flag() else 0.5
    return L.center_loss(x, label, classes, alpha, fluid.ParamAttr("centers"), not d.flag())


@invalid(RangeError, "center_loss")
def label_out_of_range(d: Draw, op_type: str) -> Variable:
    rows, classes = d.rows(1), d.size()
    return L.center_loss(d.floats(rows, 2), t.one_outside(d, classes, rows, 1), classes, 0.5, None)


@invalid(ShapeError, "center_loss")
def too_many_labels(d: Draw, op_type: str) -> Variable:
    rows = d.rows(1)
    return L.center_loss(d.floats(rows, 2), t.declared(d.ints(3, rows + 1, 1), -1, 1), 3, 0.5, None)
