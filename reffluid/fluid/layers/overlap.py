"""The measure of a segmentation."""

from ...core.variable import Variable
from .._builder import Builder

__all__ = ["mean_iou"]


def mean_iou(
    input: Variable, label: Variable, num_classes: int
) -> tuple[Variable, Variable, Variable]:
    """The classes' mean intersection over union, and each one's wrong and correct counts."""
    inputs, outputs = {"Predictions": input, "Labels": label}, "OutMeanIou OutWrong OutCorrect"
    builder = Builder("mean_iou")
    mean, wrong, correct = builder.op_with_outputs(
        "mean_iou", inputs, outputs, num_classes=num_classes
    )
    return mean, wrong, correct
