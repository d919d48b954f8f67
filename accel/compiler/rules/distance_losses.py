"""Losses on the distance from a target, and on the order of pairs."""

from typing import Any

from .. import graph as g
from ..graph import Node
from ..host import product
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import clipped, select, stopped
from ..symbolic import Tensor
from . import axes
from .reductions import as_number


def _huber(gap: Node, delta: float) -> Node:
    """With its slope held fixed, the formula has just that slope."""
    slope = clipped(stopped(gap), -delta, delta)
    return slope * (gap - slope * 0.5)


@rule("huber_loss")
def huber_loss(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    return x.with_node(_huber(x.node - axes.beside(lowering, x, y), record.delta))


@rule("smooth_l1_loss")
def smooth_l1_loss(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    y: Tensor,
    inside_weight: Tensor | None,
    outside_weight: Tensor | None,
) -> Tensor:
    require_floats(x, y, inside_weight, outside_weight)
    inside, outside = (
        axes.beside(lowering, x, weight) if weight else 1
        for weight in (inside_weight, outside_weight)
    )
    gap = (x.node - axes.beside(lowering, x, y)) * inside
    losses = _huber(gap, record.sigma**-2) * record.sigma**2 * outside
    return Tensor(axes.reduced(x.with_node(losses), range(1, len(x.shape))).node, (x.shape[0], 1))


@rule("kldiv_loss")
def kldiv_loss(lowering: Lowering, record: Any, x: Tensor, target: Tensor) -> Tensor:
    dtype, share = require_floats(x, target), axes.beside(lowering, x, target)
    is_void = g.apply("greater_equal", 0, share)
    share = select(is_void, 1, share)
    # Spelt out, so that the gradient by a target needs no target / target.
    log_share, fixed = g.apply("log", stopped(share)), stopped(share)
    terms = share * (log_share - select(is_void, 0, x.node)) + _only_gradient(share, fixed)
    losses = Tensor(select(is_void, 0, terms), x.shape)
    if record.reduction == "none":
        return losses
    count = {"mean": product(x.shape), "batchmean": x.shape[0]}.get(record.reduction, 1)
    return Tensor(axes.reduced(losses, range(len(x.shape))).node / as_number(count, dtype), (1,))


def _only_gradient(x: Node, fixed: Node) -> Node:
    """0, with a slope of 1 in x. An infinite x is left out, since it would make NaN."""
    return select(g.apply("greater", float("inf"), fixed), x - fixed, 0)


@rule("center_loss")
def center_loss(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    label: Tensor,
    centers: Tensor,
    center_update_rate: Tensor,
) -> tuple[Tensor, Tensor | None]:
    dtype, rows = require_floats(x, centers), x.matrix()
    require_whole_batch(centers)
    lowering.require_same_shape(centers.shape, (record.cluster_num, rows.width))
    index = lowering.with_rows(lowering.index(label, record.cluster_num), rows.rows)
    table = stopped(centers.matrix())
    offsets = rows - g.gather(table, index)
    loss = x.with_node(g.row_sum(offsets * offsets) * 0.5, (x.shape[0], 1))
    lowering.require_same_shape(center_update_rate.shape, (1,))
    if not record.need_update:
        return loss, None
    require_whole_batch(x, center_update_rate)
    rate = stopped(g.convert(lowering.single(center_update_rate), dtype))
    sums = g.scatter_add(stopped(offsets), index, table.rows)
    counts = g.scatter_add(g.filled(1, rows.rows, 1, dtype), index, table.rows)
    return loss, Tensor(sums * rate / (counts + 1) + table, centers.shape)


@rule("rank_loss")
def rank_loss(lowering: Lowering, label: Tensor, left: Tensor, right: Tensor) -> Tensor:
    require_floats(label, left, right)
    lead = left.node - axes.beside(lowering, left, right)
    return Tensor(g.apply("logistic_loss", lead, axes.beside(lowering, left, label)), left.shape)


@rule("margin_rank_loss")
def margin_rank_loss(
    lowering: Lowering, record: Any, label: Tensor, x1: Tensor, x2: Tensor
) -> Tensor:
    require_floats(label, x1, x2)
    lead = (x1.node - axes.beside(lowering, x1, x2)) * axes.beside(lowering, x1, label)
    return Tensor(g.apply("max", record.margin - lead, 0), x1.shape)
