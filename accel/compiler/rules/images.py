"""Convolution and pooling. Where the windows lie is a table, made once for each geometry."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reffluid.core.types import INT32
from reffluid.core.values import Array
from reffluid.ops.windows import Axis

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..algorithms.images import Filtering, WindowMax, WindowSum
from ..graph import Node
from ..host import host, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import NotLowerable, Tensor
from .axes import moved
from .lengths import level_of, rows_of
from .picking import declared, numbers, picked, windows_along


@rule("conv2d", "depthwise_conv2d", "conv3d")
def convolution(lowering: Lowering, record: Any, input: Tensor, filter: Tensor) -> Tensor:
    images, weights = _channels_first(record, input), _weights(input, filter)
    axes = record.axes(images.shape[2:], filter.shape[2:], record.dilations)
    out = _filtering(record, filter, axes).responses(images.matrix(), weights, _table(axes))
    shape = (images.shape[0], filter.shape[0], *(axis.count for axis in axes))
    return _in_data_format(record, images.with_node(out, shape))


@rule("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def transposed_convolution(
    lowering: Lowering, record: Any, input: Tensor, filter: Tensor
) -> Tensor:
    responses, weights = _channels_first(record, input), _weights(input, filter)
    _, channels, sizes = record.split_shape(out=record.infer(input.type, filter.type))
    axes = record.axes(responses.shape[2:], filter.shape[2:], record.dilations)
    axes = [replace(axis, size=size) for axis, size in zip(axes, sizes, strict=True)]
    out = _filtering(record, filter, axes).images(responses.matrix(), weights, _table(axes))
    return _in_data_format(record, Tensor(out, (responses.shape[0], channels, *sizes)))


@rule("pool2d", "pool3d")
def pool(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, images = require_floats(x), _channels_first(record, x)
    planes, (positions, counts) = images.matrix(2), _pooling_windows(record, images)
    if record.pooling_type == "max":
        out = windows_along(WindowMax, planes, positions)
    elif record.global_pooling:
        out = g.row_sum(planes) / planes.width
    else:
        only_real = record.exclusive or record.adaptive
        divisors = numbers((positions >= 0).sum(0), dtype) if only_real else len(positions)
        out = windows_along(WindowSum, planes, positions) / divisors
    return _in_data_format(record, images.with_node(out, (*images.shape[:2], *counts)))


@rule("max_pool2d_with_index", "max_pool3d_with_index")
def pool_with_index(lowering: Lowering, record: Any, x: Tensor) -> list[Tensor]:
    out, planes = pool(lowering, record.pooling, x), x.matrix(2)
    positions, _ = _pooling_windows(record.pooling, x)
    if planes.width > 2**24:
        raise NotLowerable("its images are too large")
    # Of the elements that are their window's maximum, or NaN, the first makes the highest bid.
    # As on the reference, padding is -infinity, and may be that first one.
    elements, places = np.indices((len(positions), positions.shape[1]))
    values = picked(planes, positions) + numbers(np.where(positions < 0, -np.inf, 0), x.dtype)
    is_maximal = g.apply("equal", values, picked(out.node, places))
    wins = select(g.apply("equal", values, values), is_maximal, 1)
    bids = wins * len(positions) - numbers(elements, x.dtype)
    own = elements * positions.shape[1] + places
    is_first = g.apply("equal", bids, picked(windows_along(WindowMax, bids, own), places))
    found = windows_along(WindowSum, is_first * numbers(positions, x.dtype), own)
    return [Tensor(out.node, out.shape), Tensor(g.convert(found, INT32), out.shape)]


@rule("unfold")
def unfold(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    positions = _window_offsets(tuple(record.window_axes(declared(x)[1:])))
    return Tensor(picked(x.matrix(2), positions), (x.shape[0], *record.infer(x.type).shape[1:]))


@rule("im2sequence")
def image_to_sequence(lowering: Lowering, record: Any, x: Tensor, y: Tensor | None) -> Tensor:
    require_floats(x)
    require_whole_batch(x)
    if y is not None:
        raise NotLowerable("the lengths of its sequences are data")
    channels, *sizes = declared(x)
    positions = _window_offsets(tuple(record.window_axes(sizes)))
    width, places = channels * len(positions), positions.shape[1]
    rows = moved(Tensor(picked(x.matrix(2), positions), (x.shape[0], width, places)), 1, 2)
    level = level_of(host(tables.even_offsets, value_of(x.shape[0]), places))
    return Tensor(g.reshape(rows.node, rows_of(level), width), (rows_of(level), width), (level,))


def _pooling_windows(record: Any, images: Tensor) -> tuple[Array, Sequence[int]]:
    """Their table, and how many there are along each axis."""
    sizes = images.type.shape[2:]
    if record.adaptive:
        return record.positions(sizes).reshape(-1, math.prod(record.ksize)), record.ksize
    axes = record.window_axes(sizes)
    return _window_offsets(tuple(axes)), [axis.count for axis in axes]


def _channels_first(record: Any, x: Tensor) -> Tensor:
    declared(x)
    return replace(moved(x, -1, 1), lod=x.lod) if record.channels_last else x


def _in_data_format(record: Any, x: Tensor) -> Tensor:
    if record.channels_last:
        return replace(moved(x, 1, -1), lod=x.lod)
    return x.with_node(x.matrix(2))  # a row for each plane, as a bias or a batch_norm will want it


def _weights(input: Tensor, filter: Tensor) -> Node:
    require_floats(input, filter)
    require_whole_batch(filter)
    if -1 in filter.type.shape:
        raise NotLowerable("the size of its filter is not declared")
    return filter.matrix()


def _filtering(record: Any, filter: Tensor, axes: Sequence[Axis]) -> Filtering:
    filters, group_channels = filter.type.shape[:2]
    return Filtering(*_measures(axes), group_channels * record.groups, filters, record.groups)


def _measures(axes: Sequence[Axis]) -> tuple[int, int, int]:
    """How many elements a plane has, how many a window has, and at how many places it lies."""
    per_axis = [(axis.size, axis.kernel, axis.count) for axis in axes]
    plane, elements, places = map(math.prod, zip(*per_axis, strict=True))
    if plane > np.iinfo(INT32).max:
        raise NotLowerable("its images are too large")
    return plane, elements, places


def _table(axes: Sequence[Axis]) -> Node:
    _, elements, places = _measures(axes)
    return g.table(p.Table(host(_window_offsets, tuple(axes))), elements * places, INT32)


@functools.lru_cache(256)
def _window_offsets(axes: tuple[Axis, ...]) -> Array:
    """[elements, places], as `algorithms.images` has it.

    >>> _window_offsets((Axis(size=3, kernel=2, stride=2, dilation=1, before=1, after=0),)).tolist()
    [[-1, 1], [0, 2]]
    """
    offsets = np.zeros((1, 1), np.int64)
    for axis in axes:
        starts = np.arange(axis.count) * axis.stride - axis.before
        along = (np.arange(axis.kernel) * axis.dilation)[:, None, None] + starts
        outer = offsets[:, None, :, None]
        is_real = (outer >= 0) & (along >= 0) & (along < axis.size)
        offsets = np.where(is_real, outer * axis.size + along, -1)
        offsets = offsets.reshape(len(outer) * axis.kernel, -1)
    return offsets.astype(INT32)
