"""Ops that standardise along some axes, and then scale and shift."""

import math
from typing import Any, Literal

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .activation import Activation
from .checks import require_float, require_same_dtype, require_shape, size_of
from .rectifiers import Elu, LeakyRelu
from .windows import Layout, OnImages, as_planes, channel_count


def _mean(x: Array, axes: Shape) -> Array:
    count = math.prod(x.shape[axis] for axis in axes)
    return (x.sum(axes, np.float64, keepdims=True) / count).astype(x.dtype)


def _moments(x: Array, axes: Shape) -> tuple[Array, Array]:
    """The mean, and the variance that divides by the number of elements."""
    mean = _mean(x, axes)
    return mean, _mean(np.square(x - mean), axes)


def _through_moments(standard: Array, d_standard: Array, axes: Shape) -> Array:
    """A standardised value's gradient, less what moving the mean and the variance takes back."""
    count = math.prod(standard.shape[axis] for axis in axes)
    by_mean = d_standard.sum(axes, keepdims=True) / count
    by_variance = (d_standard * standard).sum(axes, keepdims=True) / count
    return d_standard - by_mean - standard * by_variance


_BATCH_NORM_SLOTS: dict[str, Any] = {
    "inputs": "X Scale Bias Mean Variance",
    "outputs": "Y MeanOut VarianceOut SavedMean SavedVariance",
    "differentiable": "X Scale Bias",
    "overrides": {"MomentumTensor": "momentum"},
}


@op("batch_norm", **_BATCH_NORM_SLOTS)
class BatchNorm:
    """Y = (X - mean) / sqrt(variance + epsilon) * Scale + Bias, per channel. Keeps the LoD.

    The channels are axis 1, or the last axis in NHWC. In training, mean and variance are the
    batch's own, over all other axes. MeanOut is then momentum * Mean + (1 - momentum) * mean, and
    likewise VarianceOut; SavedMean is the mean, and SavedVariance 1 / sqrt(variance + epsilon).
    A training batch with one value per channel, or none, passes unchanged and updates nothing.
    With `is_test` or `use_global_stats`, Mean and Variance are used, as constants.

    >>> one, zero = dense([1.0]), dense([0.0])
    >>> results = BatchNorm(0.5, epsilon=0.0).forward(dense([[1.0], [5.0]]), one, zero, zero, one)
    >>> [result.data.tolist() for result in results[:3]]
    [[[-1.0], [1.0]], [1.5], [2.5]]
    """

    momentum: float = 0.9
    epsilon: float = 1e-5
    is_test: bool = False
    use_global_stats: bool = False
    trainable_statistics: bool = False
    data_layout: Layout = "NCHW"

    def infer(
        self, x: VarType, scale: VarType, bias: VarType, mean: VarType, variance: VarType
    ) -> tuple[VarType, ...]:
        per_channel = {"scale": scale, "bias": bias, "mean": mean, "variance": variance}
        require_shape(
            (channel_count(x, self.data_layout == "NHWC"),), "one per channel", **per_channel
        )
        return x, mean, variance, mean, variance

    def forward(
        self, x: LoDTensor, scale: LoDTensor, bias: LoDTensor, mean: LoDTensor, variance: LoDTensor
    ) -> tuple[LoDTensor | None, ...]:
        require_float(x=x)
        require_same_dtype(x=x, scale=scale, bias=bias, mean=mean, variance=variance)
        if self._passes_unchanged(x):
            return x, None, None, None, None
        centre, spread = self._statistics(x, mean, variance)
        factor = 1 / np.sqrt(spread + self.epsilon)
        y = (x.data - centre) * (factor * self._spread_over(x, scale)) + self._spread_over(x, bias)
        if not self._uses_batch:
            return x.with_data(y), None, None, None, None
        return (
            x.with_data(y),
            dense(self.momentum * mean.data + (1 - self.momentum) * centre.ravel()),
            dense(self.momentum * variance.data + (1 - self.momentum) * spread.ravel()),
            dense(centre.ravel()),
            dense(factor.ravel()),
        )

    def grad(
        self,
        x: LoDTensor,
        scale: LoDTensor,
        bias: LoDTensor,
        mean: LoDTensor,
        variance: LoDTensor,
        d_y: Array,
    ) -> tuple[Array, Array | None, Array | None]:
        if self._passes_unchanged(x):
            return d_y, None, None
        centre, spread = self._statistics(x, mean, variance)
        factor, axes = 1 / np.sqrt(spread + self.epsilon), self._other_axes(x)
        standard = (x.data - centre) * factor
        d_centred = _through_moments(standard, d_y, axes) if self._uses_batch else d_y
        d_x = d_centred * (factor * self._spread_over(x, scale))
        return d_x, (d_y * standard).sum(axes), d_y.sum(axes)

    @property
    def _uses_batch(self) -> bool:
        return not self.use_global_stats and (self.trainable_statistics or not self.is_test)

    def _passes_unchanged(self, x: LoDTensor) -> bool:
        return self._uses_batch and math.prod(x.shape[axis] for axis in self._other_axes(x)) <= 1

    def _statistics(
        self, x: LoDTensor, mean: LoDTensor, variance: LoDTensor
    ) -> tuple[Array, Array]:
        if self._uses_batch:
            return _moments(x.data, self._other_axes(x))
        return self._spread_over(x, mean), self._spread_over(x, variance)

    def _channel_axis(self, rank: int) -> int:
        return rank - 1 if self.data_layout == "NHWC" else 1

    def _other_axes(self, x: LoDTensor) -> Shape:
        return tuple(axis for axis in range(x.data.ndim) if axis != self._channel_axis(x.data.ndim))

    def _spread_over(self, x: LoDTensor, per_channel: LoDTensor) -> Array:
        return np.expand_dims(per_channel.data, self._other_axes(x))


@op("inplace_abn", **_BATCH_NORM_SLOTS)
class ActivatedBatchNorm(BatchNorm):
    """`batch_norm`, and then `activation` with the parameter `alpha`. Its layer writes Y over X."""

    activation: Literal["", "identity", "leaky_relu", "elu"] = ""
    alpha: float = 0.1

    def forward(
        self, x: LoDTensor, scale: LoDTensor, bias: LoDTensor, mean: LoDTensor, variance: LoDTensor
    ) -> tuple[LoDTensor | None, ...]:
        y, *statistics = super().forward(x, scale, bias, mean, variance)
        return self._rectifier.forward(y) if y and self._rectifier else y, *statistics

    def grad(
        self,
        x: LoDTensor,
        scale: LoDTensor,
        bias: LoDTensor,
        mean: LoDTensor,
        variance: LoDTensor,
        d_y: Array,
    ) -> tuple[Array, Array | None, Array | None]:
        if self._rectifier and (y := super().forward(x, scale, bias, mean, variance)[0]):
            d_y = self._rectifier.grad(y, self._rectifier.forward(y), d_y)
        return super().grad(x, scale, bias, mean, variance, d_y)

    @property
    def _rectifier(self) -> Activation | None:
        return {"leaky_relu": LeakyRelu(self.alpha), "elu": Elu(self.alpha)}.get(self.activation)


@op("layer_norm", "X Scale? Bias?", "Y Mean Variance")
class LayerNorm:
    """Y = (X - Mean) / sqrt(Variance + epsilon) * Scale + Bias, per row. Keeps the LoD.

    A row is the axes from `begin_norm_axis` on, flattened. Mean and Variance have one element per
    row, and no gradient passes through them as results.

    >>> LayerNorm(epsilon=0.0).forward(dense([[1.0, 5.0], [2.0, 0.0]]), None, None)[0].data.tolist()
    [[-1.0, 1.0], [1.0, -1.0]]
    """

    begin_norm_axis: int = 1
    epsilon: float = 1e-5

    def infer(
        self, x: VarType, scale: VarType | None, bias: VarType | None
    ) -> tuple[VarType, VarType, VarType]:
        if not 0 < self.begin_norm_axis < x.rank:
            raise ShapeError(
                f"layer_norm cannot begin at axis {self.begin_norm_axis} of shape {list(x.shape)}.",
                blame="x",
                fix=f"choose begin_norm_axis from 1 to the last axis, {x.rank - 1}.",
            )
        rows, width = self._matrix_shape(x.shape)
        require_shape((width,), "one per element of a row", scale=scale, bias=bias)
        return x, VarType(x.dtype, (rows,)), VarType(x.dtype, (rows,))

    def forward(
        self, x: LoDTensor, scale: LoDTensor | None, bias: LoDTensor | None
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_float(x=x)
        require_same_dtype(x=x, scale=scale, bias=bias)
        rows = x.data.reshape(self._matrix_shape(x.shape))
        mean, variance = _moments(rows, (1,))
        y = (rows - mean) / np.sqrt(variance + self.epsilon)
        y = y * (scale.data if scale else 1) + (bias.data if bias else 0)
        return x.with_data(y.reshape(x.shape)), dense(mean.ravel()), dense(variance.ravel())

    def grad(
        self,
        x: LoDTensor,
        scale: LoDTensor | None,
        mean: LoDTensor,
        variance: LoDTensor,
        d_y: Array,
    ) -> tuple[Array, Array, Array]:
        d_rows = d_y.reshape(self._matrix_shape(x.shape))
        factor = 1 / np.sqrt(variance.data[:, None] + self.epsilon)
        standard = (x.data.reshape(d_rows.shape) - mean.data[:, None]) * factor
        d_x = _through_moments(standard, d_rows * (scale.data if scale else 1), (1,)) * factor
        return d_x.reshape(x.shape), (d_rows * standard).sum(0), d_rows.sum(0)

    def _matrix_shape(self, shape: Shape) -> tuple[int, int]:
        return size_of(shape[: self.begin_norm_axis]), size_of(shape[self.begin_norm_axis :])


@op("group_norm", "X Scale? Bias?", "Y Mean Variance")
class GroupNorm(OnImages):
    """Standardise each group of channels of each sample; then scale and shift each channel.

    A group is a run of ceil(channels / groups) channels, so the last may be shorter. The channels
    are axis 1, or the last axis in NHWC. Y keeps the LoD. Mean and Variance are [batch, groups],
    and no gradient passes through them as results.

    >>> GroupNorm(2, 0.0).forward(dense([[1.0, 5.0, 2.0, 0.0]]), None, None)[0].data.tolist()
    [[-1.0, 1.0, 1.0, -1.0]]
    """

    groups: int
    epsilon: float = 1e-5
    data_layout: Layout = "NCHW"

    @property
    def channels_last(self) -> bool:
        return self.data_layout == "NHWC"

    def infer(
        self, x: VarType, scale: VarType | None, bias: VarType | None
    ) -> tuple[VarType, VarType, VarType]:
        channels = channel_count(x, self.channels_last)
        if self.groups < 1 or 0 <= channels < self.groups:
            raise ShapeError(
                f"{channels} channels cannot make {self.groups} groups.",
                blame="x",
                fix="choose groups to divide the channels.",
            )
        require_shape((channels,), "one per channel", scale=scale, bias=bias)
        moment = VarType(x.dtype, (x.shape[0], self.groups))
        return x, moment, moment

    def forward(
        self, x: LoDTensor, scale: LoDTensor | None, bias: LoDTensor | None
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_float(x=x)
        require_same_dtype(x=x, scale=scale, bias=bias)
        planes = self._planes(x.data)
        y = self._standard(planes)[0] * _column(scale, 1) + _column(bias, 0)
        moments = zip(*(_moments(group, (1, 2)) for group in self._groups(planes)), strict=True)
        mean, variance = (dense(np.hstack(each)[..., 0]) for each in moments)
        return x.with_data(self._like(x, y)), mean, variance

    def grad(self, x: LoDTensor, scale: LoDTensor | None, d_y: Array) -> tuple[Array, Array, Array]:
        (standard, factor), d_y = self._standard(self._planes(x.data)), self._planes(d_y)
        d_x = factor * self._less_moments(standard, d_y * _column(scale, 1))
        return self._like(x, d_x), (d_y * standard).sum((0, 2)), d_y.sum((0, 2))

    def grad_grad(
        self,
        x: LoDTensor,
        scale: LoDTensor | None,
        d_y: Array,
        dd_x: Array,
        dd_scale: Array | None,
        dd_bias: Array | None,
    ) -> tuple[Array, Array, None, Array]:
        standard, factor = self._standard(self._planes(x.data))
        d_y, dd_x, mean = self._planes(d_y), self._planes(dd_x), self._mean
        by_scale, by_bias = (0 if dd is None else dd[:, None] for dd in (dd_scale, dd_bias))
        d_standard = d_y * _column(scale, 1)
        dd_standard = factor * self._less_moments(standard, dd_x)
        # `grad` depends on X through the standardised values, and through the factor.
        crossed = dd_x * mean(d_standard * standard) + d_standard * mean(dd_x * standard)
        by_standard = self._less_moments(standard, by_scale * d_y - factor * crossed)
        by_x = factor * (by_standard - standard * mean(dd_standard * d_standard))
        by_d_y = dd_standard * _column(scale, 1) + by_scale * standard + by_bias
        return self._like(x, by_x), (dd_standard * d_y).sum((0, 2)), None, self._like(x, by_d_y)

    def _planes(self, image: Array) -> Array:
        return as_planes(self.channels_first(image))

    def _groups(self, planes: Array) -> list[Array]:
        run = math.ceil(planes.shape[1] / self.groups)
        return [planes[:, k * run : (k + 1) * run] for k in range(self.groups)]

    def _mean(self, planes: Array) -> Array:
        """For each plane, the mean of its group: [batch, channels, 1]."""
        means = [_mean(group, (1, 2)).repeat(group.shape[1], 1) for group in self._groups(planes)]
        return np.hstack(means)

    def _standard(self, planes: Array) -> tuple[Array, Array]:
        """The standardised values, and each plane's 1 / sqrt(variance + epsilon)."""
        centred = planes - self._mean(planes)
        factor = 1 / np.sqrt(self._mean(np.square(centred)) + self.epsilon)
        return centred * factor, factor

    def _less_moments(self, standard: Array, d_standard: Array) -> Array:
        groups = zip(self._groups(standard), self._groups(d_standard), strict=True)
        return np.hstack([_through_moments(*pair, (1, 2)) for pair in groups])

    def _like(self, x: LoDTensor, planes: Array) -> Array:
        return self.in_data_format(planes.reshape(self.channels_first(x.data).shape))


def _column(per_channel: LoDTensor | None, otherwise: float) -> Array | float:
    return per_channel.data[:, None] if per_channel else otherwise


@op("instance_norm", "X Scale Bias", "Y SavedMean SavedVariance")
class InstanceNorm:
    """`group_norm` with a group for each channel, which is axis 1. Keeps the LoD.

    SavedMean has each plane's mean, and SavedVariance its 1 / sqrt(variance + epsilon).
    """

    epsilon: float = 1e-5

    def infer(self, x: VarType, scale: VarType, bias: VarType) -> tuple[VarType, VarType, VarType]:
        require_shape((channel_count(x),), "one per channel", scale=scale, bias=bias)
        per_plane = VarType(x.dtype, (size_of(x.shape[:2]),))
        return x, per_plane, per_plane

    def forward(
        self, x: LoDTensor, scale: LoDTensor, bias: LoDTensor
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        y, mean, variance = GroupNorm(x.shape[1], self.epsilon).forward(x, scale, bias)
        return y, dense(mean.data.ravel()), dense(1 / np.sqrt(variance.data.ravel() + self.epsilon))

    def grad(self, x: LoDTensor, scale: LoDTensor, d_y: Array) -> tuple[Array, Array, Array]:
        return GroupNorm(x.shape[1], self.epsilon).grad(x, scale, d_y)

    def grad_grad(
        self,
        x: LoDTensor,
        scale: LoDTensor,
        d_y: Array,
        dd_x: Array,
        dd_scale: Array,
        dd_bias: Array,
    ) -> tuple[Array, Array, None, Array]:
        in_groups = GroupNorm(x.shape[1], self.epsilon)
        return in_groups.grad_grad(x, scale, d_y, dd_x, dd_scale, dd_bias)
