"""Tensor arrays that only the run can tell the contents of.

An array's node holds its address, and is changed in place. Each use gives a new node for the next
use to take, which keeps them in order. The gradient of an array is another one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from reffluid.core.types import INT64

from .. import graph as g
from ..graph import Node
from ..host import Dim, room_for
from ..loops import Repeat
from . import Algorithm


@dataclass(frozen=True)
class OnArray(Algorithm):
    cost: ClassVar = (0, 0, 0)  # never shared among threads
    can_fail: ClassVar = True


@dataclass(frozen=True, eq=False)
class NewArray(OnArray):
    """([turn]): an empty array, which is new in each turn."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def new_array(loop: Repeat | None) -> Node:
    return Node(NewArray(), [loop.turn] if loop else [], 1, 1, g.ADDRESS)


@dataclass(frozen=True)
class ArrayLength(OnArray):
    """(array): one more than its highest slot."""


def length_of(array: Node) -> Node:
    return Node(ArrayLength(), [array], 1, 1, INT64)


@dataclass(frozen=True)
class StoreSlots(OnArray):
    """(array, index, x): the array, with the rows of x spread evenly over `slots` from `index`."""

    slots: Dim = 1
    part: int = 0
    adds: bool = False

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return room_for(node.inputs[2].rows), node.inputs[2].width, self.slots

    def numbers(self) -> list[float]:
        return [self.part, self.adds]

    def pull(self, node: Node, d: Node) -> Sequence[Node | None]:
        _, index, x = node.inputs
        d_x = x.like(LoadSlots(self.slots, self.part, takes=True), d, index)
        return g.after(d, d_x), None, d_x


@dataclass(frozen=True)
class LoadSlots(OnArray):
    """(array, index): the rows of `slots` from `index`. The run fails if one holds nothing."""

    slots: Dim = 1
    part: int = 0
    is_whole: bool = False
    """It also fails unless those are all the slots."""
    takes: bool = False
    """It never fails, and leaves zeros behind."""

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return room_for(node.rows), node.width, self.slots

    def numbers(self) -> list[float]:
        return [self.part, self.is_whole, self.takes]

    def add_gradient(self, node: Node, d: Node, d_array: Node) -> Node:
        return d_array.like(
            StoreSlots(self.slots, self.part, adds=True), d_array, node.inputs[1], d
        )
