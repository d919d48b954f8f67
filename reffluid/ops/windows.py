"""Windows that slide over an image of any number of axes: what convolution and pooling share.

An image is [batch, channels, *sizes]. With a `data_format` that ends in C, the channels come last.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.errors import ProgramError, ShapeError
from ..core.record import with_attributes
from ..core.types import Shape, VarType
from ..core.values import Array

Layout = Literal["NCHW", "NHWC", "AnyLayout"]


@dataclass(frozen=True)
class Axis:
    """How windows move along one axis of an image. A `size` of -1 is not known yet."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    round_up: bool = False

    @property
    def reach(self) -> int:
        """The distance that a window covers."""
        return self.dilation * (self.kernel - 1) + 1

    @property
    def count(self) -> int:
        """How many windows there are. Less than a stride of the first may stick out at the end."""
        if self.size == -1:
            return -1
        room = self.before + self.size + self.after - self.reach + self.round_up * (self.stride - 1)
        if room <= -self.stride:
            raise ShapeError(
                f"a window of {self.reach} does not fit into a size of {self.size} "
                f"with padding {self.before} and {self.after}.",
                fix="use a smaller window, more padding, or a larger image.",
            )
        return max(room, 0) // self.stride + 1

    @property
    def covered(self) -> int:
        """The padded size that holds the image and every window."""
        return max((self.count - 1) * self.stride + self.reach, self.before + self.size)


def unfold(image: Array, axes: Sequence[Axis], padding: float = 0) -> Array:
    """Every window, as a view: [batch, channels, *sizes] -> [batch, channels, *counts, *kernels].

    >>> unfold(np.array([[[1, 2, 3]]]), [Axis(3, 2, 2, 1, before=1, after=0)]).tolist()
    [[[[0, 1], [2, 3]]]]
    """
    padded = np.full((*image.shape[:2], *(axis.covered for axis in axes)), padding, image.dtype)
    padded[_inside(axes)] = image
    spatial = tuple(range(2, image.ndim))
    windows = sliding_window_view(padded, tuple(axis.reach for axis in axes), spatial)
    dilated = tuple(slice(None, None, axis.dilation) for axis in axes)
    return windows[_places(axes, [0] * len(axes)) + dilated]


def fold(windows: Array, axes: Sequence[Axis]) -> Array:
    """Add each window onto the place that `unfold` took it from. This is that one's gradient."""
    padded = np.zeros((*windows.shape[:2], *(axis.covered for axis in axes)), windows.dtype)
    for element in np.ndindex(*(axis.kernel for axis in axes)):
        padded[_places(axes, element)] += windows[..., *element]
    return padded[_inside(axes)]


def _inside(axes: Sequence[Axis]) -> tuple[Any, ...]:
    """The index of the image within its padding."""
    return ..., *(slice(axis.before, axis.before + axis.size) for axis in axes)


def _places(axes: Sequence[Axis], element: Sequence[int]) -> tuple[Any, ...]:
    """The index, in the padded image, of one element of every window."""
    return ..., *(
        slice(k * axis.dilation, k * axis.dilation + axis.count * axis.stride, axis.stride)
        for axis, k in zip(axes, element, strict=True)
    )


def picked(x: Array, positions: Array, axis: int, padding: float = 0) -> Array:
    """The elements at `positions`, whose axes take the place of `axis`. Position -1 is padding.

    >>> picked(np.array([[5, 6]]), np.array([[1, -1], [0, 0]]), 1).tolist()
    [[[6, 0], [5, 5]]]
    """
    return np.insert(x, x.shape[axis], padding, axis).take(positions, axis)


def put_back(values: Array, positions: Array, axis: int, size: int) -> Array:
    """Add each value onto the place that `picked` took it from. This is that one's gradient."""
    before, after = values.shape[:axis], values.shape[axis + positions.ndim :]
    shape = (*before, size + 1, *after)
    places = np.arange(math.prod(shape)).reshape(shape).take(positions, axis)
    totals = np.bincount(places.ravel(), values.ravel(), math.prod(shape)).reshape(shape)
    return np.delete(totals, -1, axis).astype(values.dtype)


def as_planes(image: Array) -> Array:
    """[batch, channels, *sizes] -> [batch, channels, elements of a plane]."""
    return image.reshape(*image.shape[:2], math.prod(image.shape[2:]))


def channel_count(x: VarType, channels_last: bool = False) -> int:
    """For ops that take any number of axes besides the batch and the channels."""
    if x.rank < 2:
        raise ShapeError(
            f"the input needs a batch axis and a channel axis, but has shape {list(x.shape)}.",
            blame="x",
            fix="reshape it to [-1, 1] for a single channel.",
        )
    return x.shape[-1 if channels_last else 1]


class OnImages:
    """What an op knows of the axes of its images."""

    dimensions: ClassVar[int] = 2

    @property
    def channels_last(self) -> bool:
        return False

    def split_shape(self, **types: VarType) -> tuple[int, int, Shape]:
        """The one image's batch size, channels and sizes."""
        [(name, image)] = types.items()
        if image.rank != self.dimensions + 2:
            raise ShapeError(
                f"{name} must have a batch axis, a channel axis and {self.dimensions} more, "
                f"but has shape {list(image.shape)}.",
                blame=name,
                fix="reshape it; an image of one channel still needs that axis.",
            )
        batch, *rest = image.shape
        channels = rest.pop(-1 if self.channels_last else 0)
        return batch, channels, tuple(rest)

    def joined_shape(self, batch: int, channels: int, sizes: Sequence[int]) -> Shape:
        return (batch, *sizes, channels) if self.channels_last else (batch, channels, *sizes)

    def channels_first(self, image: Array) -> Array:
        return np.moveaxis(image, -1, 1) if self.channels_last else image

    def in_data_format(self, image: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(image, 1, -1) if self.channels_last else image)


@with_attributes
class Sliding(OnImages):
    """The attributes that place windows.

    `paddings` has one number per axis, or two: before and after. VALID pads nothing. SAME pads
    just enough for ceil(size / stride) windows, the larger half after, and turns dilation off.
    """

    strides: tuple[int, ...] = ()
    paddings: tuple[int, ...] = ()
    padding_algorithm: Literal["EXPLICIT", "SAME", "VALID"] = "EXPLICIT"
    data_format: Literal["NCHW", "NHWC", "NCDHW", "NDHWC", "AnyLayout"] = "NCHW"

    @property
    def channels_last(self) -> bool:
        return self.data_format.endswith("C")

    def axes(self, sizes: Shape, kernels: Shape, dilations: Shape = ()) -> list[Axis]:
        count = self.dimensions
        strides, dilations = self.strides or (1,) * count, dilations or (1,) * count
        for what, numbers in ("window", kernels), ("stride", strides), ("dilation", dilations):
            if len(numbers) != count or min(numbers) < 1:
                raise ProgramError(
                    f"the {what} cannot be {list(numbers)}.",
                    fix=f"give it as {count} numbers of 1 or more.",
                )
        pads = padding_pairs(self.paddings or (0,) * count, count)
        axes = [
            Axis(size, kernel, stride, dilation, *pad)
            for size, kernel, stride, dilation, pad in zip(
                sizes, kernels, strides, dilations, pads, strict=True
            )
        ]
        if self.padding_algorithm == "VALID":
            return [replace(axis, before=0, after=0) for axis in axes]
        return [_same(axis) for axis in axes] if self.padding_algorithm == "SAME" else axes


def padding_pairs(paddings: Sequence[int], count: int) -> list[tuple[int, int]]:
    """The padding before and after each of `count` axes."""
    if len(paddings) not in (count, 2 * count) or min(paddings) < 0:
        raise ProgramError(
            f"the padding cannot be {list(paddings)}.",
            fix=f"give {count} or {2 * count} numbers of 0 or more.",
        )
    if len(paddings) == count:
        return [(padding, padding) for padding in paddings]
    return list(zip(paddings[::2], paddings[1::2], strict=True))


def _same(axis: Axis) -> Axis:
    last_start = (axis.size - 1) // axis.stride * axis.stride
    total = max(last_start + axis.kernel - axis.size, 0)
    return replace(axis, dilation=1, before=total // 2, after=total - total // 2)


def divided(size: int, parts: int, what: str, attribute: str) -> int:
    """The size of each of so many equal parts. A size of -1 is not known yet."""
    if parts < 1 or (size != -1 and size % parts):
        raise ShapeError(
            f"{size} {what} cannot be cut into {parts} equal parts.",
            fix=f"choose {attribute} to divide them.",
        )
    return -1 if size == -1 else size // parts
