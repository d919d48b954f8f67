"""Ops that move, repeat, drop or surround the elements of one tensor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reffluid.core.types import INT64
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..algorithms.layout import Cut
from ..host import Dim, host, product, value_of, varying_axes
from ..lowering import Lowering, require_whole_batch, rule
from ..maps import select
from ..padding import number
from ..symbolic import NotLowerable, Tensor
from . import axes


@rule("transpose2", "transpose")
def transpose(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    return axes.transposed(x, record.order(len(x.shape)))


@rule("reverse")
def reverse(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    cuts: dict[int, Cut] = dict.fromkeys(record.axes(len(x.shape)), (None, None, -1))
    return axes.sliced_to(x, cuts, x.shape) if cuts else Tensor(x.node, x.shape)


@rule("slice", "strided_slice", computed="starts ends")
def slice_(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    along = [axis % len(input.shape) for axis in record.axes]
    if 0 in along:
        require_whole_batch(input)
    if not all(len(bounds) == len(along) for bounds in record.bounds()):
        raise NotLowerable("its bounds are missing")
    cut, starts, ends = input, list(record.starts), list(record.ends)
    for k, axis in enumerate(along):
        if isinstance(starts[k], Tensor) and axis in record.decrease_axis:
            cut, starts[k], ends[k] = _picked(lowering, cut, axis, starts[k]), 0, 1
    if any(isinstance(bound, Tensor) for bound in starts + ends):
        raise NotLowerable("only the run can tell how large its result is")
    key = replace(record, starts=tuple(starts), ends=tuple(ends)).key(cut.type.shape)
    out = axes.sliced(cut, {k: (key[k].start, key[k].stop, key[k].step) for k in along})
    for axis in set(record.decrease_axis) & set(range(len(input.shape))):
        lowering.require_equal(out.shape[axis], 1)
    shape = tuple(dim for k, dim in enumerate(out.shape) if k not in record.decrease_axis) or (1,)
    out = Tensor(axes.shaped(out.node, shape).node, shape)
    return axes.with_lod_of(lowering, input, out) if record.may_keep_lod(len(input.shape)) else out


def _picked(lowering: Lowering, x: Tensor, axis: int, index: Tensor) -> Tensor:
    """With only the element that the run chooses left along `axis`, as in x[:, i] in a loop."""
    require_whole_batch(x)
    if x.dtype.kind == "b":
        raise NotLowerable("it computes on bool")
    length, row_axes = x.shape[axis], max(axis + 1, varying_axes(x.shape))
    given = g.convert(lowering.single(index), INT64)
    place = given + g.convert(g.compare("less_than", given, 0), INT64) * number(length)
    outer, inner = product(x.shape[:axis]), product(x.shape[axis + 1 : row_axes])
    firsts = host(_first_rows, *map(value_of, (outer, length, inner)))
    step = lowering.index(Tensor(place, (1,)), length) * number(inner)
    rows = g.table(p.Table(firsts), product([outer, inner])) + step
    source = x.matrix(row_axes)
    picked = g.gather(source, lowering.index(Tensor(rows, (rows.rows,)), source.rows))
    return Tensor(picked, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))


def _first_rows(outer: int, length: int, inner: int) -> Array:
    return (np.arange(outer)[:, None] * (length * inner) + np.arange(inner)).ravel()


@rule("expand", sized="expand_times")
def expand(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    if not record.expand_times or any(isinstance(n, int) and n < 1 for n in record.expand_times):
        raise NotLowerable("it has no elements")
    return axes.with_lod_of(lowering, x, tiled(x, record.expand_times))


def tiled(x: Tensor, counts: Sequence[Dim]) -> Tensor:
    """Repeated as a whole, that many times along each axis. It has no LoD."""
    pairs = list(zip(counts, x.shape, strict=True))
    own = tuple(dim for times, size in pairs for dim in ([size] if times == 1 else [1, size]))
    tiles = tuple(dim for times, size in pairs for dim in ([size] if times == 1 else [times, size]))
    if counts[0] != 1:
        require_whole_batch(x)
    return axes.shaped(axes.broadcast(Tensor(x.node, own), tiles).node, list(map(product, pairs)))


@rule("pad")
def pad(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    shape, cuts = list(x.shape), dict[int, Cut]()
    for axis in range(len(shape)):
        before, after = record.paddings[2 * axis : 2 * axis + 2]
        if before or after:
            shape[axis] = axes.added([shape[axis], before + after])
            cuts[axis] = before, -after or None, 1
    out = surrounded(x, cuts, tuple(shape), record.pad_value)
    return Tensor(out.node, out.shape, () if 0 in cuts else x.lod)


def surrounded(x: Tensor, cuts: Mapping[int, Cut], shape: axes.Shape, value: float) -> Tensor:
    """`value` all over this shape, but for the slice that x fills."""
    if not cuts:
        return x
    out = axes.embedded(x, cuts, shape)
    if value == 0:
        return out
    ones = x.with_node(g.filled(1, x.node.rows, x.node.width, x.dtype))
    return out.with_node(select(axes.embedded(ones, cuts, shape).node, out.node, value))
