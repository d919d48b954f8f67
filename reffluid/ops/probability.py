"""Softmax, and the cross-entropy of probabilities."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .checks import (
    common_shape,
    fits,
    indices_below,
    positive_axis,
    require_float,
    require_same_dtype,
    require_shape,
)

SOFTMAX_CLIP = 64.0
"""How far below the largest logit any other may lie."""

LARGEST_LOSS = 1e20
"""What stands in for -log(0)."""


def softmax(logits: Array, axis: int = -1) -> Array:
    shifted = logits - logits.max(axis, keepdims=True, initial=-np.inf)
    weights = np.exp(np.maximum(shifted, -SOFTMAX_CLIP))
    return weights / weights.sum(axis, keepdims=True)


def softmax_grad(probabilities: Array, d_out: Array, axis: int = -1) -> Array:
    return probabilities * (d_out - (d_out * probabilities).sum(axis, keepdims=True))


@op("softmax")
class Softmax:
    """exp(x), normalised to sum to 1 along `axis`. Keeps the LoD.

    A logit more than 64 below the largest counts as 64 below it, so no probability is ever 0.
    The gradient takes no notice of that clip.
    """

    axis: int = -1

    def infer(self, x: VarType) -> VarType:
        positive_axis(self.axis, x.rank)
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        return x.with_data(softmax(x.data, self.axis))

    def grad(self, out: LoDTensor, d_out: Array) -> Array:
        return softmax_grad(out.data, d_out, self.axis)


@op("cross_entropy", "X Label", "Y")
class CrossEntropy:
    """-log of the probability that X gives the label: [..., classes] -> [..., 1]. Keeps X's LoD.

    X is taken as it is: nothing is normalised, and no epsilon is added. log(0) counts as -1e20.
    Label holds a class per row, with shape [..., 1] or [...], which is then the result's shape
    too; `ignore_index` gives 0. With `soft_label`, Label has X's shape and weights every class.
    """

    soft_label: bool = False
    ignore_index: int = -100

    def infer(self, x: VarType, label: VarType) -> VarType:
        rows = x.shape[:-1]
        if self.soft_label:
            require_shape(x.shape, "a weight for each probability", label=label)
        elif x.rank > 1 and fits(label.shape, rows):
            return x.but(shape=rows)
        elif not fits(label.shape, (*rows, 1)):
            raise ShapeError(
                f"cross_entropy needs one label per row of x, so shape {[*rows, 1]}, "
                f"but the labels have shape {list(label.shape)}.",
                fix="give one class number per row, or pass soft_label=True for distributions.",
            )
        return x.but(shape=common_shape([(*rows, 1), (*label.shape[:-1], 1)]))

    def forward(self, x: LoDTensor, label: LoDTensor) -> LoDTensor:
        require_float(x=x)
        if self.soft_label:
            require_same_dtype(x=x, label=label)
            return x.with_data(-(label.data * _bounded_log(x.data)).sum(-1, keepdims=True))
        rows, classes = self._labelled(x, label)
        losses = np.zeros(label.data.size, x.dtype)
        losses[rows] = -_bounded_log(x.data.reshape(-1, x.shape[-1])[rows, classes])
        return x.with_data(losses.reshape(label.shape))

    def grad(self, x: LoDTensor, label: LoDTensor, d_y: Array) -> tuple[Array, Array | None]:
        if self.soft_label:
            return -d_y * label.data / x.data, -d_y * _bounded_log(x.data)
        rows, classes = self._labelled(x, label)
        probabilities = x.data.reshape(-1, x.shape[-1])
        d_x = np.zeros_like(probabilities)
        d_x[rows, classes] = -d_y.ravel()[rows] / probabilities[rows, classes]
        return d_x.reshape(x.shape), None

    def _labelled(self, x: LoDTensor, label: LoDTensor) -> tuple[Array, Array]:
        """The rows that count, and the class of each."""
        classes = indices_below(x.shape[-1], "classes", self.ignore_index, label=label)
        rows = np.flatnonzero(classes != self.ignore_index)
        return rows, classes[rows]


@op("cross_entropy2", "X Label", "Y")
class HardCrossEntropy(CrossEntropy):
    """The name under which Fluid runs `cross_entropy` without soft labels."""


def _bounded_log(x: Array) -> Array:
    return np.clip(np.log(x), -LARGEST_LOSS, LARGEST_LOSS)
