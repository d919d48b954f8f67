"""Ops that crop, pad, tile or rotate a tensor, often to the shape of another."""

from operator import sub
from typing import Any

from reffluid.ops.cropping import REST
from reffluid.ops.rearranging import Reverse

from .. import tables
from ..algorithms.layout import Cut
from ..host import Dim, stepping, value_of
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor
from . import axes
from .rearranging import reverse, surrounded, tiled


def _in_step(lowering: Lowering, x: Tensor, shape: axes.Shape) -> Tensor:
    """In a scan, x must have the rows of `shape`, since they cannot be cut or added to."""
    if not any(map(stepping, x.shape[:1] + shape[:1])):
        return x
    lowering.require_equal(x.shape[0], shape[0])
    return axes.shaped(x.node, shape[:1] + x.shape[1:])


def _box(
    lowering: Lowering, whole: axes.Shape, starts: axes.Shape, sizes: axes.Shape
) -> dict[int, Cut]:
    """The slice along each axis that it does not fill. Each run checks that it lies within."""
    cuts = {}
    for axis, (end, start, size) in enumerate(zip(whole, starts, sizes, strict=True)):
        if (start, size) != (0, end):
            lowering.guard(tables.require_at_least, value_of(size), 0)
            lowering.guard(
                tables.require_at_least, *map(value_of, (end, axes.added([start, size])))
            )
            cuts[axis] = axes.span(start, size)
    return cuts


@rule("crop")
def crop(lowering: Lowering, record: Any, x: Tensor, y: Tensor | None) -> Tensor:
    starts, sizes = record.offsets or (0,) * len(x.shape), y.shape if y else record.shape
    if min(starts, default=0) < 0 or len(sizes) != len(x.shape):
        raise NotLowerable("its inputs do not fit it")
    shape = tuple(
        size if size != REST else axes.derived(sub, end, start) if start else end
        for end, start, size in zip(x.shape, starts, sizes, strict=True)
    )
    x = _in_step(lowering, x, shape)
    cuts = _box(lowering, x.shape, starts, shape)
    return axes.sliced_to(x, cuts, shape) if cuts else Tensor(x.node, shape)


@rule("crop_tensor")
def crop_tensor(lowering: Lowering, record: Any, x: Tensor, shape: Tensor | None) -> Tensor:
    box = crop(lowering, record, x, None)
    return axes.with_lod_of(lowering, x, box) if shape else box


@rule("pad_constant_like")
def pad_like(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    y = _in_step(lowering, y, x.shape)
    cuts = _box(lowering, x.shape, (0,) * len(x.shape), y.shape)
    return x.with_node(surrounded(y, cuts, x.shape, record.pad_value).node)


@rule("expand_as")
def expand_as(lowering: Lowering, x: Tensor, target_tensor: Tensor) -> Tensor:
    if not (shape := target_tensor.shape):
        return Tensor(x.node, shape)
    x = x if x.shape[0] == 1 else _in_step(lowering, x, shape)
    counts: list[Dim] = []
    for own, wanted in zip(x.shape, shape, strict=True):
        if own in (1, wanted):
            counts.append(1 if own == wanted else wanted)
        else:
            counts.append(axes.derived(tables.exact_quotient, wanted, own))
            lowering.guard(int, value_of(counts[-1]))
    return axes.shaped(tiled(x, counts).node, shape)


@rule("meshgrid")
def meshgrid(lowering: Lowering, x: list[Tensor]) -> list[Tensor]:
    if len({vector.dtype for vector in x}) > 1:
        raise NotLowerable("its inputs do not fit it")
    require_whole_batch(*x[1:])
    shape = tuple(vector.shape[0] for vector in x)
    lines = [tuple(n if k == axis else 1 for k, n in enumerate(shape)) for axis in range(len(x))]
    return [axes.broadcast(Tensor(v.node, line), shape) for v, line in zip(x, lines, strict=True)]


@rule("flip")
def flip(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    return x.with_node(reverse(lowering, Reverse(record.dims), x).node)


@rule("roll")
def roll(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    for shift, axis in zip(record.shifts, record.dims, strict=True):
        x = rolled(x, shift, axis % len(x.shape))
    return x


def rolled(x: Tensor, shift: int, axis: int) -> Tensor:
    """A slice of x twice over."""
    size = x.shape[axis]
    twice = tiled(x, [1 + (k == axis) for k in range(len(x.shape))])
    cut = axes.span(axes.derived(_first_after_roll, size, shift), size)
    return x.with_node(axes.sliced_to(twice, {axis: cut}, x.shape).node)


def _first_after_roll(size: int, shift: int) -> int:
    return -shift % max(size, 1)
