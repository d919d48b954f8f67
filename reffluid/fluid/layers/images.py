"""Layers that slide a window over an image.

A size per axis may be one number for all axes. A padding may also be two numbers per axis, before
and after; a pair for every axis of the input; or "SAME" or "VALID".
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

from ...core.errors import ProgramError, ShapeError
from ...core.types import Shape
from ...core.variable import Variable
from ...ops.windows import padding_pairs
from .._builder import Builder
from ..initializer import Normal
from ._arguments import shape_of

__all__ = ["conv2d", "conv2d_transpose", "conv3d", "im2sequence", "pool2d", "pool3d"]

PerAxis = int | Sequence[int]
Padding = str | int | Sequence[int] | Sequence[Sequence[int]]

_FORMATS = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_AXIS_NAMES = {"N": "batch", "C": "channels", "D": "depth", "H": "height", "W": "width"}


def conv2d(
    input: Variable,
    num_filters: int,
    filter_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """act(each window of the image times each of `num_filters` learned filters, plus a bias)."""
    image = _Image(input, 2, data_format)
    depthwise = groups == image.channels and not use_cudnn
    return image.convolved(
        "depthwise_conv2d" if depthwise else "conv2d",
        image.filter_shape(num_filters, filter_size, groups),
        image.conv_attrs(stride, padding, dilation, groups),
        param_attr,
        bias_attr,
        act,
        name,
    )


def conv3d(
    input: Variable,
    num_filters: int,
    filter_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Variable:
    """`conv2d` over depth, height and width."""
    image = _Image(input, 3, data_format)
    shape = image.filter_shape(num_filters, filter_size, groups)
    attrs = image.conv_attrs(stride, padding, dilation, groups)
    return image.convolved("conv3d", shape, attrs, param_attr, bias_attr, act, name)


def conv2d_transpose(
    input: Variable,
    num_filters: int,
    output_size: PerAxis | None = None,
    filter_size: PerAxis | None = None,
    padding: Padding = 0,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """The transpose of `conv2d`, which enlarges. Give `output_size`, `filter_size`, or both."""
    image = _Image(input, 2, data_format)
    attrs = image.conv_attrs(stride, padding, dilation, groups)
    attrs["output_size"] = [] if output_size is None else _per_axis(output_size, 2, "output_size")
    if filter_size is None:
        filter_size = _filter_size_for(image.sizes, attrs)
    _, _, *window = image.filter_shape(num_filters, filter_size, groups)
    shape = (image.channels, num_filters // attrs["groups"], *window)
    depthwise = groups == image.channels == num_filters and not use_cudnn
    op_type = "depthwise_conv2d_transpose" if depthwise else "conv2d_transpose"
    return image.convolved(op_type, shape, attrs, param_attr, bias_attr, act, name)


def pool2d(
    input: Variable,
    pool_size: PerAxis = -1,
    pool_type: str = "max",
    pool_stride: PerAxis = 1,
    pool_padding: Padding = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    """The "max" or "avg" of each window, or with `global_pooling` of the whole image.

    `ceil_mode` keeps a last window that sticks out. An `exclusive` mean does not count padding.
    """
    modes = {"global_pooling": global_pooling, "ceil_mode": ceil_mode, "exclusive": exclusive}
    image = _Image(input, 2, data_format)
    return image.pooled(pool_size, pool_stride, pool_padding, name, pooling_type=pool_type, **modes)


def pool3d(
    input: Variable,
    pool_size: PerAxis = -1,
    pool_type: str = "max",
    pool_stride: PerAxis = 1,
    pool_padding: Padding = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCDHW",
) -> Variable:
    """`pool2d` over depth, height and width."""
    modes = {"global_pooling": global_pooling, "ceil_mode": ceil_mode, "exclusive": exclusive}
    image = _Image(input, 3, data_format)
    return image.pooled(pool_size, pool_stride, pool_padding, name, pooling_type=pool_type, **modes)


def im2sequence(
    input: Variable,
    filter_size: PerAxis = 1,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    input_image_size: Variable | None = None,
    out_stride: PerAxis = 1,
    name: str | None = None,
) -> Variable:
    """Each image as a sequence of its flattened windows. Four paddings go top, left, bottom, right.

    `input_image_size` holds each image's true size, from before it was shrunk by `out_stride`.
    """
    four = isinstance(padding, Sequence) and len(padding) == 4
    return Builder("im2sequence", name).op(
        "im2sequence",
        {"X": input, "Y": input_image_size},
        kernels=_per_axis(filter_size, 2, "filter_size"),
        strides=_per_axis(stride, 2, "stride"),
        paddings=_per_axis(padding, 4, "padding") if four else _per_axis(padding, 2, "padding") * 2,
        out_stride=_per_axis(out_stride, 2, "out_stride"),
    )


class _Image:
    """A layer's input, with what its `data_format` says of the axes."""

    def __init__(self, variable: Variable, dimensions: int, data_format: str) -> None:
        if data_format not in _FORMATS[dimensions]:
            raise ProgramError(
                f"there is no data_format {data_format!r} here.",
                fix=f"use {' or '.join(map(repr, _FORMATS[dimensions]))}.",
            )
        shape = shape_of(variable, ", ".join(_AXIS_NAMES[letter] for letter in data_format))
        self.variable, self.dimensions, self.data_format = variable, dimensions, data_format
        self.channel_axis = data_format.index("C")
        self.channels = shape[self.channel_axis]
        self.sizes = tuple(self._spatial(shape))

    def filter_shape(self, num_filters: int, filter_size: PerAxis, groups: int | None) -> Shape:
        groups = 1 if groups is None else groups
        if min(self.channels, groups) < 1 or self.channels % groups or num_filters % groups:
            raise ShapeError(
                f"{self.channels} channels and {num_filters} filters cannot make {groups} groups.",
                fix="declare the input's channels as a number, and choose groups to divide both.",
            )
        window = _per_axis(filter_size, self.dimensions, "filter_size")
        return (num_filters, self.channels // groups, *window)

    def conv_attrs(
        self, stride: PerAxis, padding: Padding, dilation: PerAxis, groups: int | None
    ) -> dict[str, Any]:
        dilations = _per_axis(dilation, self.dimensions, "dilation")
        return self._placement(stride, padding) | {"dilations": dilations, "groups": groups or 1}

    def convolved(
        self,
        op_type: str,
        filter_shape: Shape,
        attrs: dict[str, Any],
        param_attr: Any,
        bias_attr: Any,
        act: str | None,
        name: str | None,
    ) -> Variable:
        builder, fan_in = Builder(op_type, name), self.channels * math.prod(filter_shape[2:])
        default = None if "transpose" in op_type else Normal(0.0, math.sqrt(2 / max(fan_in, 1)))
        filter = builder.weight(param_attr, filter_shape, self.variable.dtype, default)
        inputs = {"Input": self.variable, "Filter": filter}
        [out] = builder.op_with_outputs(op_type, inputs, "Output", **attrs)
        biased = builder.add_bias(out, bias_attr, self.channel_axis, self.channel_axis + 1)
        return builder.activate(biased, act)

    def pooled(
        self, size: PerAxis, stride: PerAxis, padding: Padding, name: str | None, **attrs: Any
    ) -> Variable:
        op_type, ksize = f"pool{self.dimensions}d", _per_axis(size, self.dimensions, "pool_size")
        attrs |= self._placement(stride, padding)
        return Builder(op_type, name).op(op_type, {"X": self.variable}, ksize=ksize, **attrs)

    def _placement(self, stride: PerAxis, padding: Padding) -> dict[str, Any]:
        return {
            "strides": _per_axis(stride, self.dimensions, "stride"),
            "paddings": self._paddings(0 if isinstance(padding, str) else padding),
            "padding_algorithm": padding.upper() if isinstance(padding, str) else "EXPLICIT",
            "data_format": self.data_format,
        }

    def _paddings(self, padding: Any) -> list[int]:
        """One number per axis where that is enough, and else two."""
        listed = list(padding) if isinstance(padding, Sequence) else []
        if listed and all(isinstance(pair, Sequence) for pair in listed):
            if len(listed) != self.dimensions + 2 or any([*listed[0], *listed[self.channel_axis]]):
                raise ProgramError(
                    f"the padding cannot be {padding}.",
                    fix=f"give a pair for each axis of {self.data_format}, with zeros for N and C.",
                )
            listed = [number for pair in self._spatial(listed) for number in pair]
        if len(listed) != 2 * self.dimensions:
            return _per_axis(padding, self.dimensions, "padding")
        both = _per_axis(listed, len(listed), "padding")
        return both[::2] if both[::2] == both[1::2] else both

    def _spatial(self, per_axis: Sequence[Any]) -> list[Any]:
        return [item for axis, item in enumerate(per_axis) if axis not in (0, self.channel_axis)]


def _per_axis(value: Any, count: int, name: str) -> list[int]:
    numbers = list(value) if isinstance(value, Sequence) else [value] * count
    if len(numbers) != count or not all(hasattr(number, "__index__") for number in numbers):
        raise ProgramError(
            f"{name} cannot be {value!r}.", fix=f"give one whole number, or a list of {count}."
        )
    return [operator.index(number) for number in numbers]


def _filter_size_for(sizes: Shape, attrs: dict[str, Any]) -> list[int]:
    """The largest filter with which a transposed convolution stays within its `output_size`."""
    if not attrs["output_size"] or -1 in sizes or min(attrs["dilations"]) < 1:
        raise ProgramError(
            "conv2d_transpose cannot tell the size of its filter.",
            fix="give filter_size; or output_size, for an input whose sizes are declared.",
        )
    pads = padding_pairs(attrs["paddings"], 2)
    axes = zip(sizes, attrs["output_size"], attrs["strides"], attrs["dilations"], pads, strict=True)
    return [
        (wanted + sum(pad) - (size - 1) * stride - 1) // dilation + 1
        for size, wanted, stride, dilation, pad in axes
    ]
