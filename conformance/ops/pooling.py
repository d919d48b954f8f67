"""Pooling, and images as sequences of windows."""

from typing import Any

import numpy as np

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .windows import images, windows

DIMENSIONS = {"pool2d": 2, "pool3d": 3}


@valid(*DIMENSIONS)
def pool(d: Draw, op_type: str) -> Variable:
    where = windows(d, DIMENSIONS[op_type])
    channels = d.small() if d.scale != "large" else 20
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


@invalid(ShapeError, *DIMENSIONS)
def window_is_too_large(d: Draw, op_type: str) -> Variable:
    count = DIMENSIONS[op_type]
    x = d.floats(d.small(), 2, *[d.choice(1, 2)] * count)
    return getattr(L, op_type)(declared_as(x, -1, 2, *[-1] * count), 3)


@invalid(ShapeError, *DIMENSIONS, "im2sequence")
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
