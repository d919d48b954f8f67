"""Ops that pick rows by index, or mark the places that an index lists."""

from typing import Any

import numpy as np

from reffluid.core.operator import Operator
from reffluid.core.types import FLOAT64, INT64, as_dtype
from reffluid.ops.lookup import NO_PADDING

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import host
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..padding import number
from ..symbolic import NotLowerable, Tensor
from . import axes


@rule("gather")
def gather(lowering: Lowering, x: Tensor, index: Tensor) -> Tensor:
    require_whole_batch(x)
    for dim in index.shape[1:]:
        lowering.require_equal(dim, 1)
    rows = g.gather(x.matrix(), lowering.index(index, x.shape[0]))
    return Tensor(rows, (rows.rows, *x.shape[1:]))


@rule("gather_nd")
def gather_nd(lowering: Lowering, x: Tensor, index: Tensor) -> Tensor:
    require_whole_batch(x)
    place, depth = located(lowering, x, index)
    shape = index.shape[:-1] + x.shape[depth:] or (1,)
    return axes.with_lod_of(lowering, x, Tensor(g.gather(x.matrix(depth), place), shape))


def located(lowering: Lowering, x: Tensor, index: Tensor) -> tuple[Node, int]:
    """The row of `x.matrix(depth)` that each `depth` coordinates name, and that depth."""
    coordinates = index.by_last_axis()
    depth, place = coordinates.width, g.constant(0, INT64)
    for size, column in zip(x.shape, g.split(coordinates, depth), strict=False):
        # A bad coordinate counts as -1, which leaves the place below the number of rows.
        place = place * number(size) + lowering.index(Tensor(column, (column.rows,)), size)
    return place, depth


@rule("lookup_table", "lookup_table_v2")
def lookup(lowering: Lowering, operator: Operator, record: Any, w: Tensor, ids: Tensor) -> Tensor:
    require_floats(w)
    require_whole_batch(w)
    leading = _leading_shape(lowering, operator, ids)
    padding = None if record.padding_idx == NO_PADDING else record.padding_idx
    index = lowering.index(ids, w.shape[0], padding)
    rows = rows_of_table(lowering, w, index, record.is_sparse)
    return axes.with_lod_of(lowering, ids, Tensor(rows, (*leading, rows.width)))


def rows_of_table(lowering: Lowering, table: Tensor, index: Node, is_sparse: bool) -> Node:
    """The listed rows, noted as a part of the table's gradient if that is sparse."""
    rows = g.gather(table.matrix(), index)
    if is_sparse and table.node.active:
        if -1 in table.type.shape:
            raise NotLowerable("the height of a table with a sparse gradient varies")
        rows = rows.like(p.Tap(), rows)
        lowering.lookups[table.node].append((index, rows))
    return rows


def _leading_shape(lowering: Lowering, operator: Operator, ids: Tensor) -> axes.Shape:
    """The older ops take their ids as a column."""
    if operator.type.endswith("_v2"):
        return ids.shape
    lowering.require_equal(ids.shape[-1], 1)
    return ids.shape[:-1]


@rule("one_hot", "one_hot_v2")
def one_hot(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    dtype, depth = as_dtype(record.dtype), record.depth
    if dtype.name not in ("float32", "float64") or x.dtype.kind != "i" or depth < 1:
        raise NotLowerable(f"it makes {dtype} from {x.dtype}")
    shape = (*_leading_shape(lowering, operator, x), depth)
    if record.allow_out_of_range:
        classes = g.table(p.Table(host(np.arange, 0.0, depth)), depth, FLOAT64)
        ids = g.convert(x.matrix(len(x.shape)), FLOAT64)
        marks = g.convert(g.apply("equal", ids, g.reshape(classes, 1, depth)), dtype)
    else:
        index = lowering.index(x, depth)
        marks = Node(
            p.Place(), [g.filled(1, index.rows, 1, dtype), index], index.rows, depth, dtype
        )
    return axes.with_lod_of(lowering, x, Tensor(marks, shape))
