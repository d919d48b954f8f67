"""The measure of a segmentation."""

from collections.abc import Sequence

from reffluid import RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("mean_iou")
def mean_iou(d: Draw, op_type: str) -> Sequence[Variable]:
    classes, dtype, shape = d.choice(3, 1, 20), t.integer_dtype(d), [d.rows(), *d.shape(0, 1)]
    predictions, labels = (d.ints(classes, *shape, dtype=dtype) for _ in range(2))
    if d.choice(True, True, True, False):
        return L.mean_iou(predictions, labels, classes)
    inputs = {
        "Predictions": predictions,
        "Labels": labels,
        "InWrongs": [d.ints(3, classes, dtype="int32") for _ in range(2)],
        "InCorrects": [d.ints(3, classes, dtype="int32")],
        "InMeanIou": [d.given([0.5], "float32", grad=False)],
    }
    return d.op(op_type, inputs, "OutMeanIou OutWrong OutCorrect", num_classes=classes)


@invalid(RangeError, "mean_iou")
def class_is_out_of_range(d: Draw, op_type: str) -> Sequence[Variable]:
    inputs = [d.ints(3, 4), t.one_outside(d, 3, 4)]
    return L.mean_iou(*inputs[:: d.choice(1, -1)], 3)


@invalid(ShapeError, "mean_iou")
def counts_differ(d: Draw, op_type: str) -> Sequence[Variable]:
    return L.mean_iou(d.ints(3, 5), t.declared(d.ints(3, d.small()), -1), 3)
