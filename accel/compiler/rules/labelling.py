"""CRF, CTC and chunks. A padded batch is unpadded first, so that each algorithm has one form."""

from typing import Any

from reffluid.core.types import FLOAT32, FLOAT64, INT64
from reffluid.core.values import Array
from reffluid.ops.metrics import POSITIONS

from .. import graph as g
from .. import tables
from ..algorithms.labelling import CountChunks, CrfCost, CtcLoss, Viterbi
from ..graph import Node
from ..host import host, product
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select, stopped
from ..symbolic import Level, NotLowerable, Tensor
from .lengths import Padding, innermost, level_of


def _offsets(level: Level) -> Node:
    return g.offsets_table(level.offsets, level.sequences)


def _transition(lowering: Lowering, emission: Tensor, transition: Tensor) -> Node:
    require_floats(emission, transition)
    require_whole_batch(emission, transition)
    return lowering.with_rows(transition.matrix(), transition.matrix().width + 2)


def _checked(lowering: Lowering, ids: Node, limit: int, ignored: int | None = None) -> Node:
    return lowering.index(Tensor(ids, (ids.rows,)), limit, ignored)


def _tagged(
    lowering: Lowering, x: Tensor, label: Tensor, length: Tensor | None
) -> tuple[Level, Node, Node]:
    """The sequences, and the row of x and the label at each of their steps."""
    require_whole_batch(x, label)
    if label.dtype.kind != "i":
        raise NotLowerable("its labels are not integers")
    steps = x.shape[: 1 if length is None else 2]
    tags = lowering.with_rows(label.matrix(len(label.shape)), product(steps))
    if length is not None:
        padding = Padding.of(lowering, x, length)
        return padding.level, padding.unpad(x), padding.unpad(Tensor(tags, steps))
    level = innermost(x if x.lod else label)
    if label.lod:
        lowering.guard(tables.require_same_offsets, level.offsets, label.lod[-1].offsets)
        lowering.require_equal(label.shape[0], x.shape[0])
    return level, x.matrix(), tags


@rule("linear_chain_crf")
def linear_chain_crf(
    lowering: Lowering, emission: Tensor, transition: Tensor, label: Tensor, length: Tensor | None
) -> Tensor:
    moves = _transition(lowering, emission, transition)
    level, scores, tags = _tagged(lowering, emission, label, length)
    odds = g.apply("exp", g.convert(stopped(moves), FLOAT64))
    inputs = [scores, moves, odds, _checked(lowering, tags, scores.width), _offsets(level)]
    return Tensor(Node(CrfCost(), inputs, level.sequences, 1, scores.dtype), (level.sequences, 1))


@rule("crf_decoding")
def crf_decoding(
    lowering: Lowering,
    emission: Tensor,
    transition: Tensor,
    label: Tensor | None,
    length: Tensor | None,
) -> Tensor:
    moves = _transition(lowering, emission, transition)
    padding = None if length is None else Padding.of(lowering, emission, length)
    level = padding.level if padding else innermost(emission)
    scores = padding.unpad(emission) if padding else emission.matrix()
    inputs = [stopped(scores), stopped(moves), _offsets(level)]
    path = Node(Viterbi(), inputs, scores.rows, 1, INT64)
    if label is not None:
        wanted = _checked(lowering, _tagged(lowering, emission, label, length)[2], scores.width)
        path = g.convert(g.compare("equal", path, wanted), INT64)
    if padding is None:
        return emission.with_node(path, (scores.rows, 1))
    return emission.with_node(g.apply("max", padding.pad(path), 0), emission.shape[:2])


def _outermost(x: Tensor) -> Level:
    """The outermost sequences, with offsets in rows."""
    level = innermost(x)
    for outer in x.lod[-2::-1]:
        level = level_of(host(_composed, outer.offsets, level.offsets))
    return level


def _composed(outer: Array, inner: Array) -> Array:
    return inner[outer]


@rule("warpctc")
def warpctc(
    lowering: Lowering,
    record: Any,
    logits: Tensor,
    label: Tensor,
    logits_length: Tensor | None,
    label_length: Tensor | None,
) -> Tensor:
    require_floats(logits)
    require_whole_batch(logits, label)
    for dim in label.shape[1 if label_length is None else 2 :]:
        lowering.require_equal(dim, 1)
    if logits_length is None or label_length is None:
        steps, rows, spelt, ids = (
            _outermost(logits),
            logits.matrix(),
            _outermost(label),
            label.matrix(),
        )
    else:
        timed = Padding.of(lowering, logits, logits_length, time_major=True)
        labelled = Padding.of(lowering, label, label_length)
        steps, rows, spelt, ids = (
            timed.level,
            timed.unpad(logits),
            labelled.level,
            labelled.unpad(label),
        )
    lowering.require_equal(steps.sequences, spelt.sequences)
    # The first check makes -1 of a blank, and the second then fails on it.
    tokens = _checked(lowering, _checked(lowering, ids, rows.width, record.blank), rows.width)
    sums = Level(host(CtcLoss.offsets_of_sums, steps.offsets, spelt.offsets), steps.sequences)
    inputs = [rows, tokens, *map(_offsets, (steps, spelt, sums))]
    loss = Node(CtcLoss(record.blank, record.norm_by_times), inputs, steps.sequences, 1, rows.dtype)
    return Tensor(loss, (steps.sequences, 1))


@rule("chunk_eval")
def chunk_eval(
    lowering: Lowering, record: Any, inference: Tensor, label: Tensor, seq_length: Tensor | None
) -> list[Tensor]:
    if inference.dtype.kind != "i":
        raise NotLowerable("its tags are not integers")
    if seq_length is not None and label.lod:
        if not isinstance(label.shape[1], int):
            raise NotLowerable("whether it follows the LoD or the lengths depends on the batch")
        seq_length = None if label.shape[1] == 1 else seq_length
    leading = 1 if seq_length is None else 2
    lowering.require_same_shape(inference.shape[:leading], label.shape[:leading])
    for dim in inference.shape[leading:]:
        lowering.require_equal(dim, 1)
    level, *taggings = _tagged(lowering, inference, label, seq_length)
    positions, types = POSITIONS[record.chunk_scheme], record.num_chunk_types
    continuing, closing = (
        sum(1 << k for k, position in enumerate(positions) if position in kinds)
        for kinds in ("IE", "ES")
    )
    is_counted = (*(kind not in record.excluded_chunk_types for kind in range(types)), False)
    tags = [_checked(lowering, each, types * len(positions) + 1) for each in taggings]
    algorithm = CountChunks(len(positions), continuing, closing, is_counted)
    counts = Node(algorithm, [*tags, _offsets(level)], 1, 3, INT64)
    inferred, labelled, correct = g.split(g.convert(counts, FLOAT64), 3)
    wholes = inferred, labelled, (inferred + labelled) * 0.5
    ratios = [g.convert(select(whole, correct / whole, 0), FLOAT32) for whole in wholes]
    return [Tensor(node, (1,)) for node in (*ratios, *g.split(counts, 3))]
