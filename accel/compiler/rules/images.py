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
from ..algorithms.images import Filtering, WindowMax, WindowSum
from ..graph import Node
from ..host import host
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor
from .axes import moved


@rule("conv2d", "depthwise_conv2d", "conv3d")
def convolution(lowering: Lowering, record: Any, input: Tensor, filter: Tensor) -> Tensor:
    images, weights = _channels_first(record, input), _weights(input, filter)
    axes = record.axes(images.shape[2:], filter.shape[2:], record.dilations)
    out = _filtering(record, filter, axes).responses(images.matrix(), weights, _table(axes))
    shape = (images.shape[0], filter.shape[0], *(axis.count for axis in axes))
    return _in_data_format(record, images.with_node(out, shape))


@rule("conv2d_transpose", "depthwise_conv2d_transpose")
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
    planes, sizes = images.matrix(2), images.type.shape[2:]
    if record.global_pooling:
        axes = [Axis(size, size, 1, 1, 0, 0) for size in sizes]
    else:
        axes = [replace(a, round_up=record.ceil_mode) for a in record.axes(sizes, record.ksize)]
    plane, elements, places = _measures(axes)
    if record.pooling_type == "avg" and record.global_pooling:
        out = g.row_sum(planes) / plane
    else:
        kind = WindowMax if record.pooling_type == "max" else WindowSum
        out = Node(
            kind(plane, elements, places), [planes, _table(axes)], planes.rows, places, dtype
        )
        if kind is WindowSum:
            counts = g.table(p.Table(host(_real_counts, tuple(axes), dtype)), places, dtype)
            out = out / (g.reshape(counts, 1, places) if record.exclusive else elements)
    shape = (*images.shape[:2], *(axis.count for axis in axes))
    return _in_data_format(record, images.with_node(out, shape))


def _channels_first(record: Any, x: Tensor) -> Tensor:
    if -1 in x.type.shape[1:]:
        raise NotLowerable("the size of its images is not declared")
    return replace(moved(x, -1, 1), lod=x.lod) if record.data_format.endswith("C") else x


def _in_data_format(record: Any, x: Tensor) -> Tensor:
    if record.data_format.endswith("C"):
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


@functools.lru_cache(256)
def _real_counts(axes: tuple[Axis, ...], dtype: np.dtype) -> Array:
    return (_window_offsets(axes) >= 0).sum(0).astype(dtype)
