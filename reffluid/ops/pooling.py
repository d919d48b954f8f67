"""Ops that reduce each window of an image to one number, or to one row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from ..core import lod as lods
from ..core.errors import ProgramError, RangeError, UnsupportedError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .checks import require_float, require_shape, size_of
from .windows import Axis, Sliding, fold, unfold


@op("pool2d")
class Pool2d(Sliding):
    """The maximum or the mean of each window of size `ksize`, channel by channel. Keeps the LoD.

    `Sliding` places the windows; `ceil_mode` adds a last one that sticks out, and `global_pooling`
    makes the whole image the only one. Padding never wins a maximum. A mean is over the window's
    real elements if `exclusive`, and else over its full size. So a window of padding alone gives
    the lowest float32, or an exclusive mean of NaN; it has no gradient.
    Gradient: a maximum gives all of it to the first maximal element of its window.

    >>> image = dense([[[[1.0, 2.0, 6.0]]]])
    >>> Pool2d(ksize=(1, 2), paddings=(0, 1), pooling_type="avg").forward(image).data.tolist()
    [[[[1.0, 1.5, 4.0, 6.0]]]]
    """

    ksize: tuple[int, ...] = ()
    pooling_type: Literal["max", "avg"] = "max"
    global_pooling: bool = False
    ceil_mode: bool = False
    exclusive: bool = True
    adaptive: bool = False

    def infer(self, x: VarType) -> VarType:
        if self.adaptive:
            raise UnsupportedError(
                "adaptive pooling is not supported.",
                fix="give the window and the stride, or use global_pooling.",
            )
        batch, channels, sizes = self.split_shape(x=x)
        counts = [1] * len(sizes) if self.global_pooling else [a.count for a in self._axes(x)]
        return x.but(shape=self.joined_shape(batch, channels, counts))

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        axes = self._axes(x.type)
        if self.pooling_type == "avg":
            out = self._windows(x, 0).sum(0) / self._divisors(axes, x.dtype)
        else:
            out = self._windows(x, -np.inf).max(0)
            out[..., _real_counts(axes) == 0] = np.finfo(np.float32).min
        return x.with_data(self.in_data_format(out))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        axes, d_out = self._axes(x.type), self.channels_first(d_out)
        kernels = [axis.kernel for axis in axes]
        if self.pooling_type == "avg":
            share = d_out / self._divisors(axes, x.dtype)
            d_windows = np.broadcast_to(share, (math.prod(kernels), *share.shape))
        else:
            windows = self._windows(x, -np.inf)
            d_windows = np.zeros_like(windows)
            np.put_along_axis(d_windows, windows.argmax(0, keepdims=True), d_out, 0)
        d_windows = np.moveaxis(d_windows, 0, -1).reshape(*d_out.shape, *kernels)
        return self.in_data_format(fold(d_windows, axes))

    def _axes(self, x: VarType) -> list[Axis]:
        sizes = self.split_shape(x=x)[2]
        if self.global_pooling:
            return [Axis(size, size, 1, 1, 0, 0) for size in sizes]
        return [replace(axis, round_up=self.ceil_mode) for axis in self.axes(sizes, self.ksize)]

    def _windows(self, x: LoDTensor, padding: float) -> Array:
        """[elements of a window, batch, channels, *counts]."""
        windows = unfold(self.channels_first(x.data), self._axes(x.type), padding)
        places, kernels = windows.shape[: x.data.ndim], windows.shape[x.data.ndim :]
        kernel_axes = range(-len(kernels), 0)
        by_element = np.moveaxis(windows, kernel_axes, range(len(kernels)))
        return by_element.reshape(math.prod(kernels), *places)

    def _divisors(self, axes: list[Axis], dtype: np.dtype) -> Array:
        full = math.prod(axis.kernel for axis in axes)
        return np.asarray(_real_counts(axes) if self.exclusive else full, dtype)


def _real_counts(axes: list[Axis]) -> Array:
    """For each window, how many of its elements are not padding."""
    windows = unfold(np.ones((1, 1, *(axis.size for axis in axes)), int), axes)
    return windows.sum(tuple(range(-len(axes), 0)))[0, 0]


@op("pool3d")
class Pool3d(Pool2d):
    """`pool2d` over depth, height and width."""

    dimensions = 3


@op("im2sequence", "X Y?", differentiable="X")
class ImageToSequence:
    """Make each image a sequence of its windows, in reading order, each flattened to a row.

    X is [batch, channels, height, width], and a row is [channels, *kernels]. `paddings` is top,
    left, bottom, right. Y, [batch, 2], gives each image's true height and width, from before it
    was shrunk by `out_stride`; only the windows that an image of ceil(Y / out_stride) has are kept.

    >>> ImageToSequence(kernels=(2, 1)).forward(dense([[[[1, 2], [3, 4]]]]), None).data.tolist()
    [[1, 3], [2, 4]]
    """

    kernels: tuple[int, ...]
    strides: tuple[int, ...] = (1, 1)
    paddings: tuple[int, ...] = (0, 0, 0, 0)
    out_stride: tuple[int, ...] = (1, 1)

    def infer(self, x: VarType, y: VarType | None) -> VarType:
        if len(self.paddings) != 4 or len(self.out_stride) != 2 or min(self.out_stride) < 1:
            raise ProgramError(
                f"im2sequence cannot take padding {list(self.paddings)} "
                f"with out_stride {list(self.out_stride)}.",
                fix="give one, two or four paddings, and one or two strides of 1 or more.",
            )
        require_shape((-1,) * 4, "batch, channels, height, width", x=x)
        require_shape((x.shape[0], 2), "a height and a width per image", y=y)
        rows = size_of([x.shape[0], *(axis.count for axis in self._axes(x))])
        return VarType(x.dtype, (-1 if y else rows, size_of([x.shape[1], *self.kernels])), 1)

    def forward(self, x: LoDTensor, y: LoDTensor | None) -> LoDTensor:
        kept = self._kept(x, y)
        rows = np.moveaxis(unfold(x.data, self._axes(x.type)), 1, 3)[kept]
        lod = lods.from_lengths([kept.sum((1, 2))])
        return LoDTensor(rows.reshape(len(rows), math.prod(rows.shape[1:])), lod)

    def grad(self, x: LoDTensor, y: LoDTensor | None, d_out: Array) -> Array:
        kept, row_shape = self._kept(x, y), (x.shape[1], *self.kernels)
        d_windows = np.zeros((*kept.shape, *row_shape), x.dtype)
        d_windows[kept] = d_out.reshape(len(d_out), *row_shape)
        return fold(np.moveaxis(d_windows, 3, 1), self._axes(x.type))

    def _axes(self, x: VarType) -> list[Axis]:
        top, left, bottom, right = self.paddings
        return Sliding(self.strides, (top, bottom, left, right)).axes(x.shape[2:], self.kernels)

    def _kept(self, x: LoDTensor, y: LoDTensor | None) -> Array:
        """Which windows become rows: [batch, *counts]."""
        axes = self._axes(x.type)
        kept = np.full((len(x.data), *(axis.count for axis in axes)), y is None)
        for image, true_sizes in zip(kept, [] if y is None else y.data, strict=False):
            image[*self._true_windows(axes, true_sizes)] = True
        return kept

    def _true_windows(self, axes: list[Axis], true_sizes: Array) -> Iterator[slice]:
        for axis, true_size, stride in zip(axes, true_sizes, self.out_stride, strict=True):
            if not 0 <= true_size <= axis.size * stride:
                raise RangeError(
                    f"a true size of {true_size} does not fit into {axis.size} "
                    f"at out_stride {stride}.",
                    blame="y",
                    fix="give as out_stride the factor by which the images have been shrunk.",
                )
            yield slice(replace(axis, size=math.ceil(int(true_size) / stride)).count)
