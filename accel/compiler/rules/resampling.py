"""Resizing, padding and warping images."""

from typing import Any

import numpy as np

from reffluid.core.errors import ShapeError
from reffluid.core.types import INT64
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import NotLowerable, Tensor
from . import axes
from .picking import after, declared, numbers, picked


@rule("bilinear_interp", "nearest_interp", "trilinear_interp", "bicubic_interp")
def resize(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, image = require_floats(x), Tensor(x.node, (x.shape[0], *declared(x)))
    try:
        changes = record.changes(x.type)
    except ShapeError:
        raise NotLowerable("its inputs do not fit it") from None
    for axis, size, wanted in changes:
        rows, inner = image.matrix(axis), after(image, axis)
        positions, weights = record.taps(size, wanted)
        taps = [picked(rows, tap, inner) for tap in positions]
        if weights is not None:
            factors = [numbers(each.repeat(inner), dtype) for each in weights]
            taps = [tap * factor for tap, factor in zip(taps, factors, strict=True)]
        image = Tensor(g.total(taps), (*image.shape[:axis], wanted, *image.shape[axis + 1 :]))
    return image


@rule("pad2d")
def pad2d(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, _ = require_floats(x), declared(x)
    if not record.paddings:
        raise NotLowerable("its inputs do not fit it")
    _, channels, sizes = record.split_shape(x=x.type)
    positions, inner = record.positions(sizes), channels if record.channels_last else 1
    out = picked(x.matrix(1 if record.channels_last else 2), positions, inner)
    if record.mode == "constant" and record.pad_value != 0:
        out += numbers(np.where(positions < 0, record.pad_value, 0).repeat(inner), dtype)
    return x.with_node(out, (x.shape[0], *record.infer(x.type).shape[1:]))


@rule("affine_grid")
def affine_grid(lowering: Lowering, record: Any, theta: Tensor) -> Tensor:
    dtype = require_floats(theta)
    if not record.output_shape or declared(theta) != (2, 3):
        raise NotLowerable("its inputs do not fit it")
    height, width, _ = (points := record.points()).shape
    columns = g.reshape(numbers(np.moveaxis(points, -1, 0), dtype), 3, height * width)
    planes = Tensor(g.matmul(theta.matrix(2), columns), (theta.shape[0], 2, height, width))
    grid = axes.moved(planes, 1, -1)
    return theta.with_node(grid.node, grid.shape)


@rule("grid_sampler")
def grid_sampler(lowering: Lowering, x: Tensor, grid: Tensor) -> Tensor:
    require_floats(x, grid)
    require_whole_batch(x, grid)
    (channels, height, width), (rows, columns, _) = declared(x), declared(grid)
    if height * width > 2**24:  # the index of a pixel is worked out in floats
        raise NotLowerable("its images are too large")
    pixels, batch = axes.moved(x, 1, -1).matrix(3), x.shape[0]
    lowering.require_equal(grid.shape[0], batch)
    xs, ys = g.split(g.reshape(grid.node, product([batch, rows, columns]), 2), 2)
    starts = host(_plane_starts, value_of(batch), height * width, rows * columns)
    first, terms = g.table(p.Table(starts), xs.rows), []
    for row, has_row, row_weight in _neighbours(ys, height):
        for column, has_column, column_weight in _neighbours(xs, width):
            is_inside = has_row * has_column
            index = g.convert(select(is_inside, row * width + column, 0), INT64) + first
            values = select(is_inside, g.gather(pixels, index), 0)
            terms.append(values * (column_weight * row_weight))
    out = axes.moved(Tensor(g.total(terms), (batch, rows, columns, channels)), -1, 1)
    return x.with_node(out.node, out.shape)


def _neighbours(coordinates: Node, size: int) -> list[tuple[Node, Node, Node]]:
    """The pixels on either side of each point: their numbers, whether they exist, their weights."""
    places = (coordinates + 1) * ((size - 1) / 2)
    first = g.apply("floor", places)
    return [
        (pixel, g.apply("greater_equal", pixel, 0) * g.apply("greater", size, pixel), weight)
        for pixel, weight in [(first, 1 - (places - first)), (first + 1, places - first)]
    ]


def _plane_starts(batch: int, plane: int, points: int) -> Array:
    return (np.arange(batch) * plane).repeat(points)
