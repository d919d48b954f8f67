"""Layers that weigh, choose among, compare or shuffle the channels of images."""

from collections.abc import Sequence
from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from ...ops.checks import positive_axis
from ...ops.windows import channel_count
from .._builder import Builder
from ..initializer import Constant
from ._arguments import shape_of

__all__ = [
    "affine_channel",
    "fsp_matrix",
    "maxout",
    "pixel_shuffle",
    "prelu",
    "shuffle_channel",
    "similarity_focus",
    "space_to_depth",
    "temporal_shift",
]


def prelu(x: Variable, mode: str, param_attr: Any = None, name: str | None = None) -> Variable:
    """A leaky relu that learns its slope: one for "all", for each "channel" or each "element"."""
    builder, shape = Builder("prelu", name), [1, *shape_of(x)[1:]]
    if mode != "element":
        shape = [1, channel_count(x.var_type), 1, 1] if mode == "channel" else [1]
    alpha = builder.weight(param_attr, shape, x.dtype, Constant(0.25))
    return builder.op("prelu", {"X": x, "Alpha": alpha}, mode=mode)


def affine_channel(
    x: Variable,
    scale: Variable | None = None,
    bias: Variable | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Variable:
    """act(x * scale + bias), where the last two have a number for each channel."""
    if scale is None or bias is None:
        raise ProgramError(
            "affine_channel needs both a scale and a bias.",
            fix="make them with layers.create_parameter([channels], dtype).",
        )
    builder, inputs = Builder("affine_channel", name), {"X": x, "Scale": scale, "Bias": bias}
    return builder.activate(builder.op("affine_channel", inputs, data_layout=data_layout), act)


def maxout(x: Variable, groups: int, name: str | None = None, axis: int = 1) -> Variable:
    """The maximum of each run of `groups` channels, which lie along `axis`."""
    axis = positive_axis(axis, len(shape_of(x)))
    return Builder("maxout", name).op("maxout", {"X": x}, groups=groups, axis=axis)


def fsp_matrix(x: Variable, y: Variable) -> Variable:
    """For each channel of x and each of y, the mean of their product over all pixels."""
    return Builder("fsp_matrix").op("fsp", {"X": x, "Y": y})


def similarity_focus(
    input: Variable, axis: int, indexes: Sequence[int], name: str | None = None
) -> Variable:
    """Marks the largest elements that share no row or column, in the matrices at `indexes`."""
    builder = Builder("similarity_focus", name)
    return builder.op("similarity_focus", {"X": input}, axis=axis, indexes=indexes)


def shuffle_channel(x: Variable, group: int, name: str | None = None) -> Variable:
    """Cut the channels into `group` runs, and take one from each run in turn."""
    return Builder("shuffle_channel", name).op("shuffle_channel", {"X": x}, group=group)


def pixel_shuffle(x: Variable, upscale_factor: int) -> Variable:
    """Trade channels for pixels: [n, c * r * r, h, w] -> [n, c, h * r, w * r]."""
    return Builder("pixel_shuffle").op("pixel_shuffle", {"X": x}, upscale_factor=upscale_factor)


def space_to_depth(x: Variable, blocksize: int, name: str | None = None) -> Variable:
    """Darknet's "reorg": [n, c, h, w] -> [n, c * b * b, h / b, w / b], where b * b divides c."""
    return Builder("space_to_depth", name).op("space_to_depth", {"X": x}, blocksize=blocksize)


def temporal_shift(
    x: Variable, seg_num: int, shift_ratio: float = 0.25, name: str | None = None
) -> Variable:
    """In clips of `seg_num` images, move a share of the channels a frame later, and one earlier."""
    builder = Builder("temporal_shift", name)
    return builder.op("temporal_shift", {"X": x}, seg_num=seg_num, shift_ratio=shift_ratio)
