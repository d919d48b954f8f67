"""Resizing and warping images."""

from typing import Any

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .windows import images, misdeclared, sides

RESIZING = {"bilinear_interp": 2, "nearest_interp": 2, "trilinear_interp": 3, "bicubic_interp": 2}


def _resized(op_type: str, x: Variable, last: bool = False, **options: Any) -> Variable:
    resample, count = op_type.removesuffix("_interp").upper(), RESIZING[op_type]
    data_format = f"N{'DHW'[-count:]}C" if last else f"NC{'DHW'[-count:]}"
    return L.interpolate(x, resample=resample, data_format=data_format, **options)


@valid(*RESIZING)
def resize(d: Draw, op_type: str) -> Variable:
    count, last = RESIZING[op_type], d.choice(False, True, False)
    sizes, wanted = sides(d, count), sides(d, count)
    x = images(d, d.small(), sizes, "NHWC" if last else "NCHW")
    options: dict[str, Any] = {"align_corners": d.flag(), "align_mode": d.choice(1, 0)}
    form = d.choice("out_shape", "scale", "out_shape", "scale", "out_shape", "actual_shape")
    if form == "scale":
        scale = d.choice(2.0, 1.5, 0.7 if min(sizes) > 1 else 1.0)
        options[form] = t.maybe_scalar(d, scale, "float32")
    else:
        options[form] = (
            t.maybe_sizes(d, wanted) if form == "out_shape" else d.given(wanted, "int32")
        )
    return _resized(op_type, x, last, **options)


@invalid(ShapeError, *RESIZING)
def no_pixels_are_left(d: Draw, op_type: str) -> Variable:
    count = RESIZING[op_type]
    return _resized(op_type, images(d, 1, [d.small()] * count), scale=0.2)


@invalid(ShapeError, *RESIZING)
def sizes_are_too_many(d: Draw, op_type: str) -> Variable:
    count = RESIZING[op_type]
    return _resized(op_type, images(d, 1, [2] * count), out_shape=d.given([2] * 4, "int32"))


@invalid(DTypeError, "bilinear_interp", "trilinear_interp", "bicubic_interp")
def integers(d: Draw, op_type: str) -> Variable:
    return _resized(op_type, d.ints(9, d.small(), 1, *[2] * RESIZING[op_type]), scale=2)


@valid("affine_grid")
def affine_grid(d: Draw, op_type: str) -> Variable:
    theta, shape = images(d, 2, [3]), [2, 1, *sides(d)]
    return L.affine_grid(theta, d.given(shape, "int32") if d.integer(0, 3) == 2 else shape)


@invalid(ShapeError, "affine_grid")
def matrices_are_transposed(d: Draw, op_type: str) -> Variable:
    return L.affine_grid(misdeclared(d, [3, 2], [2, 3]), [1, 1, 2, 2])


@invalid(ShapeError, "affine_grid")
def out_shape_has_no_batch(d: Draw, op_type: str) -> Variable:
    return L.affine_grid(d.floats(d.small(), 2, 3), d.given([2, 2], "int32"))


@valid("grid_sampler")
def grid_sampler(d: Draw, op_type: str) -> Variable:
    x, reach = images(d, d.small(), sizes := sides(d)), d.choice(1, 2)
    shape = len(d.feeds[x.name].data), *(sides(d) if d.flag() else sizes), 2
    return L.grid_sampler(x, d.floats(*shape, low=-reach, high=reach))


@invalid(ShapeError, "grid_sampler")
def batches_differ(d: Draw, op_type: str) -> Variable:
    grid = t.declared(d.floats(5, 2, 2, 2), -1, 2, 2, 2)
    return L.grid_sampler(misdeclared(d, [1, 2, 2], [1, 2, 2]), grid)
