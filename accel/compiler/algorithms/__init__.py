"""Primitives that are whole algorithms, one module per family. Each brings its own rules."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..graph import Node
from ..host import Dim
from ..primitives import Primitive


@dataclass(frozen=True)
class Algorithm(Primitive):
    """Its kernel has its name, and gets the output, then the scratch, then the inputs.

    Within a scan the kernel is given one step's rows at a time, so only an algorithm that is
    row-wise, or segment-wise, may be used on a stepped tensor.
    """

    cost: ClassVar[tuple[int, int, int]] = (4, 0, 0)
    """Simple operations for each column: per row, per unit of depth, and per pair of the two."""

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        """The rows, width and depth that the kernel is told. Workers usually share out the rows."""
        return node.rows, node.width, 1

    def scratch(self, node: Node) -> Sequence[tuple[Dim, int, np.dtype]]:
        """The rows, width and dtype of each matrix that the kernel needs for itself."""
        return ()

    def pull(self, node: Node, d: Node) -> Sequence[Node | None]:
        """The gradient of the node's leading inputs, given its own."""
        raise AssertionError(f"{self} has no gradient")

    def numbers(self) -> list[float]:
        """The fields in order, with tuples spread out, as the kernel gets them."""
        return [float(n) for field in dataclasses.astuple(self) for n in np.ravel(field)]
