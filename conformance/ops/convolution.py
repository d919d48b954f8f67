"""Convolution and its transpose."""

from typing import Any

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .windows import Windows, images, windows

FORWARD = ("conv2d", "depthwise_conv2d", "conv3d")
TRANSPOSED = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")


def _dimensions(op_type: str) -> int:
    return 3 if "3d" in op_type else 2


def _channels(d: Draw, op_type: str, sizes: list[int]) -> tuple[int, int, int]:
    """The channels, filters and groups. Many channels go with small images, to stay cheap."""
    if op_type.startswith("depthwise"):
        groups = d.choice(1, 2, 3, 7) if d.scale != "large" else 70
        return groups, groups * (1 if op_type in TRANSPOSED else d.choice(1, 2, 5)), groups
    groups = d.choice(1, 1, 2, 3)
    most = max(4, 2400 // max(sizes) ** len(sizes) * 4) // groups
    return groups * min(d.size(), most), groups * min(d.size(), most), groups


def _convolved(
    op_type: str, x: Variable, filters: int, groups: int, where: Windows, **more: Any
) -> Variable:
    layer: Any = getattr(L, op_type.removeprefix("depthwise_"))
    if _dimensions(op_type) == 2:
        more["use_cudnn"] = not op_type.startswith("depthwise")
    return layer(
        x,
        filters,
        filter_size=where.kernels,
        stride=where.strides,
        padding=where.padding,
        dilation=where.dilations,
        groups=groups,
        data_format=where.data_format,
        **more,
    )


@valid(*FORWARD)
def convolution(d: Draw, op_type: str) -> Variable:
    where = windows(d, _dimensions(op_type), dilated=True)
    channels, filters, groups = _channels(d, op_type, where.sizes)
    x = images(d, channels, where.sizes, where.data_format)
    return _convolved(op_type, x, filters, groups, where, bias_attr=d.choice(False, None))


@valid(*TRANSPOSED)
def transposed(d: Draw, op_type: str) -> Variable:
    where = windows(d, _dimensions(op_type), dilated=True)
    sizes = [max(size, 5) for size in where.sizes]  # so that the padding leaves some output
    channels, filters, groups = _channels(d, op_type, sizes)
    x = images(d, channels, sizes, where.data_format)
    out = _convolved(op_type, x, filters, groups, where, bias_attr=False)
    if d.flag():
        return out
    least = out.shape[1:-1] if where.data_format.endswith("C") else out.shape[2:]
    wanted = [n + d.integer(0, stride - 1) for n, stride in zip(least, where.strides, strict=True)]
    return _convolved(op_type, x, filters, groups, where, output_size=wanted)


def _plain(op_type: str, x: Variable, kernel: int = 1, **more: Any) -> Variable:
    ones, data_format = [1] * (len(x.shape) - 2), "NCDHW" if "3d" in op_type else "NCHW"
    where = Windows([], [kernel] * len(ones), ones, ones, "VALID", data_format)
    return _convolved(op_type, x, 2, 2, where, bias_attr=False, **more)


def _sides(op_type: str, side: int) -> list[int]:
    return [side] * _dimensions(op_type)


@invalid(ShapeError, *FORWARD, *TRANSPOSED)
def channels_differ(d: Draw, op_type: str) -> Variable:
    sides = _sides(op_type, d.small())
    return _plain(op_type, declared_as(d.floats(d.small(), 4, *sides), -1, 2, *sides))


@invalid(ShapeError, *FORWARD, *TRANSPOSED)
def an_axis_is_missing(d: Draw, op_type: str) -> Variable:
    sides = _sides(op_type, d.small())
    return _plain(op_type, declared_as(d.floats(d.small(), 2, *sides[1:]), -1, 2, *sides))


@invalid(ShapeError, *FORWARD)
def window_is_too_large(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.small(), 2, *_sides(op_type, d.choice(1, 2)))
    return _plain(op_type, declared_as(x, -1, 2, *_sides(op_type, -1)), kernel=3)


@invalid(ShapeError, *TRANSPOSED)
def output_size_is_out_of_reach(d: Draw, op_type: str) -> Variable:
    x = declared_as(d.floats(d.small(), 2, *_sides(op_type, 3)), -1, 2, *_sides(op_type, -1))
    return _plain(op_type, x, output_size=[*_sides(op_type, 3)[1:], d.choice(2, 4)])


@invalid(DTypeError, *FORWARD, *TRANSPOSED)
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    x = d.given(d.values([d.small(), 2, *_sides(op_type, 2)]), "float64")
    x.var_type = x.var_type.but(dtype=d.values([]).dtype)
    return _plain(op_type, x)
