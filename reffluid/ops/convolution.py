"""Convolution over any number of axes, and its transpose.

Three arrays are involved: an image, a filter and a response. Each one is a product of the other
two, as a method of `Filtering`, and every value and gradient here is one of those products.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_float, require_same_dtype, require_shape
from .windows import Axis, Sliding, fold, unfold


@dataclass(frozen=True)
class Filtering:
    """The three products. A filter is [response channels, image channels / groups, *kernels]."""

    layout: Sliding
    axes: Sequence[Axis]
    groups: int
    filter_shape: Shape

    def response(self, image: Array, filter: Array) -> Array:
        """Each window of the image, times the filter."""
        product = self._by_group(filter, filter.shape[1:]) @ self._columns(image)
        product = product.reshape(len(filter), len(image), *self._counts)
        return self.layout.in_data_format(product.swapaxes(0, 1))

    def image(self, response: Array, filter: Array) -> Array:
        """The filter times each element of the response, added onto that element's window."""
        columns = self._by_group(filter, filter.shape[1:]).mT @ self._rows(response)
        channels, kernels = self.groups * filter.shape[1], filter.shape[2:]
        columns = columns.reshape(channels, *kernels, len(response), *self._counts)
        windows = columns.transpose(np.argsort(self._column_order))
        return self.layout.in_data_format(fold(windows, self.axes))

    def filter(self, image: Array, response: Array) -> Array:
        """The sum of the image's windows, each times its element of the response."""
        return (self._rows(response) @ self._columns(image).mT).reshape(self.filter_shape)

    @property
    def _counts(self) -> Shape:
        return tuple(axis.count for axis in self.axes)

    @property
    def _column_order(self) -> Shape:
        """Takes [batch, channels, *counts, *kernels] to [channels, *kernels, batch, *counts]."""
        kernels_start = 2 + len(self.axes)
        return (
            1,
            *range(kernels_start, kernels_start + len(self.axes)),
            0,
            *range(2, kernels_start),
        )

    def _columns(self, image: Array) -> Array:
        """A column per window: [groups, elements of a window, windows]."""
        windows = unfold(self.layout.channels_first(image), self.axes)
        return self._by_group(windows.transpose(self._column_order), (len(image), *self._counts))

    def _rows(self, response: Array) -> Array:
        """A row per channel: [groups, channels of a group, windows]."""
        by_channel = self.layout.channels_first(response).swapaxes(0, 1)
        return self._by_group(by_channel, by_channel.shape[1:])

    def _by_group(self, array: Array, last_axes: Shape) -> Array:
        """A matrix per group, with `last_axes` merged into its columns."""
        rows = math.prod(array.shape[: -len(last_axes)]) // self.groups
        return array.reshape(self.groups, rows, math.prod(last_axes))


@with_attributes
class Convolving(Sliding):
    dilations: tuple[int, ...] = ()
    groups: int = 1

    def check_filter(self, filter: VarType) -> None:
        require_shape((-1,) * (self.dimensions + 2), "two channel axes and a window", filter=filter)
        if self.groups < 1 or (filter.shape[0] != -1 and filter.shape[0] % self.groups):
            raise ShapeError(
                f"{filter.shape[0]} channels cannot be split into {self.groups} groups.",
                fix="choose groups that divides both the input's channels and num_filters.",
            )

    def check_channels(self, channels: int, expected: int) -> None:
        if min(channels, expected) >= 0 and channels != expected:
            raise ShapeError(
                f"the filter is for {expected} channels, but the input has {channels}.",
                fix=f"feed the declared shape, in the order {self.data_format}.",
            )


@op("conv2d", "Input Filter", "Output")
class Conv2d(Convolving):
    """Channel m of the output is each window of Input times Filter[m], summed. Keeps the LoD.

    Filter is [filters, channels / groups, *window], and is not flipped. The channels and the
    filters are each cut into `groups` runs, and run k of the filters sees run k of the channels.
    A window's elements lie `dilations` apart, and the padding is zero. `Sliding` places windows.

    >>> image, filter = dense([[[[1.0, 2.0, 3.0]]]]), dense([[[[10.0, 1.0]]]])
    >>> Conv2d().forward(image, filter).data.tolist()
    [[[[12.0, 23.0]]]]
    """

    def infer(self, input: VarType, filter: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(input=input)
        self.check_filter(filter)
        self.check_channels(channels, filter.shape[1] * self.groups)
        counts = [axis.count for axis in self.axes(sizes, filter.shape[2:], self.dilations)]
        return input.but(shape=self.joined_shape(batch, filter.shape[0], counts))

    def forward(self, input: LoDTensor, filter: LoDTensor) -> LoDTensor:
        require_float(input=input)
        require_same_dtype(input=input, filter=filter)
        return input.with_data(self._filtering(input, filter).response(input.data, filter.data))

    def grad(self, input: LoDTensor, filter: LoDTensor, d_output: Array) -> tuple[Array, Array]:
        product = self._filtering(input, filter)
        return product.image(d_output, filter.data), product.filter(input.data, d_output)

    def grad_grad(
        self,
        input: LoDTensor,
        filter: LoDTensor,
        d_output: Array,
        dd_input: Array,
        dd_filter: Array,
    ) -> tuple[Array, Array, Array]:
        product = self._filtering(input, filter)
        return (
            product.image(d_output, dd_filter),
            product.filter(dd_input, d_output),
            product.response(dd_input, filter.data) + product.response(input.data, dd_filter),
        )

    def _filtering(self, input: LoDTensor, filter: LoDTensor) -> Filtering:
        axes = self.axes(self.split_shape(input=input.type)[2], filter.shape[2:], self.dilations)
        return Filtering(self, axes, self.groups, filter.shape)


@op("depthwise_conv2d", "Input Filter", "Output")
class DepthwiseConv2d(Conv2d):
    """`conv2d`, under the name that it has when each channel is a group of its own."""


@op("conv3d", "Input Filter", "Output")
class Conv3d(Conv2d):
    """`conv2d` over depth, height and width."""

    dimensions = 3


@op("conv2d_transpose", "Input Filter", "Output")
class Conv2dTranspose(Convolving):
    """What `conv2d` sends back to its input, for Input as its output's gradient. Drops the LoD.

    Filter is [channels, filters / groups, *window]. Each size of the output is the smallest from
    which that `conv2d` gives Input's size; `output_size` may ask for less than a stride more.
    SAME takes the padding that it would give to an image of Input's size.

    >>> image, filter = dense([[[[1.0, 2.0]]]]), dense([[[[10.0, 1.0]]]])
    >>> Conv2dTranspose().forward(image, filter).data.tolist()
    [[[[10.0, 21.0, 2.0]]]]
    """

    output_size: tuple[int, ...] = ()

    def infer(self, input: VarType, filter: VarType) -> VarType:
        batch, channels, _ = self.split_shape(input=input)
        self.check_filter(filter)
        self.check_channels(channels, filter.shape[0])
        sizes = [axis.size for axis in self._output_axes(input, filter)]
        return VarType(input.dtype, self.joined_shape(batch, filter.shape[1] * self.groups, sizes))

    def forward(self, input: LoDTensor, filter: LoDTensor) -> LoDTensor:
        require_float(input=input)
        require_same_dtype(input=input, filter=filter)
        return dense(self._filtering(input, filter).image(input.data, filter.data))

    def grad(self, input: LoDTensor, filter: LoDTensor, d_output: Array) -> tuple[Array, Array]:
        product = self._filtering(input, filter)
        return product.response(d_output, filter.data), product.filter(d_output, input.data)

    def grad_grad(
        self,
        input: LoDTensor,
        filter: LoDTensor,
        d_output: Array,
        dd_input: Array,
        dd_filter: Array,
    ) -> tuple[Array, Array, Array]:
        product = self._filtering(input, filter)
        return (
            product.response(d_output, dd_filter),
            product.filter(d_output, dd_input),
            product.image(dd_input, filter.data) + product.image(input.data, dd_filter),
        )

    def _filtering(self, input: LoDTensor, filter: LoDTensor) -> Filtering:
        axes = self._output_axes(input.type, filter.type)
        return Filtering(self, axes, self.groups, filter.shape)

    def _output_axes(self, input: VarType, filter: VarType) -> list[Axis]:
        axes = self.axes(self.split_shape(input=input)[2], filter.shape[2:], self.dilations)
        if len(self.output_size) not in (0, len(axes)):
            raise ShapeError(
                f"output_size cannot be {list(self.output_size)}.", fix=f"give {len(axes)} sizes."
            )
        wanted = self.output_size or [None] * len(axes)
        return [
            replace(a, size=_output_size(a, size)) for a, size in zip(axes, wanted, strict=True)
        ]


@op("depthwise_conv2d_transpose", "Input Filter", "Output")
class DepthwiseConv2dTranspose(Conv2dTranspose):
    """`conv2d_transpose`, under the name that it has when each channel is a group of its own."""


@op("conv3d_transpose", "Input Filter", "Output")
class Conv3dTranspose(Conv2dTranspose):
    """`conv2d_transpose` over depth, height and width."""

    dimensions = 3


def _output_size(axis: Axis, wanted: int | None) -> int:
    if axis.size == -1:
        return wanted or -1
    least = (axis.size - 1) * axis.stride + axis.reach - axis.before - axis.after
    size = least if wanted is None else wanted
    if not max(least, 1) <= size < least + axis.stride:
        raise ShapeError(
            f"the output cannot have size {size}: with this filter, stride and padding, "
            f"an input of {axis.size} gives from {least} to {least + axis.stride - 1}.",
            fix="ask for a positive output_size in that range, or change the filter or padding.",
        )
    return size
