"""Weighing, choosing among, comparing and shuffling channels."""

from collections.abc import Callable

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .windows import channelled, images, misdeclared, sides


@valid("prelu")
def prelu(d: Draw, op_type: str) -> Variable:
    return L.prelu(channelled(d, d.small()), d.choice("channel", "all", "element"))


@valid("affine_channel")
def affine_channel(d: Draw, op_type: str) -> Variable:
    channels, layout = d.small(), d.choice("NCHW", "NHWC")
    x = channelled(d, channels, layout)
    return L.affine_channel(x, d.floats(channels), d.floats(channels), layout)


@valid("maxout")
def maxout(d: Draw, op_type: str) -> Variable:
    groups, layout = d.choice(2, 3, 1), d.choice("NCHW", "NHWC")
    x = channelled(d, groups * d.small(), layout)
    return L.maxout(x, groups, axis=1 if layout == "NCHW" else -1)


@valid("fsp")
def fsp(d: Draw, op_type: str) -> Variable:
    x = images(d, d.small(), sizes := sides(d))
    return L.fsp_matrix(x, d.floats(len(d.feeds[x.name].data), d.small(), *sizes))


@valid("similarity_focus")
def similarity_focus(d: Draw, op_type: str) -> Variable:
    x, axis = images(d, d.small(), sides(d)), d.integer(1, 3)
    return L.similarity_focus(x, axis, d.rng.integers(0, x.shape[axis], d.choice(1, 2)).tolist())


@invalid(RangeError, "similarity_focus")
def index_is_out_of_range(d: Draw, op_type: str) -> Variable:
    return L.similarity_focus(misdeclared(d, [2, 2, 2], [-1, 2, 2]), 1, [0, 2])


@valid("shuffle_channel")
def shuffle_channel(d: Draw, op_type: str) -> Variable:
    group = d.choice(2, 3, 1)
    return L.shuffle_channel(images(d, group * d.small(), sides(d)), group)


@valid("pixel_shuffle")
def pixel_shuffle(d: Draw, op_type: str) -> Variable:
    factor = d.choice(2, 3, 1)
    return L.pixel_shuffle(images(d, factor**2 * d.choice(1, 2), sides(d)), factor)


@valid("space_to_depth")
def space_to_depth(d: Draw, op_type: str) -> Variable:
    block = d.choice(2, 3, 1)
    sizes = [block * (side // block + 1) for side in sides(d)]
    return L.space_to_depth(images(d, block**2 * d.choice(1, 2), sizes), block)


@valid("temporal_shift")
def temporal_shift(d: Draw, op_type: str) -> Variable:
    frames, clips, shape = d.choice(2, 3, 1), d.choice(1, 2, 3, 0), [d.choice(4, 7, 1), *sides(d)]
    x = (
        d.floats(*shape, lengths=[[frames] * clips])
        if clips > 2
        else d.floats(frames * clips, *shape)
    )
    return L.temporal_shift(x, frames, d.choice(0.25, 0.15, 0.5))


@invalid(ShapeError, "temporal_shift")
def a_clip_is_short(d: Draw, op_type: str) -> Variable:
    return L.temporal_shift(misdeclared(d, [4, 1, 1], [4, 1, 1]), 5)


OF_FOUR_CHANNELS: dict[str, Callable[[Draw, Variable], Variable]] = {
    "prelu": lambda d, x: L.prelu(x, d.choice("channel", "element")),
    "affine_channel": lambda d, x: L.affine_channel(x, d.floats(4), d.floats(4)),
    "maxout": lambda d, x: L.maxout(x, 2),
    "shuffle_channel": lambda d, x: L.shuffle_channel(x, 2),
    "pixel_shuffle": lambda d, x: L.pixel_shuffle(x, 2),
    "space_to_depth": lambda d, x: L.space_to_depth(x, 2),
}


@invalid(ShapeError, *OF_FOUR_CHANNELS)
def channels_differ(d: Draw, op_type: str) -> Variable:
    return OF_FOUR_CHANNELS[op_type](d, misdeclared(d, [3, 2, 2], [4, 2, 2]))


@invalid(DTypeError, "prelu", "affine_channel", "maxout")
def integers(d: Draw, op_type: str) -> Variable:
    return OF_FOUR_CHANNELS[op_type](d, t.integers_declared_as_floats(d, d.small(), 4, 2, 2))


@invalid(ShapeError, "fsp")
def sizes_differ(d: Draw, op_type: str) -> Variable:
    return L.fsp_matrix(d.floats(2, 1, 2, 3), t.declared(d.floats(2, 1, 3, 2), -1, 1, 2, 3))
