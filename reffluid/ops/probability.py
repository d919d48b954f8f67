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
    weights = np.exp(_below_largest(logits, axis))
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(logits: Array, axis: int = -1) -> Array:
    shifted = _below_largest(logits, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _below_largest(logits: Array, axis: int) -> Array:
    return np.maximum(logits - logits.max(axis, keepdims=True, initial=-np.inf), -SOFTMAX_CLIP)


def softmax_grad(probabilities: Array, d_out: Array, axis: int = -1) -> Array:
    return probabilities * (d_out - (d_out * probabilities).sum(axis, keepdims=True))


def softmax_grad_grad(
    probabilities: Array, d_out: Array, dd_x: Array, axis: int = -1
) -> tuple[Array, Array]:
    """The gradient of `softmax_grad` by the logits, and by `d_out`."""
    change = softmax_grad(probabilities, dd_x, axis)
    centred = d_out - (d_out * probabilities).sum(axis, keepdims=True)
    return change * centred - probabilities * (change * d_out).sum(axis, keepdims=True), change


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

    def grad_grad(self, out: LoDTensor, d_out: Array, dd_x: Array) -> tuple[Array, Array]:
        return softmax_grad_grad(out.data, d_out, dd_x, self.axis)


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
        if x.shape[-1:] == (0,):
            raise ShapeError("x has no classes.", blame="x", fix="give it a last axis of classes.")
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

    def grad_grad(
        self, x: LoDTensor, label: LoDTensor, d_y: Array, dd_x: Array, dd_label: Array
    ) -> tuple[Array, Array | None, Array]:
        if self.soft_label:
            relative = dd_x / x.data
            by_d_y = -(relative * label.data + dd_label * _bounded_log(x.data))
            by_x = d_y * (relative * label.data - dd_label) / x.data
            return by_x, -d_y * relative, by_d_y.sum(-1, keepdims=True)
        slopes = self.grad(x, label, np.ones_like(d_y))[0]  # -1 / x at each label, else 0
        by_x = d_y.reshape(*x.shape[:-1], 1) * dd_x * slopes * slopes
        return by_x, None, (dd_x * slopes).sum(-1).reshape(d_y.shape)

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
