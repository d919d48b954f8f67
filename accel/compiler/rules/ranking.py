"""Ops that find the largest or the smallest elements of each row."""

from typing import Any

from reffluid.core.operator import Operator
from reffluid.core.types import INT32, INT64

from .. import graph as g
from .. import primitives as p
from ..algorithms.ranking import TopIndices, TopValues
from ..graph import Node
from ..lowering import Lowering, require_floats, rule
from ..symbolic import NotLowerable, Tensor


def _top_indices(rows: Node, count: int) -> Node:
    return Node(TopIndices(), [rows.like(p.Stop(), rows)], rows.rows, count, INT64)


@rule("top_k")
def top_k(lowering: Lowering, record: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    require_floats(x)
    rows, shape = x.by_last_axis(), (*x.shape[:-1], record.k)
    indices = _top_indices(rows, record.k)
    values = Node(TopValues(), [rows, indices], rows.rows, record.k, x.dtype)
    return x.with_node(values, shape), x.with_node(indices, shape)


@rule("arg_max", "arg_min")
def arg_extreme(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    if record.axis % len(x.shape) != len(x.shape) - 1:
        raise NotLowerable("it is not along the last axis")
    if (dtype := record.infer(x.type).dtype) not in (INT32, INT64):
        raise NotLowerable(f"its result is {dtype}")
    rows = x.by_last_axis() * (1 if operator.type == "arg_max" else -1)
    return Tensor(g.convert(_top_indices(rows, 1), dtype), x.shape[:-1] + (1,) * record.keepdims)
