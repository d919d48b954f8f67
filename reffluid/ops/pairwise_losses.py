"""Losses on pairs of scores, for learning which of two items comes first."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .activation import sigmoid, softplus
from .checks import common_shape, require_float, require_same_dtype, require_shape


def logistic_loss(logits: Array, labels: Array) -> Array:
    """softplus(logits) - logits * labels, in an order in which large terms never cancel."""
    return np.maximum(logits, 0) - logits * labels + softplus(-abs(logits))


def _one_for_each_pair(label: VarType, **scores: VarType) -> VarType:
    require_shape(label.shape, "a score for each label", **scores)
    return VarType(label.dtype, common_shape(x.shape for x in (label, *scores.values())))


@op("rank_loss", "Label Left Right")
class RankLoss:
    """RankNet's loss: softplus(left - right) - label * (left - right). It has no LoD.

    The label is the probability that the left item comes first.

    >>> RankLoss().forward(dense([1.0, 0.0]), dense([90.0, 90.0]), dense([0.0, 0.0])).data.round()
    array([ 0., 90.])
    """

    def infer(self, label: VarType, left: VarType, right: VarType) -> VarType:
        return _one_for_each_pair(label, left=left, right=right)

    def forward(self, label: LoDTensor, left: LoDTensor, right: LoDTensor) -> LoDTensor:
        require_float(left=left)
        require_same_dtype(label=label, left=left, right=right)
        return dense(logistic_loss(left.data - right.data, label.data))

    def grad(
        self, label: LoDTensor, left: LoDTensor, right: LoDTensor, d_out: Array
    ) -> tuple[Array, Array, Array]:
        lead = left.data - right.data
        d_lead = d_out * (sigmoid(lead) - label.data)
        return -d_out * lead, d_lead, -d_lead


@op("margin_rank_loss", "Label X1 X2")
class MarginRankLoss:
    """max(margin - label * (x1 - x2), 0). It has no LoD, and the gradient at the kink is 0.

    The label is 1 if the first item should score higher, and -1 if the second should.

    >>> MarginRankLoss(0.5).forward(dense([1.0, -1.0]), dense([0.0, 0.0]), dense([1.0, 1.0])).data
    array([1.5, 0. ])
    """

    margin: float = 0.0

    def infer(self, label: VarType, x1: VarType, x2: VarType) -> VarType:
        return _one_for_each_pair(label, x1=x1, x2=x2)

    def forward(self, label: LoDTensor, x1: LoDTensor, x2: LoDTensor) -> LoDTensor:
        require_float(x1=x1)
        require_same_dtype(label=label, x1=x1, x2=x2)
        return dense(np.maximum(self.margin - label.data * (x1.data - x2.data), 0))

    def grad(
        self, label: LoDTensor, x1: LoDTensor, x2: LoDTensor, out: LoDTensor, d_out: Array
    ) -> tuple[Array, Array, Array]:
        d_shortfall = d_out * (out.data > 0)
        d_x2 = d_shortfall * label.data
        return -d_shortfall * (x1.data - x2.data), -d_x2, d_x2
