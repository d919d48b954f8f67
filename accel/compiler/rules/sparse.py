"""What clipping and the optimizers both do with a gradient that may be sparse."""

from .. import graph as g
from ..algorithms.updates import MergeRows, joined
from ..graph import Node
from ..lowering import as_tensor
from ..symbolic import NotLowerable, Sparse, Symbolic, Tensor


def listed_rows(x: Sparse) -> tuple[Node, Node]:
    """One index and its rows, so that a table is gone through once, however often it was read."""
    if not x.parts:
        raise NotLowerable("its sparse gradient lists no rows")
    return joined(x.parts)


def merged(x: Sparse) -> tuple[Node, Node]:
    """An index and its rows, which are zeros wherever an id is listed again."""
    index, rows = listed_rows(x)
    return index, rows.like(MergeRows(x.type.shape[0]), rows, index)


def as_dense(x: Symbolic) -> Tensor:
    if isinstance(x, Sparse) and x.parts:
        x = Sparse((listed_rows(x),), x.table)
    return as_tensor(x)


def squared_norm(x: Node) -> Node:
    return g.column_sum(g.row_sum(x * x))
