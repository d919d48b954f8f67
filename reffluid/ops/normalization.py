"""Ops that standardise along some axes, and then scale and shift."""

import math
from typing import Literal

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_float, require_same_dtype, require_shape, size_of


def _moments(x: Array, axes: Shape) -> tuple[Array, Array]:
    """The mean, and the variance that divides by the number of elements."""
    count = math.prod(x.shape[axis] for axis in axes)
    mean = (x.sum(axes, np.float64, keepdims=True) / count).astype(x.dtype)
    variance = np.square(x - mean).sum(axes, np.float64, keepdims=True) / count
    return mean, variance.astype(x.dtype)


def _through_moments(standard: Array, d_standard: Array, axes: Shape) -> Array:
    """A standardised value's gradient, less what moving the mean and the variance takes back."""
    count = math.prod(standard.shape[axis] for axis in axes)
    by_mean = d_standard.sum(axes, keepdims=True) / count
    by_variance = (d_standard * standard).sum(axes, keepdims=True) / count
    return d_standard - by_mean - standard * by_variance


@op(
    "batch_norm",
    "X Scale Bias Mean Variance",
    "Y MeanOut VarianceOut SavedMean SavedVariance",
    differentiable="X Scale Bias",
    overrides={"MomentumTensor": "momentum"},
)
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
    data_layout: Literal["NCHW", "NHWC", "AnyLayout"] = "NCHW"

    def infer(
        self, x: VarType, scale: VarType, bias: VarType, mean: VarType, variance: VarType
    ) -> tuple[VarType, ...]:
        if x.rank < 2:
            raise ShapeError(
                "batch_norm needs a batch axis and a channel axis.",
                blame="x",
                fix="reshape it to [-1, 1] for a single channel.",
            )
        per_channel = {"scale": scale, "bias": bias, "mean": mean, "variance": variance}
        require_shape((x.shape[self._channel_axis(x.rank)],), "one per channel", **per_channel)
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
        self, x: LoDTensor, scale: LoDTensor, mean: LoDTensor, variance: LoDTensor, d_y: Array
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
