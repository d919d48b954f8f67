"""The largest elements of each row. All of these are row-wise."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..graph import Node
from ..host import Dim
from . import Algorithm


@dataclass(frozen=True)
class TopIndices(Algorithm):
    """(x): the columns of each row's largest elements, in the order that `top_k` specifies.

    It takes as many as the node is wide. If that is one, the first of equal elements wins.
    """

    cost = (1, 0, 0)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.rows, node.inputs[0].width, node.width


@dataclass(frozen=True)
class TopValues(Algorithm):
    """(x, TopIndices): the listed elements of each row."""

    def pull(self, node: Node, d: Node) -> Sequence[Node | None]:
        x, indices = node.inputs
        return [x.like(TopValuesGrad(), d, indices)]


@dataclass(frozen=True)
class TopValuesGrad(Algorithm):
    """(values, TopIndices): zeros, but for the listed elements of each row."""

    cost = (1, 0, 0)
