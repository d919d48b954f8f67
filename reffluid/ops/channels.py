"""Ops that weigh, choose among or compare the channels of a tensor."""

import math
from typing import Literal

import numpy as np

from ..core.errors import RangeError, ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_float, require_same_dtype, require_shape, size_of
from .windows import Layout, OnImages, as_planes, channel_count, divided


def _summed_to(shape: Shape, values: Array) -> Array:
    """The gradient of an operand that was repeated along its axes of size 1."""
    return values.sum(tuple(axis for axis, size in enumerate(shape) if size == 1))


@op("prelu", "X Alpha")
class PRelu:
    """X where it is above 0, and Alpha * X elsewhere. Keeps the LoD. The gradient at 0 is Alpha.

    Alpha, of any shape, has one number for "all", one for each "channel" along axis 1, or one for
    each "element" of a row.

    >>> PRelu("channel").forward(dense([[-2.0, 3.0], [4.0, -8.0]]), dense([0.5, 2.0])).data.tolist()
    [[-1.0, 3.0], [4.0, -16.0]]
    """

    mode: Literal["all", "channel", "element"] = "all"

    def infer(self, x: VarType, alpha: VarType) -> VarType:
        count, flat = size_of(self.alpha_shape(x)), alpha.but(shape=(size_of(alpha.shape),))
        require_shape((count,), f"once flattened, for the mode {self.mode!r}", alpha=flat)
        return x

    def forward(self, x: LoDTensor, alpha: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, alpha=alpha)
        return x.with_data(x.data * self._slopes(x, alpha))

    def grad(self, x: LoDTensor, alpha: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        d_alpha = _summed_to(self.alpha_shape(x.type), np.where(x.data > 0, 0, d_out * x.data))
        return d_out * self._slopes(x, alpha), d_alpha.reshape(alpha.shape)

    def alpha_shape(self, x: VarType) -> Shape:
        """The shape in which Alpha lines up with X."""
        if self.mode == "channel":
            return (1, channel_count(x), *[1] * (x.rank - 2))
        return (1, *x.shape[1:]) if self.mode == "element" else (1,) * x.rank

    def _slopes(self, x: LoDTensor, alpha: LoDTensor) -> Array:
        return np.where(x.data > 0, 1, alpha.data.reshape(self.alpha_shape(x.type)))


@op("affine_channel", "X Scale Bias")
class AffineChannel:
    """X * Scale + Bias, with one of each for each channel. Keeps the LoD.

    The channels are axis 1 in NCHW, and otherwise the last axis.

    >>> x, scale, bias = dense([[[1.0, 2.0], [3.0, 4.0]]]), dense([10.0, 0.0]), dense([0.0, 5.0])
    >>> AffineChannel("NCHW").forward(x, scale, bias).data.tolist()
    [[[10.0, 20.0], [5.0, 5.0]]]
    """

    data_layout: Layout = "AnyLayout"

    def infer(self, x: VarType, scale: VarType, bias: VarType) -> VarType:
        channels = channel_count(x, self.data_layout != "NCHW")
        require_shape((channels,), "one per channel", scale=scale, bias=bias)
        return x

    def forward(self, x: LoDTensor, scale: LoDTensor, bias: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, scale=scale, bias=bias)
        shape = self.channel_shape(x.type)
        return x.with_data(x.data * scale.data.reshape(shape) + bias.data.reshape(shape))

    def grad(self, x: LoDTensor, scale: LoDTensor, d_out: Array) -> tuple[Array, Array, Array]:
        shape = self.channel_shape(x.type)
        d_scale, d_bias = (_summed_to(shape, d).ravel() for d in (d_out * x.data, d_out))
        return d_out * scale.data.reshape(shape), d_scale, d_bias

    def channel_shape(self, x: VarType) -> Shape:
        """The shape in which a number for each channel lines up with X."""
        axis = 1 if self.data_layout == "NCHW" else x.rank - 1
        return tuple(size if k == axis else 1 for k, size in enumerate(x.shape))


@op("maxout")
class Maxout:
    """The maximum of each run of `groups` channels, which lie along `axis`. Drops the LoD.

    Gradient: all of it goes to the first maximum of the run.

    >>> Maxout(2).forward(dense([[1.0, 5.0, 3.0, 2.0]])).data.tolist()
    [[5.0, 3.0]]
    """

    groups: int
    axis: int = 1

    def infer(self, x: VarType) -> VarType:
        axis, shape = positive_axis(self.axis, x.rank), list(x.shape)
        if axis == 0:
            raise ShapeError("maxout cannot take the batch for its axis.", fix="use axis 1 or -1.")
        shape[axis] = divided(shape[axis], self.groups, "channels", "groups")
        return VarType(x.dtype, tuple(shape))

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        return dense(np.moveaxis(self._runs(x).max(-1), -1, self.axis))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        is_winner = np.arange(self.groups) == self._runs(x).argmax(-1, keepdims=True)
        d_runs = np.where(is_winner, np.moveaxis(d_out, self.axis, -1)[..., None], 0)
        return np.moveaxis(d_runs.reshape(*d_runs.shape[:-2], x.shape[self.axis]), -1, self.axis)

    def _runs(self, x: LoDTensor) -> Array:
        last = np.moveaxis(x.data, self.axis, -1)
        return last.reshape(*last.shape[:-1], last.shape[-1] // self.groups, self.groups)


@op("fsp", "X Y")
class FlowOfSolutionProcedure(OnImages):
    """Out[n, i, j] is the mean over all pixels of X[n, i] * Y[n, j]. Keeps the LoD of X.

    >>> x, y = dense([[[[1.0, 2.0]]]]), dense([[[[2.0, 0.0]], [[2.0, 2.0]]]])
    >>> FlowOfSolutionProcedure().forward(x, y).data.tolist()
    [[[1.0, 3.0]]]
    """

    def infer(self, x: VarType, y: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(x=x)
        require_shape((batch, -1, *sizes), "the batch and the size of x", y=y)
        return x.but(shape=(batch, channels, y.shape[1]))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, y=y)
        return x.with_data(as_planes(x.data) @ as_planes(y.data).mT / math.prod(x.shape[2:]))

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        d_sums = d_out / math.prod(x.shape[2:])
        d_x, d_y = d_sums @ as_planes(y.data), d_sums.mT @ as_planes(x.data)
        return d_x.reshape(x.shape), d_y.reshape(y.shape)


@op("similarity_focus")
class SimilarityFocus(OnImages):
    """A mask of 0 and 1 that marks the best pairings in some matrices of X. Keeps the LoD.

    Each of `indexes` along `axis` selects a matrix of each sample. Its elements are visited largest
    first, and in reading order on a tie. One is marked unless its row or its column has a mark.
    The marks of all those matrices are joined, and repeated along `axis`. There is no gradient.

    >>> SimilarityFocus(1, (0,)).forward(dense([[[[9.0, 8.0], [7.0, 1.0]]]])).data.tolist()
    [[[[1.0, 0.0], [0.0, 1.0]]]]
    """

    axis: int
    indexes: tuple[int, ...]

    def infer(self, x: VarType) -> VarType:
        self.split_shape(x=x)
        if self.axis not in (1, 2, 3):
            raise ShapeError(f"axis cannot be {self.axis}.", fix="use axis 1, 2 or 3.")
        size = x.shape[self.axis]
        if min(self.indexes, default=-1) < 0 or 0 <= size <= max(self.indexes):
            raise RangeError(
                f"indexes cannot be {list(self.indexes)} along an axis of size {size}.",
                blame="x",
                fix="give one or more, each from 0 to below that size.",
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        out = np.zeros_like(x.data)
        samples, masks = np.moveaxis(x.data, self.axis, 1), np.moveaxis(out, self.axis, 1)
        for sample, mask in zip(samples, masks, strict=True):
            for index in self.indexes:
                mask[:, *_pairings(sample[index])] = 1
        return x.with_data(out)


def _pairings(matrix: Array) -> tuple[list[int], list[int]]:
    """The rows and the columns of the marks."""
    rows: list[int] = []
    columns: list[int] = []
    for position in np.argsort(-matrix, axis=None, kind="stable").tolist():
        row, column = divmod(position, matrix.shape[1])
        if row not in rows and column not in columns:
            rows.append(row)
            columns.append(column)
    return rows, columns
