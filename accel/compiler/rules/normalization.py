"""Normalisation."""

from typing import Any

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor


@rule("layer_norm")
def layer_norm(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor | None, bias: Tensor | None
) -> list[Tensor]:
    require_floats(x, scale, bias)
    rows = x.matrix(record.begin_norm_axis)
    mean = g.row_sum(rows) / rows.width
    centred = rows - mean
    variance = g.row_sum(centred * centred) / rows.width
    y = centred / g.apply("sqrt", variance + record.epsilon)
    y = y if scale is None else y * scale.matrix(0)
    y = y if bias is None else y + bias.matrix(0)
    moments = [Tensor(_stopped(node), (node.rows,)) for node in (mean, variance)]
    return [x.with_node(y), *moments]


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
    require_whole_batch(scale, bias, mean, variance)
    channels = _Channels(x, last=record.data_layout == "NHWC")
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
        deviations = channels.values - channels.spread(_stopped(centre))
        spread = channels.total(deviations * deviations) / count
    else:
        centre, spread = _stopped(old_mean), _stopped(old_variance)
    factor = g.apply("div", 1, g.apply("sqrt", spread + record.epsilon))
    centred = channels.values - channels.spread(centre)
    y = x.with_node(centred * channels.spread(factor * gain) + channels.spread(shift))
    if not uses_batch:
        return [y, None, None, None, None]
    moving = [
        old * record.momentum + new * (1 - record.momentum)
        for old, new in [(old_mean, centre), (old_variance, spread)]
    ]
    return [y, *(Tensor(_stopped(row), (row.width,)) for row in (*moving, centre, factor))]


class _Channels:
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


def _stopped(node: Node) -> Node:
    return node.like(p.Stop(), node)
