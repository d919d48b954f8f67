"""Ops on sequences. They work alike on a whole batch and on a static input within a scan."""

from typing import Any

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host
from ..lowering import Lowering, require_floats, rule
from ..symbolic import Level, NotLowerable, Tensor
from .lengths import innermost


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
    largest = _per_sequence(p.SegmentMax(), scores.like(p.Stop(), scores), level)
    weights = g.apply("exp", scores - g.spread(largest, level.offsets, scores.rows))
    totals = _per_sequence(p.SegmentSum(), weights, level)
    return x.with_node(weights / g.spread(totals, level.offsets, scores.rows))


@rule("sequence_expand")
def sequence_expand(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    level = innermost(y)
    if x.lod or record.ref_level not in (-1, len(y.lod) - 1):
        raise NotLowerable("it repeats whole sequences, or follows an outer level")
    rows = g.spread(lowering.with_rows(x.matrix(), level.sequences), level.offsets, y.shape[0])
    return Tensor(rows, (y.shape[0], *x.shape[1:]))


@rule("lod_reset")
def lod_reset(lowering: Lowering, record: Any, x: Tensor, y: Tensor | None) -> Tensor:
    if y is None or not y.lod or record.append:
        raise NotLowerable("its new LoD is not simply another tensor's")
    return Tensor(lowering.with_rows(x.matrix(), y.shape[0]), (y.shape[0], *x.shape[1:]), y.lod)
