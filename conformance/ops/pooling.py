"""Pooling, and images as sequences of windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .windows import Windows, images, windows

DIMENSIONS = {"pool2d": 2, "pool3d": 3}
WITH_INDEX = {"max_pool2d_with_index": 2, "max_pool3d_with_index": 3}


@valid(*DIMENSIONS)
def pool(d: Draw, op_type: str) -> Variable:
    where = windows(d, DIMENSIONS[op_type])
    channels = d.small() if d.scale != "large" else 20
    if d.choice(False, False, False, True):
        x, size = images(d, channels, where.sizes, where.data_format), _pooled_size(d, where)
        attrs = {"pooling_type": d.choice("avg", "max"), "data_format": where.data_format}
        return d.op(op_type, {"X": x}, ksize=size, adaptive=True, exclusive=d.flag(), **attrs)[0]
    return getattr(L, op_type)(
        images(d, channels, where.sizes, where.data_format),
        where.kernels,
        d.choice("max", "avg"),
        where.strides,
        where.padding,
        global_pooling=d.choice(False, False, False, True),
        ceil_mode=where.padding != "VALID" and d.flag(),  # Fluid refuses the two together
        exclusive=d.flag(),
        data_format=where.data_format,
    )


def _pooled_size(d: Draw, where: Windows) -> list[int]:
    """Sometimes larger than the image."""
    return [d.integer(1, size + 1) for size in where.sizes]


@valid(*WITH_INDEX)
def pool_with_index(d: Draw, op_type: str) -> Sequence[Variable]:
    count = WITH_INDEX[op_type]
    where = windows(d, count)
    x = images(d, d.small(), where.sizes)
    if not d.flag():
        return getattr(L, f"adaptive_pool{count}d")(x, _pooled_size(d, where), require_index=True)
    attrs = {"ksize": where.kernels, "strides": where.strides}
    paddings, whole = d.rng.integers(0, 2, count).tolist(), d.choice(False, False, True)
    return d.op(op_type, {"X": x}, "Out Mask", paddings=paddings, global_pooling=whole, **attrs)


@invalid(ShapeError, *WITH_INDEX)
def there_are_no_pixels(d: Draw, op_type: str) -> Variable:
    count = WITH_INDEX[op_type]
    x = declared_as(d.floats(d.small(), 2, *[0] * count), -1, 2, *[-1] * count)
    return getattr(L, f"adaptive_pool{count}d")(x, 1)


@valid("unfold")
def unfold(d: Draw, op_type: str) -> Variable:
    where = windows(d, 2, dilated=True)
    paddings = d.rng.integers(0, 3, d.choice(2, 4)).tolist() if d.flag() else 0
    x = images(d, d.small(), where.sizes)
    return L.unfold(x, where.kernels, where.strides, paddings, where.dilations)


@invalid(ShapeError, *DIMENSIONS, "unfold")
def window_is_too_large(d: Draw, op_type: str) -> Variable:
    count = DIMENSIONS.get(op_type, 2)
    x = d.floats(d.small(), 2, *[d.choice(1, 2)] * count)
    return getattr(L, op_type)(declared_as(x, -1, 2, *[-1] * count), 3)


@invalid(ShapeError, *DIMENSIONS, "im2sequence", "unfold")
def an_axis_is_missing(d: Draw, op_type: str) -> Variable:
    sides = [d.small()] * DIMENSIONS.get(op_type, 2)
    return getattr(L, op_type)(declared_as(d.floats(2, *sides), -1, 1, *sides), 1)


@invalid(DTypeError, *DIMENSIONS)
def integers(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.ints(9, d.small(), 1, *[2] * DIMENSIONS[op_type]), 2)


@valid("im2sequence")
def im2sequence(d: Draw, op_type: str) -> Variable:
    where = windows(d, 2)
    x = images(d, d.small(), where.sizes)
    padding = d.rng.integers(0, 3, d.choice(2, 4)).tolist() if d.flag() else 0
    cropping: dict[str, Any] = {}
    if d.choice(False, False, True):
        shrunk = [d.choice(1, 2), d.choice(1, 3)]
        low, high = np.multiply(where.kernels, shrunk), np.multiply(where.sizes, shrunk)
        sizes = d.rng.integers(low, high + 1, (len(d.feeds[x.name].data), 2))
        cropping = {"input_image_size": d.given(sizes, grad=False), "out_stride": shrunk}
    return L.im2sequence(x, where.kernels, where.strides, padding, **cropping)


@invalid(RangeError, "im2sequence")
def true_size_does_not_fit(d: Draw, op_type: str) -> Variable:
    side = d.small()
    sizes = d.given([[side, side], [side, d.choice(side + 1, -1)]], grad=False)
    return L.im2sequence(d.floats(2, 1, side, side), input_image_size=sizes)


@invalid(ShapeError, "im2sequence")
def true_sizes_are_too_few(d: Draw, op_type: str) -> Variable:
    sizes = declared_as(d.given([[2, 2]], grad=False), -1, 2)
    return L.im2sequence(d.floats(1 + d.small(), 1, 2, 2), input_image_size=sizes)
