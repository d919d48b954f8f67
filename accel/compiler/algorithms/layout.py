"""Primitives that treat each of their rows as a small tensor, whose sizes may vary: an item.

An operand has a row for each item if the item's size is fixed. Otherwise it is one column, with the
items one after another. The last input is a table of sizes, which is all that the host works out.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import Dim, Host, host, product, value_of
from . import Algorithm

Cut = tuple[Any, Any, Any]
"""The start, stop and step of a slice. Each is a number, None or a Host."""

WHOLE: Cut = (None, None, None)


@dataclass(frozen=True)
class OnItems(Algorithm):
    items: Dim
    work: Dim
    """How many simple operations one item takes."""

    cost = (0, 0, 1)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return self.items, 1, self.work

    def _node(self, size: Dim, *inputs: Node) -> Node:
        return Node(self, inputs, *_matrix_of(self.items, size), inputs[0].dtype)


def _matrix_of(items: Dim, size: Dim) -> tuple[Dim, int]:
    return (items, size) if isinstance(size, int) else (product([items, size]), 1)


def _as_items(x: Node, items: Dim, size: Dim) -> Node:
    return g.reshape(x, *_matrix_of(items, size))


def _sizes(dims: Iterable[Dim]) -> Host:
    return host(_listed, *map(value_of, dims))


def _listed(*values: object) -> tuple[object, ...]:
    return values


def _table(function: Callable[..., Array], length: int, *arguments: object) -> Node:
    return g.table(p.Table(host(function, *arguments)), length)


@dataclass(frozen=True)
class Walk:
    """Visits `source[cuts].transpose(order)` of each item, with sizes of 1 repeated to `shape`."""

    items: Dim
    source: tuple[Dim, ...]
    cuts: tuple[Cut, ...]
    order: tuple[int, ...]
    shape: tuple[Dim, ...]

    def take(self, x: Node) -> Node:
        """The elements that it visits, in that order."""
        source, visited = product(self.source), product(self.shape)
        x = _as_items(x, self.items, source)
        return Take(self.items, visited, self)._node(visited, x, self._loops())

    def collect(self, x: Node, largest: bool = False) -> Node:
        """For each element of the source, the sum or the largest of x at the visits to it."""
        source, visited = product(self.source), product(self.shape)
        x = _as_items(x, self.items, visited)
        return Collect(self.items, visited, self, largest)._node(source, x, self._loops())

    def _loops(self) -> Node:
        cuts = host(_listed, *(host(_listed, *cut) for cut in self.cuts))
        arguments = _sizes(self.source), cuts, self.order, _sizes(self.shape)
        return _table(nested_loops, 7 + 3 * len(self.shape), *arguments)


@functools.lru_cache(1024)
def nested_loops(
    source: tuple[int, ...], cuts: tuple[Cut, ...], order: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """A Walk as the kernels read it, with as few loops as will do.

    The sizes of the source and of the result, the first element and the number of loops; then each
    loop's count, its step, and the elements in one turn. To repeat the rows of a 2 x 3 matrix:

    >>> nested_loops((2, 1, 3), (WHOLE,) * 3, (0, 1, 2), (2, 4, 3)).tolist()
    [6, 24, 0, 3, 2, 3, 12, 4, 0, 3, 3, 1, 1, 0, 0, 0]
    """
    kept = [range(size)[slice(*cut)] for size, cut in zip(source, cuts, strict=True)]
    strides = [math.prod(source[axis + 1 :]) for axis in range(len(source))]
    loops: list[tuple[int, int, int]] = []
    inner = 1
    for axis, count in zip(order[::-1], shape[::-1], strict=True):
        step = kept[axis].step * strides[axis] if len(kept[axis]) == count else 0
        if loops and step == loops[0][0] * loops[0][1]:
            loops[0] = loops[0][0] * count, *loops[0][1:]
        elif count != 1:
            loops.insert(0, (count, step, inner))
        inner *= count
    loops = loops or [(1, 1, 1)]
    start = sum(places.start * stride for places, stride in zip(kept, strides, strict=True))
    unused = [(0, 0, 0)] * (len(shape) + 1 - len(loops))
    return np.array([math.prod(source), inner, start, len(loops), *sum(loops + unused, ())])


@dataclass(frozen=True)
class Take(OnItems):
    """(x, loops): see `Walk.take`."""

    walk: Walk

    def numbers(self) -> list[float]:
        return []

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        items, source, cuts, order, shape = vars(self.walk).values()
        if set(cuts) == {WHOLE} and shape == tuple(source[axis] for axis in order):
            back = tuple(map(order.index, range(len(order))))  # cheaper than adding to zeros
            return [Walk(items, shape, cuts, back, source).take(d)]
        return [self.walk.collect(d)]


@dataclass(frozen=True)
class Collect(OnItems):
    """(x, loops): see `Walk.collect`. On a tie for the largest, each gets the whole gradient."""

    walk: Walk
    largest: bool

    def numbers(self) -> list[float]:
        return [self.largest]

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        spread = self.walk.take(d)
        if self.largest:
            return [spread * g.apply("equal", node.inputs[0], self.walk.take(node))]
        return [spread]


@dataclass(frozen=True)
class RunningSum(OnItems):
    """(x, sizes): each item is a matrix, and each element becomes the sum of its column so far."""

    exclusive: bool
    reverse: bool

    def numbers(self) -> list[float]:
        return [self.exclusive, self.reverse]

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        back = RunningSum(self.items, self.work, self.exclusive, not self.reverse)
        return [node.like(back, d, node.inputs[1])]


def running_sum(
    x: Node, items: Dim, count: Dim, inner: Dim, exclusive: bool, reverse: bool
) -> Node:
    size, sizes = product([count, inner]), _table(np.array, 2, _sizes([count, inner]))
    return RunningSum(items, size, exclusive, reverse)._node(size, _as_items(x, items, size), sizes)


@dataclass(frozen=True)
class BatchedMatMul(OnItems):
    """(a, b, sizes): a @ b for each pair of items. At most one of them is transposed."""

    sizes: tuple[Dim, Dim, Dim]
    """The height, the depth and the width."""
    transpose_a: bool
    transpose_b: bool

    def numbers(self) -> list[float]:
        return [self.transpose_a, self.transpose_b]

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        (height, depth, width), (a, b, _) = self.sizes, node.inputs
        times = functools.partial(batched_matmul, self.items)
        if self.transpose_a:
            d_a = times(b, d, (depth, width, height), transpose_b=True)
        else:
            d_a = times(d, b, (height, width, depth), transpose_b=not self.transpose_b)
        if self.transpose_b:
            d_b = times(d, a, (width, height, depth), transpose_a=True)
        else:
            d_b = times(a, d, (depth, height, width), transpose_a=not self.transpose_a)
        return g.reshape(d_a, a.rows, a.width), g.reshape(d_b, b.rows, b.width)


def batched_matmul(
    items: Dim,
    a: Node,
    b: Node,
    sizes: tuple[Dim, Dim, Dim],
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Node:
    height, depth, width = sizes
    if height == 1 != width:  # a product with one column is the quick kind, which packs nothing
        return batched_matmul(items, b, a, (width, depth, 1), transpose_a=not transpose_b)
    a, b = _as_items(a, items, product(sizes[:2])), _as_items(b, items, product(sizes[1:]))
    op = BatchedMatMul(items, product(sizes), sizes, transpose_a, transpose_b)
    return op._node(product([height, width]), a, b, _table(np.array, 3, _sizes(sizes)))
