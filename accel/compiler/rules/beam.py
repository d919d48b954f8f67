"""Beam search, and the ops that follow a beam's rows from one step to the next."""

from typing import Any, cast

from reffluid.core.operator import Operator
from reffluid.core.types import INT32, INT64

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..algorithms import beam as kernels
from ..algorithms.beam import CANDIDATE_WIDTH
from ..graph import Node
from ..host import Dim, host, product, room_for, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..padding import (
    PlannedLevel,
    count_of,
    fence_posts,
    is_padded,
    listed_rows,
    number,
    padded,
    with_room,
)
from ..stored import Slots, Stored, stored
from ..symbolic import Hypotheses, NotLowerable, Symbolic, Tensor


def _any_padded(values: list[Symbolic]) -> bool:
    return any(map(is_padded, values))


def _levels(x: Tensor) -> list[PlannedLevel]:
    return cast(list[PlannedLevel], list(x.lod))


@rule("beam_search")
def beam_search(
    lowering: Lowering,
    record: Any,
    pre_ids: Tensor,
    pre_scores: Tensor,
    ids: Tensor | None,
    scores: Tensor,
) -> list[Tensor]:
    dtype = require_floats(pre_scores, scores)
    if record.level != 0 or not 1 <= len(scores.lod) <= 2:
        raise NotLowerable("its sources are not the first of one or two LoD levels")
    if any(x.dtype not in (INT32, INT64) for x in (pre_ids, ids or pre_ids)):
        raise NotLowerable("its ids are not integers")
    sources = scores.lod[0].sequences
    room = value_of(scores.shape[0] if is_padded(scores) else product([sources, record.beam_size]))
    if room != value_of(product([sources, record.beam_size])):
        raise NotLowerable("it mixes beams of different sizes")
    scores = with_room(scores, room)
    prefixes = scores.shape[0]

    def rows_of(x: Tensor) -> Node:
        return lowering.with_rows(with_room(Tensor(x.node, x.shape), room).matrix(), prefixes)

    old_ids, old_scores, totals = rows_of(pre_ids), rows_of(pre_scores), scores.matrix()
    if old_ids.width > 1 or old_scores.width > 1:
        raise NotLowerable("its inputs do not fit it")
    if not record.is_accumulated:
        totals = old_scores + g.apply("log", totals)
    by_source, *inner = (level.node for level in _levels(scores))
    by_source = g.gather(inner[0], by_source) if inner else by_source

    choose = kernels.BestCandidates(record.beam_size, record.end_id)
    width, inputs = CANDIDATE_WIDTH * record.beam_size, [by_source, old_ids, old_scores, totals]
    beams = Node(choose, inputs, sources, width, INT64)
    inputs = [beams, *([rows_of(ids)] if ids else [])]
    kept = Node(
        kernels.KeptCandidates(record.end_id), inputs, room_for(prefixes), CANDIDATE_WIDTH, INT64
    )
    by_prefix = Node(kernels.CandidateOffsets(), [kept], fence_posts(prefixes), 1, INT64)
    rows = padded(
        room, g.gather(by_prefix, g.table(p.Table(host(tables.one_number, room, INT64)), 1))
    )
    lod: Any = PlannedLevel(by_source, sources), PlannedLevel(by_prefix, prefixes)

    def column(start: int) -> Node:
        return g.reshape(g.columns(kept, start, 1), rows, 1)

    return [
        Tensor(column(1), (rows, 1), lod),
        Tensor(Node(kernels.CandidateScores(), [kept], rows, 1, dtype), (rows, 1), lod),
        Tensor(g.convert(column(0), INT32), (rows,)),
    ]


@rule("beam_search_decode", as_is="ids scores")
def decode(
    lowering: Lowering, operator: Operator, record: Any, ids: Symbolic, scores: Symbolic
) -> list[Hypotheses]:
    tokens, token_scores = _steps(lowering, ids, record), _steps(lowering, scores, record)
    assert tokens.element is not None and token_scores.element is not None
    dtype, sources = require_floats(token_scores.element), tokens.element.lod[0].sequences
    if tokens.element.dtype != INT64:
        raise NotLowerable("its ids are not int64")
    inputs = [tokens.array, token_scores.array, g.constant(0, dtype)]
    traced = Node(kernels.TraceBeams(record.end_id, sources), inputs, 1, 1, g.ADDRESS)
    lowering.checks.append(traced)
    for slot, array in ("Ids", tokens), ("Scores", token_scores):
        kept = Stored(g.after(array.array, traced), array.element, array.length)
        lowering.written[operator.input(slot)[0]] = kept
    return [Hypotheses(traced, sources, 2, INT64), Hypotheses(traced, sources, 3, dtype)]


def _steps(lowering: Lowering, array: Symbolic, record: Any) -> Stored:
    if isinstance(array, Slots) and array.held:
        last = array.held[array.length - 1]
        if last.lod and not is_padded(last):
            last = with_room(last, value_of(product([last.lod[0].sequences, record.beam_size])))
        array = stored(lowering, array, last)
    like = array.element if isinstance(array, Stored) else None
    if like is None or not is_padded(like) or len(like.lod) != 2 or like.matrix().width != 1:
        raise NotLowerable("its arrays do not hold the steps of a beam search")
    assert isinstance(array, Stored)
    return array


@rule("sequence_expand", when=_any_padded)
def expand_over_beam(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    if x.lod or not is_padded(y) or not y.lod or record.ref_level not in (-1, len(y.lod) - 1):
        raise NotLowerable("it repeats whole sequences for a beam, or follows an outer level")
    level, rows = _levels(y)[-1], y.shape[0]
    if count_of(level.sequences):
        x = with_room(x, value_of(rows))
    index = Node(kernels.SequenceOfRow(), [level.node, number(level.sequences)], rows, 1, INT64)
    lowering.require_equal(x.shape[0], level.sequences)
    return listed_rows(x, index)


@rule("gather", when=_any_padded)
def gather_from_beam(lowering: Lowering, x: Tensor, index: Tensor) -> Tensor:
    if not is_padded(x):
        require_whole_batch(x)
    lowering.require_same_shape(index.shape[1:], (1,) * len(index.shape[1:]))
    listed: Dim = x.shape[0]
    checked = lowering.index(index, room_for(listed))
    lowering.checks.append(g.require(g.compare("less_than", checked, number(listed))))
    return listed_rows(x, checked)


@rule("lod_reset", when=_any_padded)
def lod_of_beam(lowering: Lowering, x: Tensor, y: Tensor | None) -> Tensor:
    if y is None or not y.lod or not is_padded(y):
        raise NotLowerable("its new LoD is not simply a beam's")
    rows = with_room(Tensor(x.node, x.shape), value_of(y.shape[0])).matrix()
    return Tensor(lowering.with_rows(rows, y.shape[0]), (y.shape[0], *x.shape[1:]), y.lod)
