"""Losses that measure how far a prediction is from its target."""

import math
from typing import Literal

import numpy as np

from ..core.errors import RangeError, ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .checks import (
    common_shape,
    fits,
    indices_below,
    require_float,
    require_same_dtype,
    require_shape,
    size_of,
)


def huber(gap: Array, delta: float) -> tuple[Array, Array]:
    """gap**2 / 2 within `delta` of 0, and straight lines beyond; and the slope of that."""
    slope = np.clip(gap, -delta, delta)
    return slope * (gap - slope / 2), slope


@op("huber_loss", "X Y")
class HuberLoss:
    """For each element, with r = |x - y|: r**2 / 2 up to `delta`, then delta * (r - delta / 2).

    Keeps X's LoD.

    >>> HuberLoss(delta=1.0).forward(dense([0.5, 3.0]), dense([0.0, 0.0])).data.tolist()
    [0.125, 2.5]
    """

    delta: float

    def infer(self, x: VarType, y: VarType) -> VarType:
        if not self.delta >= 0:
            raise RangeError(f"delta is {self.delta:g}.", fix="give a distance of at least 0.")
        require_shape(x.shape, "a target for each prediction", y=y)
        return x.but(shape=common_shape([x.shape, y.shape]))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, y=y)
        return x.with_data(huber(x.data - y.data, self.delta)[0])

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        d_x = d_out * huber(x.data - y.data, self.delta)[1]
        return d_x, -d_x


@op("smooth_l1_loss", "X Y InsideWeight? OutsideWeight?")
class SmoothL1Loss:
    """The sum over each row of OutsideWeight * f(InsideWeight * (X - Y)): [rows, ...] -> [rows, 1].

    f(r) is (sigma * r)**2 / 2 up to |r| = 1 / sigma**2, and then |r| - 1 / (2 * sigma**2). A weight
    has the shape of X, and is 1 if it is absent. The result has no LoD.

    >>> SmoothL1Loss().forward(dense([[1.0, 3.0]]), dense([[0.5, 0.0]])).data.tolist()
    [[2.625]]
    """

    sigma: float = 1.0

    def infer(
        self,
        x: VarType,
        y: VarType,
        inside_weight: VarType | None = None,
        outside_weight: VarType | None = None,
    ) -> VarType:
        if not 0 < abs(self.sigma) < math.inf:
            raise RangeError(f"sigma is {self.sigma:g}.", fix="give a positive number.")
        weights = {"inside_weight": inside_weight, "outside_weight": outside_weight}
        require_shape(x.shape, "that of x", y=y, **weights)
        return VarType(x.dtype, (x.shape[0], 1))

    def forward(
        self,
        x: LoDTensor,
        y: LoDTensor,
        inside_weight: LoDTensor | None = None,
        outside_weight: LoDTensor | None = None,
    ) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, y=y, inside_weight=inside_weight, outside_weight=outside_weight)
        losses, _ = self._curve((x.data - y.data) * _or_one(inside_weight))
        return dense((losses * _or_one(outside_weight)).sum(tuple(range(1, losses.ndim)))[:, None])

    def grad(
        self,
        x: LoDTensor,
        y: LoDTensor,
        inside_weight: LoDTensor | None,
        outside_weight: LoDTensor | None,
        d_out: Array,
    ) -> tuple[Array, Array, Array, Array]:
        gap, inside = x.data - y.data, _or_one(inside_weight)
        losses, slopes = self._curve(gap * inside)
        d_terms = d_out.reshape(len(gap), *[1] * (gap.ndim - 1))
        d_weighted = d_terms * _or_one(outside_weight) * slopes
        return d_weighted * inside, -d_weighted * inside, d_weighted * gap, d_terms * losses

    def _curve(self, gap: Array) -> tuple[Array, Array]:
        losses, slopes = huber(gap, self.sigma**-2)
        return losses * self.sigma**2, slopes * self.sigma**2


def _or_one(weight: LoDTensor | None) -> Array | float:
    return 1.0 if weight is None else weight.data


@op("kldiv_loss", "X Target", "Loss")
class KlDivLoss:
    """target * (log(target) - x) for each element, where X holds logarithms of probabilities.

    A target of 0 or less gives 0, and no gradient. Unless `reduction` is "none", the result is one
    number: the "sum", the "mean", or for "batchmean" the sum over the number of rows. No LoD.

    >>> KlDivLoss("batchmean").forward(dense([[-2.0], [-4.0]]), dense([[1.0], [1.0]])).data
    array([3.])
    """

    reduction: Literal["mean", "sum", "batchmean", "none"] = "mean"

    def infer(self, x: VarType, target: VarType) -> VarType:
        require_shape(x.shape, "a probability for each logarithm", target=target)
        shape = common_shape([x.shape, target.shape])
        return VarType(x.dtype, shape if self.reduction == "none" else (1,))

    def forward(self, x: LoDTensor, target: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, target=target)
        terms = np.where(target.data <= 0, 0, target.data * (np.log(target.data) - x.data))
        return dense(terms if self.reduction == "none" else [terms.sum() / self._count(x)])

    def grad(self, x: LoDTensor, target: LoDTensor, d_loss: Array) -> tuple[Array, Array]:
        d_terms, is_void = d_loss / self._count(x), target.data <= 0
        d_target = d_terms * (np.log(target.data) - x.data + 1)
        return np.where(is_void, 0, -d_terms * target.data), np.where(is_void, 0, d_target)

    def _count(self, x: LoDTensor) -> int:
        return {"mean": x.data.size, "batchmean": len(x.data)}.get(self.reduction, 1)


@op("center_loss", "X Label Centers CenterUpdateRate", "Loss CentersOut", differentiable="X")
class CenterLoss:
    """Half the squared distance of each row of X from its class's row of Centers. Keeps the LoD.

    With `need_update`, each centre then moves by CenterUpdateRate times the sum of its rows'
    offsets from it, over one more than their number. That happens in a test program too, and is
    all the training that the centres get: they have no gradient.
    """

    cluster_num: int
    need_update: bool

    def infer(
        self, x: VarType, label: VarType, centers: VarType, center_update_rate: VarType
    ) -> tuple[VarType, VarType]:
        require_shape((-1, -1), "a row of features for each example", x=x)
        require_shape((self.cluster_num, x.shape[1]), "a centre for each class", centers=centers)
        require_shape((1,), "one number", center_update_rate=center_update_rate)
        if not fits([size_of(label.shape)], x.shape[:1]):
            raise ShapeError("each row needs one label.", fix="give the labels shape [rows, 1].")
        return x.but(shape=(x.shape[0], 1)), centers

    def forward(
        self, x: LoDTensor, label: LoDTensor, centers: LoDTensor, center_update_rate: LoDTensor
    ) -> tuple[LoDTensor, LoDTensor | None]:
        require_float(x=x)
        require_same_dtype(x=x, centers=centers)
        classes = indices_below(self.cluster_num, "classes", label=label)
        offsets = x.data - centers.data[classes]
        loss = x.with_data((offsets * offsets).sum(1, keepdims=True) / 2)
        if not self.need_update:
            return loss, None
        sums, counts = np.zeros_like(centers.data), np.bincount(classes, None, self.cluster_num)
        np.add.at(sums, classes, offsets)
        steps = center_update_rate.data * sums / (1 + counts[:, None])
        return loss, dense(centers.data + steps, centers.dtype)

    def grad(self, x: LoDTensor, label: LoDTensor, centers: LoDTensor, d_loss: Array) -> Array:
        return d_loss * (x.data - centers.data[label.data.ravel()])
