"""Bounds on a tensor's elements or its length. Sparse rows stay sparse, as on the reference."""

from collections.abc import Callable
from typing import Any

from .. import graph as g
from ..algorithms.updates import error_clipped
from ..graph import Node
from ..lowering import Lowering, as_tensor, require_floats, require_whole_batch, rule
from ..maps import clipped
from ..symbolic import NotLowerable, Sparse, Symbolic, Tensor
from .sparse import as_dense, merged, squared_norm


def _changed(lowering: Lowering, x: Symbolic, change: Callable[[Node], Node]) -> Tensor | Sparse:
    """For a change that keeps zeros, and so need not see the rows that are not listed."""
    if isinstance(x, Sparse):
        if lowering.analysis.shows_listing:
            raise NotLowerable("the rows of a sparse gradient are read without being merged")
        index, rows = merged(x)
        return Sparse(((index, change(rows)),), x.table)
    x = as_tensor(x)
    require_floats(x)
    return x.with_node(change(x.node))


@rule("clip", as_is="x")
def clip(lowering: Lowering, record: Any, x: Symbolic) -> Tensor | Sparse:
    x = x if record.min <= 0 <= record.max else as_dense(x)
    return _changed(lowering, x, lambda node: clipped(node, record.min, record.max))


@rule("clip_by_norm", as_is="x")
def clip_by_norm(lowering: Lowering, record: Any, x: Symbolic) -> Tensor | Sparse:
    def shortened(node: Node) -> Node:
        # The bound goes under the root, whose slope at a norm of 0 would be infinite.
        excess = g.apply("max", squared_norm(node * (1 / record.max_norm)), 1)
        return node * g.apply("div", 1, g.apply("sqrt", excess))

    if isinstance(x, Tensor):
        require_floats(x)
        require_whole_batch(x)
    return _changed(lowering, x, shortened)


@rule("squared_l2_norm", as_is="x")
def squared_l2_norm(lowering: Lowering, x: Symbolic) -> Tensor:
    if isinstance(x, Sparse):
        return Tensor(squared_norm(merged(x)[1]), (1,))
    x = as_tensor(x)
    require_floats(x)
    require_whole_batch(x)
    return Tensor(squared_norm(x.node), (1,))


@rule("error_clip")
def error_clip(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(error_clipped(x.node, record.min, record.max))
