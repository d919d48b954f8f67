"""Ops that choose by index: along any axis, within each row, or among several tensors."""

from typing import Any

import numpy as np

from reffluid.core.types import INT64
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import Dim, host, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..padding import listed_rows
from ..symbolic import NotLowerable, Tensor
from . import axes

MOST_PICKS = 64


def listed(lowering: Lowering, index: Tensor, limit: Dim) -> Node:
    """A vector or a column, as a checked index."""
    lowering.require_same_shape(index.shape[1:], (1,) * (len(index.shape) - 1))
    return lowering.index(index, limit)


def _picked(x: Tensor, index: Node, rows: Dim, count: Dim) -> Node:
    """`count` elements along the last axis of x, by one row of indices, or one for each row.

    Unlike a gather, this keeps the rows apart, as a scan needs.
    """
    require_floats(x)
    if not isinstance(count, int) or count > MOST_PICKS:
        raise NotLowerable(f"in a step it picks only a fixed number of columns, up to {MOST_PICKS}")
    matrix, columns = x.by_last_axis(), g.split(g.reshape(index, rows, count), count)
    # Pick reads an index as a column of its own.
    copies = [Node(p.Map("copy"), [column], matrix.rows, 1, INT64) for column in columns]
    return g.concat([Node(p.Pick(), [matrix, copy], matrix.rows, 1, x.dtype) for copy in copies])


@rule("index_select")
def index_select(lowering: Lowering, record: Any, x: Tensor, index: Tensor) -> Tensor:
    axis = record.dim % len(x.shape)
    require_whole_batch(index if axis else x)
    places = listed(lowering, index, x.shape[axis])
    if index.is_stepped:
        out = Tensor(g.gather(x.matrix(), places), (places.rows, *x.shape[1:]))
    elif x.is_stepped:
        lined_up = axes.moved(x, axis, -1)
        chosen = _picked(lined_up, places, 1, places.rows)
        out = axes.moved(Tensor(chosen, (*lined_up.shape[:-1], places.rows)), -1, axis)
    else:
        out = axes.moved(listed_rows(axes.moved(x, axis, 0), places), 0, axis)
    return axes.with_lod_of(lowering, x, out)


@rule("index_sample")
def index_sample(lowering: Lowering, x: Tensor, index: Tensor) -> Tensor:
    (rows, width), count = x.shape, index.shape[1]
    lowering.require_equal(rows, index.shape[0])
    columns = lowering.index(index, width)
    if x.is_stepped:
        chosen = _picked(x, columns, rows, count)
    else:
        starts = host(_row_starts, *map(value_of, (rows, width, count)))
        chosen = g.gather(x.matrix(2), columns + g.table(p.Table(starts), columns.rows))
    return index.with_node(g.reshape(chosen, index.node.rows, index.node.width))


def _row_starts(rows: int, width: int, count: int) -> Array:
    return (np.arange(rows) * width).repeat(count)


@rule("multiplex")
def multiplex(lowering: Lowering, ids: Tensor, x: list[Tensor]) -> Tensor:
    dtype, shape = require_floats(*x), x[0].shape
    chosen = g.convert(lowering.with_rows(listed(lowering, ids, len(x)), shape[0]), dtype)
    out, chosen = axes.map_operands(shape, x[0], Tensor(chosen, (shape[0], *[1] * len(shape[1:]))))
    for number, part in enumerate(x[1:], 1):
        rows = g.reshape(axes.beside(lowering, x[0], part), out.rows, out.width)
        out = select(g.apply("equal", chosen, number), rows, out)
    return Tensor(out, shape)


@rule("shard_index")
def shard_index(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    ids, size, ignored = lowering.index(x, record.index_num), record.shard_size, record.ignore_value
    is_own = g.convert(g.compare("equal", ids / size, record.shard_id), INT64)
    places = g.convert((ids - (record.shard_id * size + ignored)) * is_own + ignored, x.dtype)
    return x.with_node(g.reshape(places, x.node.rows, x.node.width))
