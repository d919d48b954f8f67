"""Layers that resize or warp images.

A new size is `out_shape`, a list or a Variable, or else the old one times `scale`. When the program
runs, a Variable given as `actual_shape` replaces it, and the declared shape stays as it was.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import ProgramError, ShapeError
from ...core.variable import Variable
from .._builder import Builder, plain
from .._training import is_number
from ._image import Image, per_axis

__all__ = [
    "affine_grid",
    "grid_sampler",
    "image_resize",
    "image_resize_short",
    "interpolate",
    "resize_bilinear",
    "resize_nearest",
    "resize_trilinear",
]

Sizes = Sequence[int | Variable] | Variable | None

_METHODS = ("BILINEAR", "TRILINEAR", "NEAREST", "BICUBIC")


def image_resize(
    input: Variable,
    out_shape: Sizes = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    """Resize by "BILINEAR", "NEAREST", "BICUBIC" or, for volumes, "TRILINEAR" interpolation.

    With `align_corners`, the corner pixels stay in place. Without it, `align_mode` 0 lines up the
    centres of the pixels, and 1 their starts.
    """
    if resample not in _METHODS:
        raise ProgramError(f"resample cannot be {resample!r}.", fix=f"use one of {_METHODS}.")
    count, method = 3 if resample == "TRILINEAR" else 2, resample.lower()
    Image(input, count, data_format)
    builder, inputs = Builder(f"{method}_interp", name), dict[str, Any](X=input)
    attrs: dict[str, Any] = {"out_d": -1, "out_h": -1, "out_w": -1}
    if out_shape is not None:
        sizes = _sizes(builder, inputs, out_shape, count)
        attrs.update(zip(list(attrs)[-count:], sizes, strict=True))
    elif isinstance(scale, Variable) or (is_number(plain(scale)) and plain(scale) > 0):
        attrs["scale"] = float(builder.tensor_or_attr(inputs, scale, "Scale", unknown=0))
    elif scale is not None or actual_shape is None:
        raise ProgramError(
            f"the new size cannot be told from scale={scale!r}.",
            fix="give out_shape, or a scale above 0.",
        )
    if actual_shape is not None:
        if not isinstance(actual_shape, Variable):
            raise ProgramError("actual_shape must be a Variable.", fix="give a list as out_shape.")
        _sizes(builder, inputs, actual_shape, count)
    attrs |= {"align_corners": align_corners, "align_mode": align_mode, "interp_method": method}
    return builder.op(f"{method}_interp", inputs, data_layout=data_format.replace("D", ""), **attrs)


interpolate = image_resize


def _sizes(builder: Builder, inputs: dict[str, Any], out_shape: Any, count: int) -> list[int]:
    """What is known of `out_shape` now. Any tensors in it go into `inputs`."""
    sizes = builder.tensor_or_attr(inputs, out_shape, "OutSize", "SizeTensor")
    if isinstance(out_shape, Variable):
        return [-1] * count
    if not isinstance(out_shape, Sequence | np.ndarray) or len(out_shape) != count:
        raise ShapeError(
            f"out_shape cannot be {out_shape!r}.",
            fix=f"give {count} sizes, without the batch and the channels.",
        )
    if any(is_number(size) and size < 1 for size in out_shape):
        raise ShapeError(f"out_shape cannot be {sizes}.", fix="give sizes of 1 or more.")
    return per_axis([int(n) if isinstance(n, float) else n for n in sizes], count, "out_shape")


def resize_bilinear(
    input: Variable,
    out_shape: Sizes = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    """`image_resize` with "BILINEAR"."""
    options = actual_shape, align_corners, align_mode, data_format
    return image_resize(input, out_shape, scale, name, "BILINEAR", *options)


def resize_trilinear(
    input: Variable,
    out_shape: Sizes = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
) -> Variable:
    """`image_resize` with "TRILINEAR"."""
    options = actual_shape, align_corners, align_mode, data_format
    return image_resize(input, out_shape, scale, name, "TRILINEAR", *options)


def resize_nearest(
    input: Variable,
    out_shape: Sizes = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    """`image_resize` with "NEAREST"."""
    options = actual_shape, align_corners, 1, data_format
    return image_resize(input, out_shape, scale, name, "NEAREST", *options)


def image_resize_short(input: Variable, out_short_len: int, resample: str = "BILINEAR") -> Variable:
    """Resize in proportion, so that the shorter side has `out_short_len` pixels."""
    sizes = Image(input, 2, "NCHW").sizes
    if min(sizes) < 1:
        raise ShapeError(
            f"image_resize_short cannot tell the shorter of the sides {list(sizes)}.",
            fix="declare the height and the width as numbers, or use image_resize.",
        )
    factor = out_short_len / min(sizes)
    return image_resize(input, [int(size * factor + 0.5) for size in sizes], resample=resample)


def affine_grid(
    theta: Variable, out_shape: Sequence[int] | Variable, name: str | None = None
) -> Variable:
    """The points, for `grid_sampler`, to which [batch, 2, 3] matrices move an image's pixels.

    `out_shape` is batch, channels, height, width. As in Fluid, `name` has no effect.
    """
    inputs = {"Theta": theta}
    if isinstance(out_shape, Variable):
        inputs["OutputShape"], out_shape = out_shape, []
    builder = Builder("affine_grid")
    return builder.op_with_outputs("affine_grid", inputs, "Output", output_shape=out_shape)[0]


def grid_sampler(x: Variable, grid: Variable, name: str | None = None) -> Variable:
    """Each image at the points (x, y) of its grid, where -1 and 1 are its first and last pixels."""
    builder = Builder("grid_sampler", name)
    return builder.op_with_outputs("grid_sampler", {"X": x, "Grid": grid}, "Output")[0]
