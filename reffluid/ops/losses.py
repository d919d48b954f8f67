"""Losses that work on logits or scores, and the smoothing of labels."""

import numpy as np

from ..core.errors import RangeError, ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .activation import sigmoid, softplus
from .checks import (
    common_shape,
    fits,
    indices_below,
    positive_axis,
    require_float,
    require_same_dtype,
    require_shape,
    size_of,
)
from .joining import resized
from .probability import log_softmax, softmax_grad, softmax_grad_grad


@op("softmax_with_cross_entropy", "Logits Label", "Softmax Loss")
class SoftmaxWithCrossEntropy:
    """`softmax` along `axis`, and its `cross_entropy`, whose size there is 1. Both keep the LoD.

    Label holds a class, and has size 1 along `axis`; `ignore_index` gives 0. With `soft_label`, it
    has the shape of Logits and weights every class. As in `softmax`, a logit counts as at most 64
    below the largest, and the gradient takes no notice of that.

    >>> SoftmaxWithCrossEntropy().forward(dense([[0.0, 200.0]]), dense([[0]]))[1].data.tolist()
    [[64.0]]
    """

    soft_label: bool = False
    ignore_index: int = -100
    axis: int = -1

    def infer(self, logits: VarType, label: VarType) -> tuple[VarType, VarType]:
        one_per_row = resized(logits.shape, positive_axis(self.axis, logits.rank), 1)
        if self.soft_label:
            require_shape(logits.shape, "a weight for each logit", label=label)
        else:
            require_shape(one_per_row, "a class for each row of logits", label=label)
        return logits, logits.but(shape=one_per_row)

    def forward(self, logits: LoDTensor, label: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_float(logits=logits)
        logs = log_softmax(logits.data, self.axis)
        loss = self._total(self._weights(logits, label) * -logs)
        if not self.soft_label:
            loss[label.data == self.ignore_index] = 0  # even if the logits are not numbers
        return logits.with_data(np.exp(logs)), logits.with_data(loss)

    def grad(
        self,
        logits: LoDTensor,
        label: LoDTensor,
        softmax: LoDTensor,
        d_softmax: Array,
        d_loss: Array,
    ) -> tuple[Array, Array | None]:
        p, weights = softmax.data, self._weights(logits, label)
        d_logits = d_loss * (p * self._total(weights) - weights)
        d_label = -d_loss * np.log(p) if self.soft_label else None
        return d_logits + softmax_grad(p, d_softmax, self.axis), d_label

    def grad_grad(
        self,
        logits: LoDTensor,
        label: LoDTensor,
        softmax: LoDTensor,
        d_softmax: Array,
        d_loss: Array,
        dd_logits: Array,
        dd_label: Array,
    ) -> tuple[Array, Array | None, Array, Array]:
        p, weights = softmax.data, self._weights(logits, label)
        by_logits, change = softmax_grad_grad(p, d_softmax, dd_logits, self.axis)
        by_logits = by_logits + d_loss * self._total(weights) * change
        by_weight = self._total(dd_logits * p) - dd_logits
        by_d_loss = self._total(weights * by_weight)
        if not self.soft_label:
            return by_logits, None, change, by_d_loss
        by_logits = by_logits + d_loss * (p * self._total(dd_label) - dd_label)
        return by_logits, d_loss * by_weight, change, by_d_loss - self._total(dd_label * np.log(p))

    def _weights(self, logits: LoDTensor, label: LoDTensor) -> Array:
        """How much each class counts."""
        if self.soft_label:
            require_same_dtype(logits=logits, label=label)
            return label.data
        classes = np.indices(logits.shape, sparse=True)[self.axis]
        indices_below(classes.size, "classes", self.ignore_index, label=label)
        return ((label.data == classes) & (label.data != self.ignore_index)).astype(logits.dtype)

    def _total(self, per_class: Array) -> Array:
        return per_class.sum(self.axis, keepdims=True)


@op("sigmoid_cross_entropy_with_logits", "X Label")
class SigmoidCrossEntropy:
    """softplus(x) - x * label, the cross-entropy of sigmoid(x), for each element. Keeps X's LoD.

    A label of `ignore_index` gives 0. `normalize` divides by the number of other labels, if any.
    """

    ignore_index: int = -100
    normalize: bool = False

    def infer(self, x: VarType, label: VarType) -> VarType:
        require_shape(x.shape, "a label for each logit", label=label)
        return x.but(shape=common_shape([x.shape, label.shape]))

    def forward(self, x: LoDTensor, label: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, label=label)
        # In this order, a large loss and a large correction never cancel.
        loss = np.maximum(x.data, 0) - x.data * label.data + softplus(-abs(x.data))
        return x.with_data(self._counted(loss, label))

    def grad(self, x: LoDTensor, label: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        return (
            self._counted(d_out * (sigmoid(x.data) - label.data), label),
            self._counted(-d_out * x.data, label),
        )

    def grad_grad(
        self, x: LoDTensor, label: LoDTensor, d_out: Array, dd_x: Array, dd_label: Array
    ) -> tuple[Array, Array, Array]:
        p = sigmoid(x.data)
        return (
            self._counted(d_out * (dd_x * p * (1 - p) - dd_label), label),
            self._counted(-d_out * dd_x, label),
            self._counted(dd_x * (p - label.data) - dd_label * x.data, label),
        )

    def _counted(self, terms: Array, label: LoDTensor) -> Array:
        counts = label.data != self.ignore_index
        return np.where(counts, terms, 0) / (max(int(counts.sum()), 1) if self.normalize else 1)


@op("log_loss", "Predicted Labels", "Loss")
class LogLoss:
    """-y * log(p + epsilon) - (1 - y) * log(1 - p + epsilon), for each p and its label y.

    Keeps the LoD of Predicted.
    """

    epsilon: float = 1e-4

    def infer(self, predicted: VarType, labels: VarType) -> VarType:
        require_shape(predicted.shape, "a label for each probability", labels=labels)
        return predicted

    def forward(self, predicted: LoDTensor, labels: LoDTensor) -> LoDTensor:
        require_float(predicted=predicted)
        require_same_dtype(predicted=predicted, labels=labels)
        (yes, no), y = self._both_sides(predicted), labels.data
        return predicted.with_data(-y * np.log(yes) - (1 - y) * np.log(no))

    def grad(self, predicted: LoDTensor, labels: LoDTensor, d_loss: Array) -> tuple[Array, Array]:
        (yes, no), y = self._both_sides(predicted), labels.data
        return d_loss * ((1 - y) / no - y / yes), d_loss * (np.log(no) - np.log(yes))

    def _both_sides(self, predicted: LoDTensor) -> tuple[Array, Array]:
        return predicted.data + self.epsilon, 1 - predicted.data + self.epsilon


@op("bpr_loss", "X Label", "Y", differentiable="X")
class BprLoss:
    """Bayesian personalised ranking: [..., classes] -> [..., 1]. Keeps X's LoD.

    The mean, over the classes other than the label, of softplus(their score - the label's score).
    """

    def infer(self, x: VarType, label: VarType) -> VarType:
        if not x.rank or x.shape[-1] in (0, 1):
            raise ShapeError(
                "bpr_loss ranks the label against other classes, so it needs at least two.",
                fix="give a score for each class along the last axis.",
            )
        require_shape((*x.shape[:-1], 1), "a class for each row of scores", label=label)
        return x.but(shape=(*x.shape[:-1], 1))

    def forward(self, x: LoDTensor, label: LoDTensor) -> LoDTensor:
        require_float(x=x)
        indices_below(x.shape[-1], "classes", label=label)
        margins, is_label = self._margins(x, label)
        losses = np.where(is_label, 0, softplus(margins))
        return x.with_data(losses.sum(-1, keepdims=True) / (x.shape[-1] - 1))

    def grad(self, x: LoDTensor, label: LoDTensor, d_y: Array) -> Array:
        margins, is_label = self._margins(x, label)
        d_margins = np.where(is_label, 0, d_y * sigmoid(margins)) / (x.shape[-1] - 1)
        return np.where(is_label, -d_margins.sum(-1, keepdims=True), d_margins)

    def _margins(self, x: LoDTensor, label: LoDTensor) -> tuple[Array, Array]:
        margins = x.data - np.take_along_axis(x.data, label.data, -1)
        return margins, label.data == np.arange(x.shape[-1])


@op("label_smooth", "X PriorDist?")
class LabelSmooth:
    """(1 - epsilon) * X + epsilon * PriorDist, along the last axis. Keeps the LoD.

    PriorDist has one element per class, in any shape. Without it, the prior is uniform.
    """

    epsilon: float = 0.0

    def infer(self, x: VarType, prior_dist: VarType | None = None) -> VarType:
        if not 0 <= self.epsilon <= 1:
            raise RangeError(
                f"label_smooth cannot give the prior a share of {self.epsilon:g}.",
                fix="choose epsilon from 0 to 1.",
            )
        if prior_dist is not None and not fits([size_of(prior_dist.shape)], x.shape[-1:]):
            raise ShapeError(
                "the prior must have one element for each class along the labels' last axis.",
                fix="give it shape [1, classes].",
            )
        return x

    def forward(self, x: LoDTensor, prior_dist: LoDTensor | None = None) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, prior_dist=prior_dist)
        prior = 1 / max(x.shape[-1], 1) if prior_dist is None else prior_dist.data.ravel()
        return x.with_data((1 - self.epsilon) * x.data + self.epsilon * prior)

    def grad(self, prior_dist: LoDTensor | None, d_out: Array) -> tuple[Array, Array | None]:
        d_x = (1 - self.epsilon) * d_out
        if prior_dist is None:
            return d_x, None
        per_class = d_out.sum(tuple(range(d_out.ndim - 1)))
        return d_x, self.epsilon * per_class.reshape(prior_dist.shape)
