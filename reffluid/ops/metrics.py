"""Ops that measure predictions against labels. None has a gradient."""

from typing import Literal, NamedTuple

import numpy as np

from ..core.errors import ProgramError, RangeError, ShapeError
from ..core.record import op
from ..core.types import FLOAT32, FLOAT64, INT32, INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import (
    indices_below,
    require_counters,
    require_float,
    require_integer,
    require_shape,
    size_of,
)
from .spans import batch_spans, shared_spans
from .tokens import require_tokens

Curve = Literal["ROC", "PR"]


def _flat(held: VarType) -> VarType:
    return held.but(shape=(size_of(held.shape),))


@op("accuracy", "Out Indices Label", "Accuracy Correct Total")
class Accuracy:
    """The share of rows whose label is among their Indices, which come from `top_k`.

    Correct and Total count those rows and all rows. Without rows the share is 0. Out is not read.
    """

    def infer(self, indices: VarType, label: VarType) -> tuple[VarType, VarType, VarType]:
        require_shape((-1, -1), "the best classes of each row", indices=indices)
        require_shape(indices.shape[:1], "one for each row", label=_flat(label))
        return VarType(FLOAT32, (1,)), VarType(INT32, (1,)), VarType(INT32, (1,))

    def forward(self, indices: LoDTensor, label: LoDTensor) -> tuple[LoDTensor, ...]:
        require_integer(indices=indices, label=label)
        labels = label.data.reshape(-1, 1)
        if (labels < 0).any():
            raise RangeError(
                f"label holds {labels.min()} at position {labels.argmin()}.",
                blame="label",
                fix="number the classes from 0, and leave out the rows that have none.",
            )
        correct, total = (indices.data == labels).any(1).sum(), len(labels)
        share = correct / max(total, 1)
        return dense([share], FLOAT32), dense([correct], INT32), dense([total], INT32)


def bucket_counts(scores: Array, labels: Array, num_thresholds: int) -> tuple[Array, Array]:
    """How many positives and negatives score in each of `num_thresholds + 1` buckets.

    A label above 0 is positive and 0 is negative; rows with a label below 0 are left out.
    """
    if len(wrong := np.flatnonzero(~((scores >= 0) & (scores <= 1)))):
        raise RangeError(
            f"row {wrong[0]} is predicted as {scores[wrong[0]]}, which is not a probability.",
            fix="pass the result of softmax or sigmoid.",
        )
    buckets, size = (scores * num_thresholds).astype(INT64), num_thresholds + 1
    positives, negatives = buckets[labels > 0], buckets[labels == 0]
    return np.bincount(positives, minlength=size), np.bincount(negatives, minlength=size)


def area_under(curve: Curve, positives: Array, negatives: Array) -> float:
    """The area under a curve, from `bucket_counts`; 0 where the counts do not define one.

    ROC: the chance that a positive outranks a negative, with a tie counting half.
    PR: the mean, over the positives, of the precision among the rows that rank as high or higher.

    >>> area_under("ROC", positives=np.array([0, 1, 1]), negatives=np.array([1, 1, 0]))
    0.875
    """
    positives, negatives = positives[::-1].astype(FLOAT64), negatives[::-1].astype(FLOAT64)
    found = positives.cumsum()
    if curve == "ROC":
        area, whole = negatives @ (found - positives / 2), found[-1] * negatives.sum()
    else:
        area, whole = positives @ (found / np.maximum(found + negatives.cumsum(), 1)), found[-1]
    return float(area / whole) if whole else 0.0


@op("auc", "Predict Label StatPos StatNeg", "AUC StatPosOut StatNegOut")
class Auc:
    """Add a batch to the counts of positives and negatives, and give `area_under` the `curve`.

    The last column of Predict, which has one or two, is the probability of a positive. It falls
    into bucket floor(p * num_thresholds). With `slide_steps` 0, each statistic is one set of
    buckets and covers every batch. Otherwise it covers the last `slide_steps` batches, and holds a
    ring of that many sets, then their sum, then the number of batches seen. Fluid's files may hold
    that last number for `slide_steps` 0 too, which the first run drops.
    """

    curve: Curve = "ROC"
    num_thresholds: int = 8191
    slide_steps: int = 1

    def infer(
        self, predict: VarType, label: VarType, stat_pos: VarType, stat_neg: VarType
    ) -> tuple[VarType, VarType, VarType]:
        if predict.rank != 2 or predict.shape[1] not in (-1, 1, 2):
            raise ShapeError(
                f"auc needs one or two probabilities per row, not shape {list(predict.shape)}.",
                blame="predict",
                fix="pass the probability of the positive class, as [rows, 1].",
            )
        require_shape(predict.shape[:1], "one for each row", label=_flat(label))
        size = (self.slide_steps + 1) * (self.num_thresholds + 1)
        size += self.slide_steps > 0 or size_of(stat_pos.shape) > size
        require_shape((size,), "its buckets", stat_pos=_flat(stat_pos), stat_neg=_flat(stat_neg))
        if not self.slide_steps and size > self.num_thresholds + 1:
            stat_pos, stat_neg = (stat.but(shape=(1, size - 1)) for stat in (stat_pos, stat_neg))
        return VarType(FLOAT64, (1,)), stat_pos, stat_neg

    def forward(
        self, predict: LoDTensor, label: LoDTensor, stat_pos: LoDTensor, stat_neg: LoDTensor
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_float(predict=predict)
        require_integer(label=label)
        require_counters(stat_pos=stat_pos, stat_neg=stat_neg)
        counts = bucket_counts(predict.data[:, -1], label.data.ravel(), self.num_thresholds)
        stat_pos, positives = self._added(stat_pos, counts[0])
        stat_neg, negatives = self._added(stat_neg, counts[1])
        return dense([area_under(self.curve, positives, negatives)]), stat_pos, stat_neg

    def _added(self, stat: LoDTensor, counts: Array) -> tuple[LoDTensor, Array]:
        """The statistic with this batch in it, and the buckets that it now covers."""
        flat = stat.data.flatten()
        if self.slide_steps:
            *ring, covered = flat[:-1].reshape(self.slide_steps + 1, -1)
            oldest = ring[flat[-1] % self.slide_steps]
            covered += counts - oldest
            oldest[:] = counts
            flat[-1] += 1
        else:
            covered = flat[: len(counts)]
            covered += counts
            if len(flat) > len(counts):
                return dense(covered[None]), covered
        return dense(flat.reshape(stat.shape)), covered


class Chunk(NamedTuple):
    type: int
    first: int
    last: int


POSITIONS = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "I"}


@op(
    "chunk_eval",
    "Inference Label SeqLength?",
    "Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks",
)
class ChunkEval:
    """Compare the chunks that two taggings mark. A chunk is correct if its type and ends agree.

    A scheme has n positions, in this order: IOB has begin, inside; IOE has inside, end; IOBES has
    begin, inside, end, single; plain has inside only. A tag is type * n + position, and the tag
    num_chunk_types * n is outside every chunk. Neighbours are in one chunk if their types are
    equal, the first does not end a chunk and the second does not begin one.

    Tags are [rows, 1] with LoD, or [batch, steps] with SeqLength. If Label has a LoD and one tag
    per row, SeqLength is not read. Chunks of the `excluded_chunk_types` are not counted. A ratio
    with nothing to divide by is 0.

    >>> results = ChunkEval(1).forward(ragged([[0, 1, 2, 0]]), ragged([[0, 0, 2, 1]]), None)
    >>> [result.data.item() for result in results[3:]]
    [2, 3, 1]
    """

    num_chunk_types: int
    chunk_scheme: Literal["IOB", "IOE", "IOBES", "plain"] = "IOB"
    excluded_chunk_types: tuple[int, ...] = ()

    def infer(
        self, inference: VarType, label: VarType, seq_length: VarType | None
    ) -> tuple[VarType, ...]:
        if self.num_chunk_types < 0:
            raise ProgramError(
                f"there cannot be {self.num_chunk_types} types of chunk.",
                fix="give as num_chunk_types the number of types, not counting 'outside'.",
            )
        require_tokens(seq_length is not None, inference=inference, label=label)
        steps = slice(2 if seq_length else 1)
        steps_of_label = label.but(shape=label.shape[steps])
        require_shape(inference.shape[steps], "as many steps as the input", label=steps_of_label)
        return (VarType(FLOAT32, (1,)),) * 3 + (VarType(INT64, (1,)),) * 3

    def forward(
        self, inference: LoDTensor, label: LoDTensor, seq_length: LoDTensor | None
    ) -> tuple[LoDTensor, ...]:
        if seq_length is None or (label.lod and label.shape[1] == 1):
            spans = shared_spans(inference=inference, label=label)
        else:
            spans = batch_spans(seq_length, label=label)
        inferred = self._chunks(spans, inference=inference)
        labelled = self._chunks(spans, label=label)
        counts = len(inferred), len(labelled), len(inferred & labelled)
        ratios = [dense([ratio], FLOAT32) for ratio in precision_recall_f1(*counts)]
        return *ratios, *(dense([count], INT64) for count in counts)

    def _chunks(self, spans: list[slice], **inputs: LoDTensor) -> set[Chunk]:
        [(name, tensor)] = inputs.items()
        positions, all_tags = POSITIONS[self.chunk_scheme], tensor.data.ravel()
        chunks: list[Chunk] = []
        for span in spans:
            sequence = {name: dense(all_tags[span])}
            tags = indices_below(
                self.num_chunk_types * len(positions) + 1, "tags", None, **sequence
            )
            open_type = None
            for row, tag in enumerate(tags.tolist(), span.start):
                kind, position = tag // len(positions), positions[tag % len(positions)]
                if kind == open_type and position in "IE":
                    chunks[-1] = chunks[-1]._replace(last=row)
                else:
                    chunks.append(Chunk(kind, row, row))
                open_type = kind if position in "BI" else None
        uncounted = {self.num_chunk_types, *self.excluded_chunk_types}
        return {chunk for chunk in chunks if chunk.type not in uncounted}


def precision_recall_f1(inferred: float, labelled: float, correct: float) -> tuple[float, ...]:
    """The three ratios from counts of chunks. One with nothing to divide by is 0."""
    fractions = (correct, inferred), (correct, labelled), (2 * correct, inferred + labelled)
    return tuple(part / whole if whole else part * 0.0 for part, whole in fractions)
