"""Tensors whose rows only the run can count, as a beam's.

Such a tensor has room for as many rows as there could be, and a node that says how many are in
use. Its LoD is in nodes too. Like a value within a scan, it may only be worked on row by row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from reffluid.core.types import INT64
from reffluid.core.values import Array

from . import graph as g
from . import primitives as p
from . import tables
from .graph import Node
from .host import (
    Dim,
    Host,
    Size,
    host,
    open_size,
    product,
    require,
    stepping,
    value_of,
    varying_axes,
)
from .symbolic import Level, NotLowerable, Tensor


@dataclass(frozen=True)
class PlannedLevel:
    """One level of a LoD, whose offsets the plan computes. The last repeats to fill the room."""

    node: Node
    sequences: Dim

    @property
    def offsets(self) -> NoReturn:
        raise NotLowerable("its LoD comes from a beam search")


def padded(room: Host, count: Node) -> Size:
    return open_size(room, "beam", used=g.after(count))


def count_of(dim: Dim) -> Node | None:
    """The node that counts the rows in use, if only the run can tell."""
    extent = stepping(dim)
    if extent is None or extent.used is None:
        return None
    if dim != Size(1, (extent,)):
        raise NotLowerable("the rows of a beam were reshaped")
    return extent.used.inputs[0]


def is_padded(value: object) -> bool:
    extents = map(stepping, value.shape) if isinstance(value, Tensor) else ()
    return any(extent and extent.used for extent in extents)


def number(dim: Dim) -> Node:
    """A size as an int64."""
    if isinstance(dim, int):
        return g.constant(dim, INT64)
    return count_of(dim) or g.table(p.Table(host(tables.one_number, value_of(dim), INT64)), 1)


def remade(x: Tensor, make: Callable[[Node, Dim], Node]) -> Tensor:
    """A tensor of the same type, with `make(node, its new rows)` in place of each of its nodes."""
    if not is_padded(x):
        return x.with_node(make(x.node, x.node.rows))

    def recounted(dim: Dim) -> Dim:
        count = count_of(dim)
        return dim if count is None else padded(value_of(dim), make(count, 1))

    rows, lod = recounted(x.shape[0]), list[Any]()
    for level in x.lod:
        assert isinstance(level, PlannedLevel)
        sequences = recounted(level.sequences)
        lod.append(PlannedLevel(make(level.node, level.node.rows), sequences))
    matrix, per_row = _by_open_axes(x)
    return Tensor(make(matrix, product([rows, per_row])), (rows, *x.shape[1:]), tuple(lod))


def _by_open_axes(x: Tensor) -> tuple[Node, Dim]:
    """`x` as a matrix, and how many of that matrix's rows each row of `x` takes."""
    axes = varying_axes(x.shape) or 1
    return x.matrix(axes), product(x.shape[1:axes])


def listed_rows(x: Tensor, index: Node) -> Tensor:
    """The rows of `x` that an index lists, even if their size varies from run to run."""
    (matrix, per_row), shape = _by_open_axes(x), (index.rows, *x.shape[1:])
    if per_row != 1:
        rows, sizes = product([index.rows, per_row]), (value_of(index.rows), value_of(per_row))
        owner, within = (g.table(p.Table(host(_divided, *sizes, k)), rows) for k in (0, 1))
        index = g.gather(index, owner) * number(per_row) + within  # -1 stays below 0
    return Tensor(g.gather(matrix, index), shape)


def _divided(rows: int, per_row: int, part: int) -> Array:
    return np.ascontiguousarray(np.divmod(np.arange(rows * per_row), max(per_row, 1))[part])


def parts(x: Tensor) -> list[Node]:
    """The nodes that make up a tensor: its count, each level's count and offsets, its elements."""
    found: list[Node] = []

    def note(node: Node, rows: Dim) -> Node:
        found.append(node)
        return node

    remade(x, note)
    return found


def with_room(x: Tensor, room: Host) -> Tensor:
    """`x` with room for that many rows. A run fails its guard if it has more."""
    if is_padded(x):
        if value_of(x.shape[0]) != room:
            raise NotLowerable("it mixes beams of different sizes")
        return x
    if x.is_stepped or not x.shape:
        raise NotLowerable("it is not row-wise: it mixes the rows of a step")
    rows = padded(room, number(x.shape[0]))
    first_rows = g.table(p.Table(host(_first_rows, value_of(x.shape[0]), room)), rows)
    lod: Any = tuple(_planned(level, room if k else None) for k, level in enumerate(x.lod))
    return replace(listed_rows(x, first_rows), lod=lod)


def _planned(level: Level, room: Host | None) -> PlannedLevel:
    """The outermost level has as many sequences in every step, so it needs no spare room."""
    sequences = level.sequences if room is None else padded(room, number(level.sequences))
    offsets = host(_filled_up, level.offsets, value_of(sequences))
    return PlannedLevel(g.table(p.Table(offsets), fence_posts(sequences)), sequences)


def fence_posts(sequences: Dim) -> Size:
    return open_size(host(int.__add__, value_of(sequences), 1), "offsets")


def _first_rows(count: int, room: int) -> Array:
    require(count <= room)
    return np.where(np.arange(room) < count, np.arange(room), -1)


def _filled_up(offsets: Array, room: int) -> Array:
    require(len(offsets) <= room + 1)
    return offsets.take(np.arange(room + 1), mode="clip")
