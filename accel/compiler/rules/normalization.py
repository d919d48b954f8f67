"""Normalisation."""

from dataclasses import replace
from typing import Any

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import stopped
from ..symbolic import NotLowerable, Tensor
from .axes import moved
from .picking import declared
from .rectifiers import RECTIFIERS


@rule("layer_norm")
def layer_norm(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor | None, bias: Tensor | None
) -> list[Tensor]:
    require_floats(x, scale, bias)
    rows = x.matrix(record.begin_norm_axis)
    y, mean, variance = _standardised(rows, record.epsilon)
    y = y if scale is None else y * scale.matrix(0)
    y = y if bias is None else y + bias.matrix(0)
    moments = [Tensor(stopped(node), (node.rows,)) for node in (mean, variance)]
    return [x.with_node(y), *moments]


@rule("group_norm")
def group_norm(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor | None, bias: Tensor | None
) -> list[Tensor]:
    require_floats(x, scale, bias)
    first = moved(x, -1, 1) if record.channels_last else x
    y, *moments = _in_groups(lowering, first, record.groups, record.epsilon, scale, bias)
    y = moved(y, 1, -1) if record.channels_last else y
    per_group = (x.shape[0], record.groups)
    return [replace(y, lod=x.lod), *(Tensor(stopped(node), per_group) for node in moments)]


@rule("instance_norm")
def instance_norm(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor, bias: Tensor
) -> list[Tensor]:
    require_floats(x, scale, bias)
    y, mean, variance = _in_groups(lowering, x, declared(x)[0], record.epsilon, scale, bias)
    factor = g.apply("div", 1, g.apply("sqrt", variance + record.epsilon))
    return [y, *(Tensor(stopped(node), (node.rows,)) for node in (mean, factor))]


def _in_groups(
    lowering: Lowering,
    x: Tensor,
    groups: int,
    epsilon: float,
    scale: Tensor | None,
    bias: Tensor | None,
) -> tuple[Tensor, Node, Node]:
    """The result, whose channels are axis 1, and columns of the groups' means and variances."""
    if declared(x)[0] % groups:
        raise NotLowerable("its groups are not all of one size")
    rows = g.reshape(x.node, product([x.shape[0], groups]), x.matrix().width // groups)
    standard, mean, variance = _standardised(rows, epsilon)
    channels = Channels(x.with_node(standard), last=False)
    y = channels.values
    y = y if scale is None else y * channels.spread(channels.row(lowering, scale))
    y = y if bias is None else y + channels.spread(channels.row(lowering, bias))
    return x.with_node(y), mean, variance


def _standardised(rows: Node, epsilon: float) -> tuple[Node, Node, Node]:
    """The result, and each row's mean and variance."""
    mean = g.row_sum(rows) / rows.width
    centred = rows - mean
    variance = g.row_sum(centred * centred) / rows.width
    return centred / g.apply("sqrt", variance + epsilon), mean, variance


@rule("inplace_abn")
def activated_batch_norm(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
) -> list[Tensor | None]:
    y, *statistics = batch_norm(lowering, record, x, scale, bias, mean, variance)
    if y and record.activation in RECTIFIERS:
        y = y.with_node(RECTIFIERS[record.activation](y.node, record))
    return [y, *statistics]


@rule("batch_norm")
def batch_norm(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
) -> list[Tensor | None]:
    dtype = require_floats(x, scale, bias, mean, variance)
    channels = Channels(x, last=record.data_layout == "NHWC")
    gain, shift, old_mean, old_variance = (
        channels.row(lowering, each) for each in (scale, bias, mean, variance)
    )
    uses_batch = not record.use_global_stats and (record.trainable_statistics or not record.is_test)
    if uses_batch:
        require_whole_batch(x)
        lowering.guard(tables.require_at_least, value_of(channels.count), 2)
        count = g.table(p.Table(host(tables.one_number, value_of(channels.count), dtype)), 1, dtype)
        centre = channels.total(channels.values) / count
        # Centred values sum to 0, so the variance does not move with the mean. Leaving that path
        # out of the gradient saves passes over the batch.
        deviations = channels.values - channels.spread(stopped(centre))
        spread = channels.total(deviations * deviations) / count
    else:
        centre, spread = stopped(old_mean), stopped(old_variance)
    factor = g.apply("div", 1, g.apply("sqrt", spread + record.epsilon))
    centred = channels.values - channels.spread(centre)
    y = x.with_node(centred * channels.spread(factor * gain) + channels.spread(shift))
    if not uses_batch:
        return [y, None, None, None, None]
    moving = [
        old * record.momentum + new * (1 - record.momentum)
        for old, new in [(old_mean, centre), (old_variance, spread)]
    ]
    return [y, *(Tensor(stopped(row), (row.width,)) for row in (*moving, centre, factor))]


class Channels:
    """A batch as a matrix: a column for each channel if they come last, or else a row per plane."""

    def __init__(self, x: Tensor, last: bool) -> None:
        self.in_columns = last or product(x.shape[2:]) == 1
        axis = len(x.shape) - 1 if last else 1
        self.values = x.matrix(axis if self.in_columns else 2)
        self.number, self.batch = x.type.shape[axis], x.shape[0]
        if self.number == -1:
            raise NotLowerable("the number of its channels is not declared")
        self.count = product([*x.shape[:axis], *x.shape[axis + 1 :]])
        """How many values each channel has."""

    def row(self, lowering: Lowering, per_channel: Tensor) -> Node:
        require_whole_batch(per_channel)
        lowering.require_equal(per_channel.shape[0], self.number)
        return g.reshape(per_channel.node, 1, self.number)

    def total(self, values: Node) -> Node:
        """One row, with the sum of each channel."""
        if not self.in_columns:
            values = g.reshape(g.row_sum(values), self.batch, self.number)
        return g.column_sum(values)

    def spread(self, row: Node) -> Node:
        """A number for each channel, as an operand beside `values`."""
        if self.in_columns:
            return row
        return g.reshape(g.repeated(row, self.batch, self.number), self.values.rows, 1)
