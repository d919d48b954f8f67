"""What only training needs: the rows of sparse gradients, and limits on a gradient."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reffluid.core.types import INT64

from .. import primitives as p
from ..graph import Node
from ..host import Dim, host, open_size, value_of
from ..maps import clipped
from . import Algorithm


@dataclass(frozen=True)
class JoinRows(Algorithm):
    """(upper, lower): the rows of one and then of the other, which may be of any dtype."""

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.rows, node.width, node.inputs[0].rows


@dataclass(frozen=True)
class MergeRows(Algorithm):
    """(x, index): the sum of each id's rows where it is first listed, and zeros elsewhere."""

    height: int

    cost = (0, 0, 0)  # one worker does it all

    def scratch(self, node: Node) -> Sequence[tuple[Dim, int, np.dtype]]:
        return [(self.height, 1, INT64)]


@dataclass(frozen=True)
class ReplaceRows(p.ScatterAdd):
    """(x, index, onto): `onto`, with each listed row replaced by the first row of x that lists it.

    It is placed and scheduled as a ScatterAdd is, and so may work in place.
    """


@dataclass(frozen=True)
class ErrorClip(Algorithm):
    """(x): x, but its gradient is kept between the bounds."""

    low: float
    high: float

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        return [clipped(d, self.low, self.high)]


def error_clipped(x: Node, low: float, high: float) -> Node:
    """The Tap keeps two such from being merged, which would clip the sum of their gradients."""
    return x.like(ErrorClip(low, high), x.like(p.Tap(), x))


def joined(parts: Sequence[tuple[Node, Node]]) -> tuple[Node, Node]:
    """Several pairs of an index and its rows, as one."""
    index, rows = parts[0]
    for more in parts[1:]:
        count = host(operator.add, value_of(index.rows), value_of(more[0].rows))
        total = open_size(count, f"({index.rows}+{more[0].rows})")
        index, rows = (
            Node(JoinRows(), [upper, lower], total, upper.width, upper.dtype)
            for upper, lower in zip((index, rows), more, strict=True)
        )
    return index, rows
