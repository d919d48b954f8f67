"""Tensor arrays while they are lowered.

As long as every index is known, an array is only a table of tensors, and costs nothing. Otherwise
it exists at run time, and all its slots must have one type.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from reffluid.core.types import INT64

from . import graph as g
from . import tables
from .algorithms.arrays import LoadSlots, StoreSlots, new_array
from .graph import Node
from .host import Dim, product, stepping, value_of
from .padding import is_padded, parts, remade, with_room
from .symbolic import Machinery, NotLowerable, Tensor

if TYPE_CHECKING:
    from .lowering import Lowering


@dataclass(frozen=True)
class Slots(Machinery):
    held: Mapping[int, Tensor]
    is_plain: bool = field(default=True, compare=False)
    """Whether it has never held a beam, nor a tensor that a gradient may pass through."""

    def holding(self, slot: int, x: Tensor) -> "Slots":
        is_plain = self.is_plain and not (is_padded(x) or x.node.active)
        return Slots({**self.held, slot: x}, is_plain)

    @property
    def length(self) -> int:
        return max(self.held, default=-1) + 1


@dataclass(frozen=True)
class Stored(Machinery):
    array: Node
    element: Tensor | None
    """One of the tensors that it holds, for its type."""
    length: Dim | Node | None
    """A guess, which each run checks. Within a loop, the index that is written in each turn."""


def stored(lowering: "Lowering", array: Slots | Stored, element: Tensor | None = None) -> Stored:
    """The array as one that exists at run time, for tensors like `element` if that is given."""
    if isinstance(array, Stored):
        if element and array.element and is_padded(element) != is_padded(array.element):
            raise NotLowerable("an array holds both beams and other tensors")
        return array
    made = Stored(new_array(lowering.loop), element, 0)
    for index, x in array.held.items():
        made = written(lowering, made, g.constant(index, INT64), x)
    return replace(made, length=array.length)


def written(lowering: "Lowering", array: Stored, index: Node, x: Tensor) -> Stored:
    # The loop around a first beam is lowered again, with an array that was made for beams.
    is_first = array.element is None or (lowering.loop and is_wider(x, array.element))
    element = x if is_first or array.element is None else array.element
    node = array.array
    for part, held in enumerate(parts(fitted(lowering, x, element))):
        node = node.like(StoreSlots(part=part), node, index, held)
    lowering.checks.append(node)
    return Stored(node, element, index)


def read(lowering: "Lowering", array: Stored, index: Node) -> tuple[Stored, Tensor]:
    """The array for its next use, and what the slot holds."""
    if array.element is None:
        raise NotLowerable("it reads an array that nothing has written yet")
    numbers, loads = itertools.count(), []

    def load(like: Node, rows: Dim) -> Node:
        op = LoadSlots(part=next(numbers))
        loads.append(Node(op, [array.array, index], rows, like.width, like.dtype))
        return loads[-1]

    value = remade(array.element, load)
    lowering.checks += loads
    return replace(array, array=g.after(array.array, *loads)), value


def read_all(lowering: "Lowering", array: Stored, length: Dim) -> tuple[Stored, Node]:
    """The array for its next use, and its slots one below another."""
    assert array.element is not None
    like, op = array.element.node, LoadSlots(length, is_whole=True)
    rows = product([length, like.rows])
    node = Node(op, [array.array, g.constant(0, INT64)], rows, like.width, like.dtype)
    lowering.checks.append(node)
    return replace(array, array=g.after(array.array, node)), node


def is_wider(x: Tensor, like: Tensor) -> bool:
    return is_padded(x) and not is_padded(like)


def fitted(lowering: "Lowering", x: Tensor, like: Tensor) -> Tensor:
    """`x` with nodes as large as those of `like`. Each run checks what is not known to be equal."""
    if is_padded(like):
        x = with_room(x, value_of(like.shape[0]))
    if _kind(x) != _kind(like):
        raise NotLowerable("a variable or an array changes its dtype, rank or LoD depth")
    for ours, theirs in zip(x.shape, like.shape, strict=True):
        _require_same(lowering, ours, theirs)
    for level, other in zip(x.lod, like.lod, strict=True):
        if is_padded(like):
            _require_same(lowering, level.sequences, other.sequences)
        elif level != other:
            lowering.require_equal(level.sequences, other.sequences)
            lowering.guard(tables.require_same_offsets, level.offsets, other.offsets)
    if is_padded(like):
        return x
    return like.with_node(g.reshape(x.node, like.node.rows, like.node.width))


def _kind(x: Tensor) -> tuple[object, ...]:
    return x.dtype, len(x.shape), len(x.lod), is_padded(x)


def _require_same(lowering: "Lowering", a: Dim, b: Dim) -> None:
    steps = stepping(a), stepping(b)
    if all(step and step.used for step in steps):
        return  # the room is the same, and each brings its own count
    if a != b and not any(steps) and lowering.sample(a) != lowering.sample(b):
        raise NotLowerable("a variable or an array changes its shape from turn to turn")
    lowering.require_equal(a, b)
