"""The measure of a segmentation: how far the predicted and the true regions overlap."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import ProgramError
from ..core.record import op
from ..core.types import FLOAT32, INT32, VarType
from ..core.values import LoDTensor, dense
from .checks import indices_below, require_shape, size_of


@op(
    "mean_iou",
    "Predictions Labels InWrongs*? InCorrects*? InMeanIou*?",
    "OutMeanIou OutWrong OutCorrect",
)
class MeanIntersectionOverUnion:
    """The mean of OutCorrect / (OutCorrect + OutWrong) over the classes that occur; NaN if none.

    An element counts as correct for its class if its prediction equals its label, and else as wrong
    for both classes. InWrongs and InCorrects are added to the counts, and InMeanIou to the mean.

    >>> results = MeanIntersectionOverUnion(3).forward(dense([0, 1, 1]), dense([0, 1, 0]))
    >>> [result.data.tolist() for result in results]
    [[0.5], [1, 1, 0], [1, 1, 0]]
    """

    num_classes: int

    def infer(
        self,
        predictions: VarType,
        labels: VarType,
        in_wrongs: list[VarType],
        in_corrects: list[VarType],
        in_mean_iou: list[VarType],
    ) -> tuple[VarType, VarType, VarType]:
        if self.num_classes < 1:
            raise ProgramError(f"num_classes cannot be {self.num_classes}.", fix="use 1 or more.")
        flat = labels.but(shape=(size_of(labels.shape),))
        require_shape((size_of(predictions.shape),), "one for each prediction", labels=flat)
        mean, counts = VarType(FLOAT32, (1,)), VarType(INT32, (self.num_classes,))
        for earlier in *in_wrongs, *in_corrects:
            require_shape(counts.shape, "one for each class", counts=earlier)
        for earlier in in_mean_iou:
            require_shape(mean.shape, "one number", in_mean_iou=earlier)
        return mean, counts, counts

    def forward(
        self,
        predictions: LoDTensor,
        labels: LoDTensor,
        in_wrongs: Sequence[LoDTensor] = (),
        in_corrects: Sequence[LoDTensor] = (),
        in_mean_iou: Sequence[LoDTensor] = (),
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        classes = self.num_classes
        predicted = indices_below(classes, "classes", None, predictions=predictions)
        true = indices_below(classes, "classes", None, labels=labels)
        is_right = predicted == true
        correct = np.bincount(true[is_right], minlength=classes)
        wrong = np.bincount(np.append(true[~is_right], predicted[~is_right]), minlength=classes)
        correct = correct + sum(earlier.data for earlier in in_corrects)
        wrong = wrong + sum(earlier.data for earlier in in_wrongs)
        union = correct + wrong
        mean = (correct / np.maximum(union, 1)).sum(keepdims=True) / np.count_nonzero(union)
        mean = mean + sum(earlier.data for earlier in in_mean_iou)
        return dense(mean, FLOAT32), dense(wrong, INT32), dense(correct, INT32)
