"""Layers that slide a window over an image.

A size per axis may be one number for all axes. A padding may also be two numbers per axis, before
and after; a pair for every axis of the input; or "SAME" or "VALID".
"""

from typing import Any

from ...core.variable import Variable
from .._builder import Builder
from ._image import Image, Padding, PerAxis, four_sides, per_axis

__all__ = [
    "adaptive_pool2d",
    "adaptive_pool3d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "im2sequence",
    "pool2d",
    "pool3d",
    "unfold",
]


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
    image = Image(input, 2, data_format)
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
    image = Image(input, 3, data_format)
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
    image = Image(input, 2, data_format)
    attrs = image.conv_attrs(stride, padding, dilation, groups)
    shape = image.transposed_filter_shape(num_filters, output_size, filter_size, attrs)
    depthwise = groups == image.channels == num_filters and not use_cudnn
    op_type = "depthwise_conv2d_transpose" if depthwise else "conv2d_transpose"
    return image.convolved(op_type, shape, attrs, param_attr, bias_attr, act, name)


def conv3d_transpose(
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
    data_format: str = "NCDHW",
) -> Variable:
    """`conv2d_transpose` over depth, height and width."""
    image = Image(input, 3, data_format)
    attrs = image.conv_attrs(stride, padding, dilation, groups)
    attrs["data_format"] = data_format.replace("D", "")  # the only spellings that Fluid's op knows
    shape = image.transposed_filter_shape(num_filters, output_size, filter_size, attrs)
    return image.convolved("conv3d_transpose", shape, attrs, param_attr, bias_attr, act, name)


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
    image = Image(input, 2, data_format)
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
    image = Image(input, 3, data_format)
    return image.pooled(pool_size, pool_stride, pool_padding, name, pooling_type=pool_type, **modes)


def adaptive_pool2d(
    input: Variable,
    pool_size: PerAxis,
    pool_type: str = "max",
    require_index: bool = False,
    name: str | None = None,
) -> Variable | tuple[Variable, Variable]:
    """The "max" or "avg" of windows that are chosen so that the result has the size `pool_size`.

    With `require_index`, a second result says where in its plane each maximum was found.
    """
    return Image(input, 2, "NCHW").pooled_to(pool_size, pool_type, require_index, name)


def adaptive_pool3d(
    input: Variable,
    pool_size: PerAxis,
    pool_type: str = "max",
    require_index: bool = False,
    name: str | None = None,
) -> Variable | tuple[Variable, Variable]:
    """`adaptive_pool2d` over depth, height and width."""
    return Image(input, 3, "NCDHW").pooled_to(pool_size, pool_type, require_index, name)


def unfold(
    x: Variable,
    kernel_sizes: PerAxis,
    strides: PerAxis = 1,
    paddings: PerAxis = 0,
    dilations: PerAxis = 1,
    name: str | None = None,
) -> Variable:
    """Each window of each image as a column. Four paddings go top, left, bottom, right."""
    [out] = Builder("unfold", name).op_with_outputs(
        "unfold",
        {"X": x},
        "Y",
        kernel_sizes=per_axis(kernel_sizes, 2, "kernel_sizes"),
        strides=per_axis(strides, 2, "strides"),
        paddings=four_sides(paddings, "paddings"),
        dilations=per_axis(dilations, 2, "dilations"),
    )
    return out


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
    return Builder("im2sequence", name).op(
        "im2sequence",
        {"X": input, "Y": input_image_size},
        kernels=per_axis(filter_size, 2, "filter_size"),
        strides=per_axis(stride, 2, "stride"),
        paddings=four_sides(padding, "padding"),
        out_stride=per_axis(out_stride, 2, "out_stride"),
    )
