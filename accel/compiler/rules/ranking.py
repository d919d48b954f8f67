"""Ops that sort, or find the largest or the smallest elements."""

from typing import Any

from reffluid.core.operator import Operator
from reffluid.core.types import FLOAT64, INT32, INT64

from .. import graph as g
from ..algorithms.layout import running_sum
from ..algorithms.ranking import TopIndices, TopValues
from ..graph import Node
from ..lowering import Lowering, require_floats, rule
from ..maps import select, stopped
from ..symbolic import NotLowerable, Tensor
from . import axes


def _top_indices(rows: Node, count: int) -> Node:
    return Node(TopIndices(), [stopped(rows)], rows.rows, count, INT64)


def _taken(rows: Node, indices: Node) -> Node:
    return Node(TopValues(), [rows, indices], rows.rows, indices.width, rows.dtype)


@rule("top_k")
def top_k(lowering: Lowering, record: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    require_floats(x)
    rows, shape = x.by_last_axis(), (*x.shape[:-1], record.k)
    indices = _top_indices(rows, record.k)
    return x.with_node(_taken(rows, indices), shape), x.with_node(indices, shape)


@rule("arg_max", "arg_min")
def arg_extreme(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    if (dtype := record.infer(x.type).dtype) not in (INT32, INT64):
        raise NotLowerable(f"its result is {dtype}")
    axis = record.axis % len(x.shape)
    rows = axes.moved(x, axis, -1).by_last_axis() * (1 if operator.type == "arg_max" else -1)
    shape = x.shape[:axis] + (1,) * record.keepdims + x.shape[axis + 1 :]
    return Tensor(g.convert(_top_indices(rows, 1), dtype), shape)


@rule("argsort")
def argsort(lowering: Lowering, record: Any, x: Tensor) -> tuple[Tensor, ...]:
    require_floats(x)
    lined_up = axes.moved(x, record.axis, -1)
    rows = lined_up.by_last_axis()
    indices = _stable_order(stopped(rows), record.descending)
    results = (lined_up.with_node(node) for node in (_taken(rows, indices), indices))
    return tuple(x.with_node(axes.moved(out, -1, record.axis).node) for out in results)


def _stable_order(rows: Node, descending: bool) -> Node:
    """A heap shuffles equal elements. So it sorts again, by each run of them and then by index."""
    width = rows.width
    order = _top_indices(rows, width)
    if width == 1:
        return order
    ranked = _taken(rows, order)
    earlier, later = g.columns(ranked, 0, width - 1), g.columns(ranked, 1, width - 1)
    is_number = g.apply("equal", later, later)  # the NaNs come first, and are one run
    is_new = select(g.apply("equal", earlier, later), 0, is_number)
    starts = g.convert(g.concat([g.filled(0, rows.rows, 1, rows.dtype), is_new]), FLOAT64)
    runs = running_sum(starts, rows.rows, width, 1, exclusive=False, reverse=False)
    places = g.convert(order, FLOAT64)
    keys = runs * (-width if descending else width) - places
    return g.convert(_taken(places, _top_indices(keys, width)), INT64)
