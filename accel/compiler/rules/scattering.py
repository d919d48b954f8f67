"""Ops that write into a tensor at the places that an index lists."""

from typing import Any

import numpy as np

from reffluid.core.types import BOOL, INT64
from reffluid.core.values import LoDTensor

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, as_tensor, require_floats, require_whole_batch, rule
from ..maps import select
from ..padding import number
from ..symbolic import Known, Tensor
from .lengths import innermost, known_integers
from .lookup import located
from .selecting import listed

MOST_COMPARED = 64
"""So many indices are compared with each other in the plan. More are left to the host."""


@rule("scatter")
def scatter(lowering: Lowering, record: Any, x: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    dtype, old = require_floats(x, updates), x.matrix()
    require_whole_batch(x, ids, updates)
    index = listed(lowering, ids, old.rows)
    lowering.require_same_shape(updates.shape, (index.rows, *x.shape[1:]))
    is_listed = g.scatter_add(g.filled(1, index.rows, 1, dtype), index, old.rows)
    if record.overwrite and index.rows != 1:
        index = (index + 1) * g.convert(_lasting(record, ids, index), INT64) - 1
    new = g.scatter_add(g.reshape(updates.node, index.rows, old.width), index, old.rows)
    return Tensor(select(is_listed, new, old), x.shape)


def _lasting(record: Any, ids: Tensor, index: Node) -> Node:
    """For each index, whether no later one equals it."""
    count = index.rows
    if not isinstance(count, int) or count > MOST_COMPARED:
        return g.table(p.Table(host(record.lasting, known_integers(ids))), count, BOOL)
    differs = g.compare("not_equal", index, g.reshape(index, 1, count))
    is_not_later = as_tensor(Known(LoDTensor(np.tri(count, dtype=bool)))).matrix()
    return Node(p.ExactFold("min", 1, 1), [g.apply("max", differs, is_not_later)], count, 1, BOOL)


@rule("scatter_nd_add")
def scatter_nd_add(lowering: Lowering, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    require_floats(x, updates)
    require_whole_batch(x, index, updates)
    place, depth = located(lowering, x, index)
    lowering.require_same_shape(updates.shape, index.shape[:-1] + x.shape[depth:] or (1,))
    return x.with_node(_added(x.matrix(depth), place, updates))


def _added(old: Node, place: Node, updates: Tensor) -> Node:
    return old + g.scatter_add(g.reshape(updates.node, place.rows, old.width), place, old.rows)


@rule("sequence_scatter")
def sequence_scatter(lowering: Lowering, x: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    require_floats(x, updates)
    require_whole_batch(x, ids, updates)
    level, width = innermost(ids if ids.lod else updates), product(x.shape[1:])
    if ids.lod and updates.lod:
        lowering.guard(tables.require_same_offsets, level.offsets, innermost(updates).offsets)
    lowering.guard(tables.require_at_least, value_of(x.shape[0]), value_of(level.sequences))
    for count in product(ids.shape), product(updates.shape), updates.shape[0]:
        lowering.require_equal(count, ids.shape[0])
    columns = lowering.index(ids, width)
    rows = g.table(p.Table(host(tables.sequence_of_row, level.offsets)), columns.rows)
    return Tensor(_added(x.matrix(len(x.shape)), rows * number(width) + columns, updates), x.shape)
