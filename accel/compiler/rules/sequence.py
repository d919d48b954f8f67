"""Ops on sequences. They work alike on a whole batch and on a static input within a scan."""

from typing import Any

import numpy as np

from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import Dim, host
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import stopped
from ..symbolic import Level, NotLowerable, Tensor
from ..tables import offsets_of, rows_from
from .lengths import innermost, level_of, rows_of


def _per_sequence(op: p.Primitive, rows: Node, level: Level) -> Node:
    return g.segment(op, rows, level.offsets, level.sequences)


@rule("sequence_pool")
def sequence_pool(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, level, rows, kind = require_floats(x), innermost(x), x.matrix(), record.pooltype
    if kind in ("FIRST", "LAST"):
        ends = host(tables.end_rows, level.offsets, kind == "LAST")
        out = g.take_once(rows, ends, level.sequences)
    else:
        out = _per_sequence(p.SegmentMax() if kind == "MAX" else p.SegmentSum(), rows, level)
    if kind in ("AVERAGE", "SQRT"):
        divisors = host(tables.divisors, level.offsets, 0.5 if kind == "SQRT" else 1, dtype)
        out = out / g.table(p.Table(divisors), level.sequences, dtype)
    if record.pad_value != 0:
        padding = host(tables.padding, level.offsets, record.pad_value, dtype)
        out = out + g.table(p.Table(padding), level.sequences, dtype)
    return Tensor(out, (level.sequences, *x.shape[1:]), x.lod[:-1])


@rule("sequence_softmax")
def sequence_softmax(lowering: Lowering, x: Tensor) -> Tensor:
    require_floats(x)
    level, scores = innermost(x), x.matrix()
    largest = _per_sequence(p.SegmentMax(), stopped(scores), level)
    weights = g.apply("exp", scores - g.spread(largest, level.offsets, scores.rows))
    totals = _per_sequence(p.SegmentSum(), weights, level)
    return x.with_node(weights / g.spread(totals, level.offsets, scores.rows))


def _repeated_rows(lowering: Lowering, x: Tensor, level: Level, rows: Dim) -> Node:
    return g.spread(lowering.with_rows(x.matrix(), level.sequences), level.offsets, rows)


@rule("sequence_expand")
def sequence_expand(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    if len(x.lod) > 1 or not y.lod or not -1 <= record.ref_level < len(y.lod):
        raise NotLowerable("the LoD of its inputs does not fit it")
    depth = record.ref_level % len(y.lod)
    level, copies = y.lod[depth], (*(each.sequences for each in y.lod), y.shape[0])[depth + 1]
    if not x.lod:
        return Tensor(_repeated_rows(lowering, x, level, copies), (copies, *x.shape[1:]))
    require_whole_batch(x, y)
    lowering.require_equal(x.lod[0].sequences, level.sequences)
    originals = host(tables.sequence_of_row, level.offsets)
    copied = level_of(host(_offsets_of_copies, x.lod[0].offsets, originals))
    sources = host(rows_from, host(np.take, x.lod[0].offsets, originals), copied.offsets)
    rows = g.gather(x.matrix(), g.table(p.Table(sources), rows_of(copied)))
    return Tensor(rows, (rows.rows, *x.shape[1:]), (copied,))


def _offsets_of_copies(offsets: Array, originals: Array) -> Array:
    return offsets_of(tables.lengths_of(offsets)[originals])


@rule("sequence_expand_as")
def sequence_expand_as(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    rows = _repeated_rows(lowering, x, innermost(y), y.shape[0])
    return Tensor(rows, (y.shape[0], *x.shape[1:]), y.lod)
