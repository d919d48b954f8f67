"""Ops that normalise by something other than their input's own mean and variance."""

import math

import numpy as np

from ..core.errors import ProgramError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_float, require_same_dtype, require_shape, size_of
from .windows import Layout, OnImages, picked


@op("lrn", "X", "Out MidOut")
class LocalResponseNorm(OnImages):
    """Out = X / MidOut ** beta, where MidOut = k + alpha * (a sum of squares). Keeps the LoD.

    The sum is over the `n` channels around each element's own, as far as there are any.
    No gradient passes through MidOut as a result.

    >>> image = dense(np.reshape([1.0, 2.0, 2.0], (1, 3, 1, 1)))
    >>> LocalResponseNorm(n=3, k=0.0, alpha=1.0).forward(image)[1].data.ravel().tolist()
    [5.0, 9.0, 8.0]
    """

    n: int = 5
    k: float = 2.0
    alpha: float = 1e-4
    beta: float = 0.75
    data_format: Layout = "AnyLayout"

    @property
    def channels_last(self) -> bool:
        return self.data_format == "NHWC"

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        self.split_shape(x=x)
        if self.n < 1 or self.n % 2 == 0:
            raise ProgramError(
                f"n cannot be {self.n}: that many channels have no middle.",
                fix="use an odd n of 1 or more.",
            )
        return x, VarType(x.dtype, x.shape)

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_float(x=x)
        mid = self.k + self.alpha * self._nearby_sum(np.square(x.data))
        return x.with_data(x.data * mid**-self.beta), dense(mid)

    def grad(self, x: LoDTensor, mid_out: LoDTensor, d_out: Array) -> Array:
        d_mid = d_out * x.data * -self.beta * mid_out.data ** (-self.beta - 1)
        return d_out * mid_out.data**-self.beta + 2 * x.data * self._nearby_sum(self.alpha * d_mid)

    def neighbours(self, channels: int) -> Array:
        """The channels around each one, or -1: [n, channels]."""
        around = np.arange(self.n)[:, None] - self.n // 2 + np.arange(channels)
        return np.where((around >= 0) & (around < channels), around, -1)

    def _nearby_sum(self, image: Array) -> Array:
        axis = 3 if self.channels_last else 1
        return picked(image, self.neighbours(image.shape[axis]), axis).sum(axis)


@op("spectral_norm", "Weight U V", differentiable="Weight")
class SpectralNorm:
    """Weight, divided by an estimate of its largest singular value: u @ W @ v. Keeps the LoD.

    W is Weight as a matrix with a row for each index of axis `dim`. Starting from U and V, each of
    `power_iters` rounds sets v to unit(u @ W) and then u to unit(W @ v), where unit(a) is
    a / (|a| + eps). U and V themselves never change. Gradient: it passes through those rounds too.

    >>> start = dense([1.0, 1.0])
    >>> SpectralNorm(power_iters=20).forward(dense([[4.0, 0], [0, 1]]), start, start).data.round(6)
    array([[1.  , 0.  ],
           [0.  , 0.25]])
    """

    dim: int = 0
    power_iters: int = 1
    eps: float = 1e-12

    def infer(self, weight: VarType, u: VarType, v: VarType) -> VarType:
        if self.power_iters < 0:
            raise ProgramError(f"power_iters cannot be {self.power_iters}.", fix="use 0 or more.")
        others = list(weight.shape)
        rows = others.pop(positive_axis(self.dim, weight.rank))
        require_shape((rows,), "one for each index of axis dim", u=u)
        require_shape((size_of(others),), "one for each index of the other axes", v=v)
        return weight

    def forward(self, weight: LoDTensor, u: LoDTensor, v: LoDTensor) -> LoDTensor:
        require_float(weight=weight)
        require_same_dtype(weight=weight, u=u, v=v)
        matrix = self._matrix(weight.data)
        *_, right, left = self._vectors(matrix, u, v)
        return weight.with_data(weight.data / (left @ matrix @ right))

    def grad(self, weight: LoDTensor, u: LoDTensor, v: LoDTensor, d_out: Array) -> Array:
        matrix = self._matrix(weight.data)
        vectors = self._vectors(matrix, u, v)
        right, left = vectors[-2:]
        sigma = left @ matrix @ right
        d_sigma = -(d_out * weight.data / sigma).sum() / sigma
        d_matrix = self._matrix(d_out) / sigma + d_sigma * np.outer(left, right)
        d_result, d_given = d_sigma * (matrix @ right), d_sigma * (left @ matrix)
        for step, given in reversed(list(enumerate(vectors[1:-1]))):
            factor, d_factor = (matrix, d_matrix) if step % 2 else (matrix.T, d_matrix.T)
            raw = factor @ given
            length = np.linalg.norm(raw)
            along = raw / length * (raw @ d_result) / (length + self.eps)
            d_raw = (d_result - along) / (length + self.eps)
            d_factor += np.outer(d_raw, given)
            d_result, d_given = d_given + d_raw @ factor, 0
        moved = np.moveaxis(weight.data, self.dim, 0)
        return np.moveaxis(d_matrix.reshape(moved.shape), 0, self.dim)

    def _matrix(self, weight: Array) -> Array:
        moved = np.moveaxis(weight, self.dim, 0)
        return moved.reshape(len(moved), math.prod(moved.shape[1:]))

    def _vectors(self, matrix: Array, u: LoDTensor, v: LoDTensor) -> list[Array]:
        """Every v and u, in turn. From the third on, each is made from the one before it."""
        vectors = [v.data, u.data]
        for factor in [matrix.T, matrix] * self.power_iters:
            raw = factor @ vectors[-1]
            vectors.append(raw / (np.linalg.norm(raw) + self.eps))
        return vectors


@op("data_norm", "X BatchSize BatchSum BatchSquareSum scale_w? bias?", "Y Means Scales")
class DataNorm:
    """Y = (X - Means) * Scales for each column, from running totals. Keeps the LoD.

    Means is BatchSum / BatchSize, and Scales is sqrt(BatchSize / BatchSquareSum).
    With `enable_scale_and_shift`, Y is then multiplied by scale_w, and bias is added.
    A positive `slot_dim` cuts each row into slots of that many columns. A slot whose first element
    is within 1e-7 of 0 is empty, and gives zeros.

    Gradient: those of X, scale_w and bias are derivatives. The three totals get this batch's own
    totals instead, for a parameter server to add up: the number of rows, their sum, and the sum of
    (X - Means) ** 2 + epsilon. With slots, they are means over the slots that are not empty, except
    that epsilon is still summed.

    >>> size, total, squares = dense([2.0]), dense([6.0]), dense([8.0])
    >>> DataNorm().forward(dense([[3.0], [7.0]]), size, total, squares, None, None)[0].data.tolist()
    [[0.0], [2.0]]
    """

    epsilon: float = 1e-4
    slot_dim: int = -1
    enable_scale_and_shift: bool = False

    def infer(
        self,
        x: VarType,
        batch_size: VarType,
        batch_sum: VarType,
        batch_square_sum: VarType,
        scale_w: VarType | None,
        bias: VarType | None,
    ) -> tuple[VarType, VarType, VarType]:
        require_shape((-1, -1), "rows and columns", x=x)
        if self.enable_scale_and_shift and not (scale_w and bias):
            raise ProgramError(
                "enable_scale_and_shift needs the inputs scale_w and bias.", fix="give both."
            )
        totals = {"batch_sum": batch_sum, "batch_square_sum": batch_square_sum}
        per_column = {"batch_size": batch_size, **totals, "scale_w": scale_w, "bias": bias}
        require_shape(x.shape[1:], "one per column", **per_column)
        return x, VarType(x.dtype, x.shape[1:]), VarType(x.dtype, x.shape[1:])

    def forward(
        self,
        x: LoDTensor,
        batch_size: LoDTensor,
        batch_sum: LoDTensor,
        batch_square_sum: LoDTensor,
        scale_w: LoDTensor | None,
        bias: LoDTensor | None,
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_float(x=x)
        totals = {"batch_sum": batch_sum, "batch_square_sum": batch_square_sum}
        require_same_dtype(x=x, batch_size=batch_size, **totals, scale_w=scale_w, bias=bias)
        means = batch_sum.data / batch_size.data
        scales = np.sqrt(batch_size.data / batch_square_sum.data)
        y = (x.data - means) * scales
        if self.enable_scale_and_shift and scale_w and bias:
            y = y * scale_w.data + bias.data
        return x.with_data(np.where(self._is_empty(x), 0, y)), dense(means), dense(scales)

    def grad(
        self,
        x: LoDTensor,
        scale_w: LoDTensor | None,
        means: LoDTensor,
        scales: LoDTensor,
        d_y: Array,
    ) -> tuple[Array | None, ...]:
        is_filled, centred = ~self._is_empty(x), x.data - means.data
        d_y, count = np.where(is_filled, d_y, 0), is_filled.sum(0)
        share = 1 / np.maximum(count, 1) if self.slot_dim > 0 else 1
        squares = np.square(centred).sum(0, where=is_filled) * share + count * self.epsilon
        totals = count * share, x.data.sum(0, where=is_filled) * share, squares
        if not (self.enable_scale_and_shift and scale_w):
            return d_y * scales.data, *totals, None, None
        d_scale = (d_y * centred * scales.data).sum(0)
        return d_y * scale_w.data * scales.data, *totals, d_scale, d_y.sum(0)

    def slot_starts(self, width: int) -> Array:
        """For each column, the first of its slot."""
        return np.arange(width) // self.slot_dim * self.slot_dim

    def _is_empty(self, x: LoDTensor) -> Array:
        if self.slot_dim < 1:
            return np.zeros(x.shape, bool)
        return abs(x.data[:, self.slot_starts(x.shape[1])]) < 1e-7
