"""Ops that join tensors along an axis, or cut one apart."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.values import Array

from .. import graph as g
from ..host import Dim, GuardFailed, host, open_size, value_of, varying_axes
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import Level, NotLowerable, Tensor
from . import axes


def _resized(shape: axes.Shape, axis: int, size: Dim) -> axes.Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _among_columns(shape: axes.Shape, axis: int) -> int:
    """Where an axis of fixed size has to be moved, so that no size after it varies."""
    return max(axis, varying_axes(shape) - 1)


def joined(lowering: Lowering, x: Sequence[Tensor], axis: int) -> Tensor:
    if len({part.dtype for part in x}) > 1:
        raise NotLowerable("its inputs do not fit it")
    if axis == 0:
        require_whole_batch(*x)
    first, sizes = x[0].shape, [part.shape[axis] for part in x]
    for part in x[1:]:
        lowering.require_same_shape(_resized(first, axis, 1), _resized(part.shape, axis, 1))
    parts = [axes.shaped(part.node, _resized(first, axis, part.shape[axis])) for part in x]
    shape = _resized(first, axis, axes.added(sizes))
    if len(x) == 1:
        return parts[0]
    if varying_axes(sizes):
        edges = [value_of(axes.added(sizes[:k])) for k in range(len(x) + 1)]
        cuts = [{axis: (start, stop, 1)} for start, stop in pairwise(edges)]
        padded = [axes.embedded(part, cut, shape) for part, cut in zip(parts, cuts, strict=True)]
        return Tensor(g.total([part.node for part in padded]), shape)
    at = _among_columns(shape, axis)
    parts = [axes.moved(part, axis, at) for part in parts]
    whole = g.concat([part.matrix(at) for part in parts])
    return axes.moved(Tensor(whole, _resized(parts[0].shape, at, shape[axis])), at, axis)


@rule("concat")
def concat(lowering: Lowering, record: Any, x: list[Tensor]) -> Tensor:
    axis = record.axis % len(x[0].shape)
    out = joined(lowering, x, axis)
    if axis or len({len(part.lod) for part in x}) > 1:
        return axes.with_lod_of(lowering, x[0], out)
    return Tensor(out.node, out.shape, tuple(map(_joined_level, *(part.lod for part in x))))


def _joined_level(*levels: Level) -> Level:
    offsets = host(_joined_offsets, *(level.offsets for level in levels))
    count = value_of(axes.added([level.sequences for level in levels]))
    return Level(offsets, open_size(count, "joined sequences"))


def _joined_offsets(*offsets: Array) -> Array:
    return np.concatenate([[0], *map(np.diff, offsets)]).cumsum()


@rule("stack")
def stack(lowering: Lowering, record: Any, x: list[Tensor]) -> Tensor:
    axis = record.axis % (len(x[0].shape) + 1)
    parts = [Tensor(part.node, (*part.shape[:axis], 1, *part.shape[axis:])) for part in x]
    out = joined(lowering, parts, axis)
    return Tensor(out.node, out.shape, x[0].lod if axis else ())


def _cut_apart(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    """Parts of fixed size. They are views of columns, so that their gradients join in one pass."""
    at = _among_columns(x.shape, axis)
    whole, edges = axes.moved(x, axis, at), accumulate(sizes, initial=0)
    return [axes.moved(axes.sliced(whole, {at: (*pair, 1)}), at, axis) for pair in pairwise(edges)]


@rule("split")
def split(lowering: Lowering, record: Any, x: Tensor) -> list[Tensor]:
    axis = record.axis % len(x.shape)
    if axis == 0:
        require_whole_batch(x)
    if isinstance(length := x.shape[axis], int):
        parts = _cut_apart(x, axis, record.sizes(length))
    else:
        edges = [host(_edge, record, value_of(length), k) for k in range(len(record.sizes(-1)) + 1)]
        lowering.guard(int, edges[-1])
        parts = []
        for start, stop in pairwise(edges):
            size = open_size(host(int.__sub__, stop, start), f"part({length})")
            parts.append(axes.sliced_to(x, {axis: (start, stop, 1)}, _resized(x.shape, axis, size)))
    return [axes.with_lod_of(lowering, x, part) for part in parts]


def _edge(record: Any, length: int, part: int) -> int:
    try:
        return sum(record.sizes(length)[:part])
    except ReffluidError:
        raise GuardFailed from None


@rule("unstack")
def unstack(lowering: Lowering, record: Any, x: Tensor) -> list[Tensor]:
    axis = record.axis % len(x.shape)
    lowering.require_equal(x.shape[axis], record.num)
    whole = axes.shaped(x.node, _resized(x.shape, axis, record.num))
    shape = x.shape[:axis] + x.shape[axis + 1 :] or (1,)
    return [Tensor(part.node, shape) for part in _cut_apart(whole, axis, [1] * record.num)]
