"""Layers that crop, pad, tile or rotate a tensor, and those that measure one."""

from collections.abc import Sequence

import numpy as np

from ...core.variable import Variable
from ...ops.cropping import REST
from .._builder import Builder, as_list, current_block
from . import shaping
from ._arguments import shape_of
from .creation import Sizes, assign

__all__ = [
    "crop",
    "crop_tensor",
    "expand_as",
    "flip",
    "meshgrid",
    "pad_constant_like",
    "rank",
    "roll",
    "size",
]


def crop(
    x: Variable,
    shape: Sequence[int] | Variable | None = None,
    offsets: Sequence[int] | Variable | None = None,
    name: str | None = None,
) -> Variable:
    """The box of `shape` that starts at `offsets`. A Variable as `shape` gives its own shape."""
    axes, inputs = len(shape_of(x)), {"X": x}
    if isinstance(shape, Variable):
        inputs["Y"], shape = shape, []
    if isinstance(offsets, Variable):
        inputs["Offsets"], offsets = offsets, []
    sizes = [REST] * axes if shape is None else shape
    starts = [0] * axes if offsets is None else offsets
    return Builder("crop", name).op("crop", inputs, shape=sizes, offsets=starts)


def crop_tensor(
    x: Variable, shape: Sizes | None = None, offsets: Sizes | None = None, name: str | None = None
) -> Variable:
    """The box of `shape` that starts at `offsets`, where a size of -1 takes the rest."""
    builder, inputs, axes = Builder("crop_tensor", name), {"X": x}, len(shape_of(x))
    out = builder.temporary()
    offsets = [0] * axes if offsets is None else offsets
    shape = [REST] * axes if shape is None else shape
    starts = builder.tensor_or_attr(inputs, offsets, "Offsets", "OffsetsTensor")
    sizes = builder.tensor_or_attr(inputs, shape, "Shape", "ShapeTensor", unknown=0)
    starts, sizes = [] if "Offsets" in inputs else starts, [] if "Shape" in inputs else sizes
    return builder.op("crop_tensor", inputs, out=out, shape=sizes, offsets=starts)


def pad_constant_like(
    x: Variable, y: Variable, pad_value: float = 0.0, name: str | None = None
) -> Variable:
    """`y`, filled up at the end of each axis to the shape of `x`."""
    builder = Builder("pad_constant_like", name)
    return builder.op("pad_constant_like", {"X": x, "Y": y}, pad_value=pad_value)


def expand_as(x: Variable, target_tensor: Variable, name: str | None = None) -> Variable:
    """Tile `x` to the shape of `target_tensor`."""
    return Builder("expand_as", name).op("expand_as", {"X": x, "target_tensor": target_tensor})


def meshgrid(input: Sequence[Variable], name: str | None = None) -> list[Variable]:
    """A grid for each vector. Grid k has vector k along axis k, and repeats it along the others."""
    builder, vectors = Builder("meshgrid", name), as_list(input)
    grids = [builder.temporary() for _ in vectors]
    current_block().append_op("meshgrid", {"X": vectors}, {"Out": grids}, {})
    return grids


def flip(input: Variable, dims: int | Sequence[int], name: str | None = None) -> Variable:
    """Reverse the order along each of `dims`. `name` is the result's whole name."""
    builder = Builder("flip", name)
    return builder.op("flip", {"X": input}, out=builder.named(name), dims=as_list(dims))


def roll(
    input: Variable, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None
) -> Variable:
    """Rotate by each of `shifts` along its axis in `dims`; without them, as one flat vector."""
    builder, declared = Builder("roll"), shape_of(input)
    if dims is not None:
        out = builder.op("roll", {"X": input}, shifts=as_list(shifts), dims=as_list(dims))
        return shaping.reshape(out, [0] * len(declared), inplace=True)  # as Fluid's programs have
    out = builder.op(
        "roll", {"X": shaping.reshape(input, [-1, 1])}, shifts=as_list(shifts), dims=[0]
    )
    sizes = declared if declared.count(-1) < 2 else shaping.shape(input)
    shaping.reshape(out, sizes, inplace=True)
    out.var_type = out.var_type.but(shape=declared)
    return out


def rank(input: Variable) -> Variable:
    """The number of axes that `input` is declared with, as an int32 of shape []."""
    return assign(np.array(len(shape_of(input)), np.int32))


def size(input: Variable) -> Variable:
    """The number of elements that `input` has at run time, as int64 [1]."""
    return Builder("size").op("size", {"Input": input})
