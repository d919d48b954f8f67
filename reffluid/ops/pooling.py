"""Ops that reduce each window of an image to one number, or to one row."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import ClassVar, Literal

import numpy as np

from ..core import lod as lods
from ..core.errors import ProgramError, RangeError, ShapeError
from ..core.record import op
from ..core.types import INT32, Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_float, require_shape, size_of
from .windows import Axis, OnImages, Sliding, as_planes, fold, picked, put_back, unfold


@op("pool2d")
class Pool2d(Sliding):
    """The maximum or the mean of each window of size `ksize`, channel by channel. Keeps the LoD.

    `Sliding` places the windows; `ceil_mode` adds a last one that sticks out, and `global_pooling`
    makes the whole image the only one. Padding never wins a maximum. A mean is over the window's
    real elements if `exclusive`, and else over its full size. So a window of padding alone gives
    the lowest float32, or an exclusive mean of NaN; it has no gradient.
    With `adaptive`, `ksize` is the size of the output instead, and nothing else places windows:
    window k of n runs from floor(k * size / n) to ceil((k + 1) * size / n).
    Gradient: a maximum gives all of it to the first maximal element of its window.

    >>> image = dense([[[[1.0, 2.0, 6.0]]]])
    >>> Pool2d(ksize=(1, 2), paddings=(0, 1), pooling_type="avg").forward(image).data.tolist()
    [[[[1.0, 1.5, 4.0, 6.0]]]]
    >>> Pool2d(ksize=(1, 2), adaptive=True).forward(image).data.tolist()
    [[[[2.0, 6.0]]]]
    """

    ksize: tuple[int, ...] = ()
    pooling_type: Literal["max", "avg"] = "max"
    global_pooling: bool = False
    ceil_mode: bool = False
    exclusive: bool = True
    adaptive: bool = False

    def infer(self, x: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(x=x)
        if self.adaptive:
            self._check_adaptive(sizes)
            return x.but(shape=self.joined_shape(batch, channels, self.ksize))
        if self.global_pooling and 0 in sizes:
            raise ShapeError(
                f"images of size {list(sizes)} have no pixels to pool.",
                fix="check the size of the layer or feed that makes x.",
            )
        counts = [1 if self.global_pooling else axis.count for axis in self.window_axes(sizes)]
        return x.but(shape=self.joined_shape(batch, channels, counts))

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        positions = self._positions_in(x)
        if self.pooling_type == "avg":
            out = self._windows(x, positions, 0).sum(2) / self._divisors(positions, x.dtype)
        else:
            out = self._windows(x, positions, -np.inf).max(2)
            out[..., (positions == -1).all(0)] = np.finfo(np.float32).min
        return x.with_data(self.in_data_format(out))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        positions, d_out = self._positions_in(x), self.channels_first(d_out)[:, :, None]
        if self.pooling_type == "avg":
            d_windows = (d_out / self._divisors(positions, x.dtype)).repeat(len(positions), 2)
        else:
            d_windows = np.where(positions == self.winners(x)[:, :, None], d_out, 0)
        shape = self.channels_first(x.data).shape
        d_planes = put_back(d_windows, positions, 2, math.prod(shape[2:]))
        return self.in_data_format(d_planes.reshape(shape))

    def winners(self, x: LoDTensor) -> Array:
        """Where in its plane the first maximum of each window is: [batch, channels, *counts]."""
        positions = self._positions_in(x)
        first = self._windows(x, positions, -np.inf).argmax(2, keepdims=True)
        return np.take_along_axis(positions[None, None], first, 2)[:, :, 0]

    def window_axes(self, sizes: Shape) -> list[Axis]:
        """How windows that are not adaptive move."""
        if self.global_pooling:
            return [Axis(size, size, 1, 1, 0, 0) for size in sizes]
        return [replace(axis, round_up=self.ceil_mode) for axis in self.axes(sizes, self.ksize)]

    def positions(self, sizes: Shape) -> Array:
        """Where in a plane each element of each window lies, or -1: [elements, *counts]."""
        plane = np.arange(math.prod(sizes)).reshape(sizes)
        if self.adaptive:
            windows = plane
            for axis, (size, count) in enumerate(zip(sizes, self.ksize, strict=True)):
                windows = np.moveaxis(picked(windows, _spans(size, count), axis, -1), axis + 1, -1)
        else:
            windows = unfold(plane[None, None], self.window_axes(sizes), -1)[0, 0]
        return np.moveaxis(windows.reshape(*windows.shape[: len(sizes)], -1), -1, 0)

    def _check_adaptive(self, sizes: Shape) -> None:
        if self.global_pooling:
            raise ProgramError(
                "pooling cannot be both adaptive and global_pooling.", fix="choose one of them."
            )
        if len(self.ksize) != len(sizes) or min(self.ksize) < 1 or 0 in sizes:
            raise ShapeError(
                f"images of size {list(sizes)} cannot be pooled to {list(self.ksize)}.",
                fix=f"give pool_size as {len(sizes)} numbers of 1 or more, for images with pixels.",
            )

    def _positions_in(self, x: LoDTensor) -> Array:
        return self.positions(self.split_shape(x=x.type)[2])

    def _windows(self, x: LoDTensor, positions: Array, padding: float) -> Array:
        """[batch, channels, elements of a window, *counts]."""
        return picked(as_planes(self.channels_first(x.data)), positions, 2, padding)

    def _divisors(self, positions: Array, dtype: np.dtype) -> Array:
        only_real = self.exclusive or self.adaptive
        return np.asarray((positions != -1).sum(0) if only_real else len(positions), dtype)


def _spans(size: int, count: int) -> Array:
    """The positions in each of `count` adaptive windows. The shorter ones end in -1.

    >>> _spans(5, 3).tolist()
    [[0, 1, -1], [1, 2, 3], [3, 4, -1]]
    """
    k = np.arange(count)[:, None]
    starts, stops = k * size // count, -(-(k + 1) * size // count)
    positions = starts + np.arange((stops - starts).max())
    return np.where(positions < stops, positions, -1)


@op("pool3d")
class Pool3d(Pool2d):
    """`pool2d` over depth, height and width."""

    dimensions = 3


@op("max_pool2d_with_index", "X", "Out Mask")
class MaxPool2dWithIndex:
    """Out is the maximum of `pool2d`, without LoD. Mask says where in its plane each one was found.

    A plane's elements are numbered in reading order, and the first of several maxima counts.

    >>> out, mask = MaxPool2dWithIndex((1, 2), adaptive=True).forward(dense([[[[4.0, 4.0, 6.0]]]]))
    >>> out.data.tolist(), mask.data.tolist()
    ([[[[4.0, 6.0]]]], [[[[0, 2]]]])
    """

    pool: ClassVar[type[Pool2d]] = Pool2d

    ksize: tuple[int, ...]
    strides: tuple[int, ...] = ()
    paddings: tuple[int, ...] = ()
    global_pooling: bool = False
    adaptive: bool = False

    @property
    def pooling(self) -> Pool2d:
        return self.pool(**asdict(self))

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        shape = self.pooling.infer(x).shape
        return VarType(x.dtype, shape), VarType(INT32, shape)

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        return dense(self.pooling.forward(x).data), dense(self.pooling.winners(x), INT32)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return self.pooling.grad(x, d_out)


@op("max_pool3d_with_index", "X", "Out Mask")
class MaxPool3dWithIndex(MaxPool2dWithIndex):
    """`max_pool2d_with_index` over depth, height and width."""

    pool = Pool3d


@op("unfold", "X", "Y")
class Unfold(OnImages):
    """Make each window a column: images -> [batch, channels * elements, windows].

    The windows are those of `conv2d`, in reading order. `paddings` is top, left, bottom, right.
    Drops the LoD.

    >>> Unfold(kernel_sizes=(1, 2)).forward(dense([[[[1, 2, 3]]]])).data.tolist()
    [[[1, 2], [2, 3]]]
    """

    kernel_sizes: tuple[int, ...]
    strides: tuple[int, ...] = (1, 1)
    paddings: tuple[int, ...] = (0, 0, 0, 0)
    dilations: tuple[int, ...] = (1, 1)

    def infer(self, x: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(x=x)
        windows = size_of([axis.count for axis in self.window_axes(sizes)])
        return VarType(x.dtype, (batch, size_of([channels, *self.kernel_sizes]), windows))

    def forward(self, x: LoDTensor) -> LoDTensor:
        windows = unfold(x.data, self.window_axes(x.shape[2:]))
        return dense(windows.transpose(0, 1, 4, 5, 2, 3).reshape(self.infer(x.type).shape))

    def grad(self, x: LoDTensor, d_y: Array) -> Array:
        axes = self.window_axes(x.shape[2:])
        columns = d_y.reshape(*x.shape[:2], *self.kernel_sizes, *(axis.count for axis in axes))
        return fold(columns.transpose(0, 1, 4, 5, 2, 3), axes)

    def window_axes(self, sizes: Shape) -> list[Axis]:
        return _sliding(self.strides, self.paddings).axes(sizes, self.kernel_sizes, self.dilations)


def _sliding(strides: Shape, paddings: Shape) -> Sliding:
    """For paddings that go top, left, bottom, right."""
    return Sliding(strides, paddings[::2] + paddings[1::2])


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
        rows = size_of([x.shape[0], *(axis.count for axis in self.window_axes(x.shape[2:]))])
        return VarType(x.dtype, (-1 if y else rows, size_of([x.shape[1], *self.kernels])), 1)

    def forward(self, x: LoDTensor, y: LoDTensor | None) -> LoDTensor:
        kept = self._kept(x, y)
        rows = np.moveaxis(unfold(x.data, self.window_axes(x.shape[2:])), 1, 3)[kept]
        lod = lods.from_lengths([kept.sum((1, 2))])
        return LoDTensor(rows.reshape(len(rows), math.prod(rows.shape[1:])), lod)

    def grad(self, x: LoDTensor, y: LoDTensor | None, d_out: Array) -> Array:
        kept, row_shape = self._kept(x, y), (x.shape[1], *self.kernels)
        d_windows = np.zeros((*kept.shape, *row_shape), x.dtype)
        d_windows[kept] = d_out.reshape(len(d_out), *row_shape)
        return fold(np.moveaxis(d_windows, 3, 1), self.window_axes(x.shape[2:]))

    def window_axes(self, sizes: Shape) -> list[Axis]:
        return _sliding(self.strides, self.paddings).axes(sizes, self.kernels)

    def _kept(self, x: LoDTensor, y: LoDTensor | None) -> Array:
        """Which windows become rows: [batch, *counts]."""
        axes = self.window_axes(x.shape[2:])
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
