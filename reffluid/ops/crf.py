"""Linear-chain conditional random fields.

Transition is [tags + 2, tags]: row 0 scores the first tag of a sequence, row 1 its last tag, and
row 2 + a each tag that follows tag a.
"""

import numpy as np

from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import indices_below, require_float, require_same_dtype, require_shape, size_of
from .spans import batch_spans, shared_spans


def tagged_spans(emission: LoDTensor, length: LoDTensor | None) -> list[slice]:
    """Where each sequence lies among the rows of `emission.reshape(-1, tags)`."""
    return batch_spans(length, emission=emission)


def _check_shapes(
    emission: VarType, transition: VarType, label: VarType | None, length: VarType | None
) -> None:
    tags = transition.shape[-1]
    require_shape((tags + 2, tags), "start, end, and a row per tag", transition=transition)
    require_shape((-1, -1, tags) if length else (-1, tags), "a score per tag", emission=emission)
    if label is not None:
        flat = label.but(shape=(size_of(label.shape),))
        require_shape((size_of(emission.shape[:-1]),), "a tag per step", label=flat)


@op(
    "linear_chain_crf",
    "Emission Transition Label Length?",
    "LogLikelihood",
    differentiable="Emission Transition",
)
class LinearChainCrf:
    """The negative log-likelihood of each sequence's tags: [sequences, 1], without LoD.

    A path of tags scores the sum of its emissions and transitions, and its likelihood is its share
    of exp(score) among all paths. Emission is [rows, tags], with a LoD on it or on Label; or
    [batch, steps, tags] with Length, and then the labels of the padding are not read.
    Empty: an empty sequence costs 0.
    Gradient: how often the model expects each score to be used, less how often the label uses it.

    >>> even = LinearChainCrf().forward(ragged([[[0.0, 0.0]] * 3]), dense(np.zeros((4, 2))),
    ...                                 dense([[0], [1], [1]]), None)
    >>> np.exp(even.data).round().tolist()  # one path of eight
    [[8.0]]
    """

    def infer(
        self, emission: VarType, transition: VarType, label: VarType, length: VarType | None
    ) -> VarType:
        _check_shapes(emission, transition, label, length)
        return VarType(emission.dtype, (emission.shape[0] if length else -1, 1))

    def forward(
        self, emission: LoDTensor, transition: LoDTensor, label: LoDTensor, length: LoDTensor | None
    ) -> LoDTensor:
        require_float(emission=emission)
        require_same_dtype(emission=emission, transition=transition)
        start, end, moves = _parts(transition.data.astype(np.float64))
        all_scores, costs = emission.data.reshape(-1, len(start)), []
        for span, tags in _labelled_spans(emission, label, length):
            if not len(tags):
                costs.append(0.0)
                continue
            scores = all_scores[span]
            gold = start[tags[0]] + moves[tags[:-1], tags[1:]].sum() + end[tags[-1]]
            gold += scores[np.arange(len(tags)), tags].sum(dtype=np.float64)
            costs.append(_log_sum_exp(_path_sums(scores, start, moves)[-1] + end) - gold)
        return dense(np.reshape(costs, (-1, 1)), emission.dtype)

    def grad(
        self,
        emission: LoDTensor,
        transition: LoDTensor,
        label: LoDTensor,
        length: LoDTensor | None,
        d_log_likelihood: Array,
    ) -> tuple[Array, Array]:
        start, end, moves = _parts(transition.data.astype(np.float64))
        all_scores = emission.data.reshape(-1, len(start))
        d_scores, d_transition = np.zeros_like(all_scores), np.zeros(transition.shape)
        labelled = _labelled_spans(emission, label, length)
        for (span, tags), weight in zip(labelled, d_log_likelihood.ravel(), strict=True):
            if not len(tags):
                continue
            scores = all_scores[span]
            up_to = _path_sums(scores, start, moves)
            onward = _path_sums(scores[::-1], end, moves.T)[::-1]
            total = _log_sum_exp(up_to[-1] + end)
            # A tag that a score of -inf forbids is on no path.
            uses = np.where(np.isneginf(scores), 0, np.exp(up_to + onward - scores - total))
            move_uses = np.exp(up_to[:-1, :, None] + moves + onward[1:, None, :] - total).sum(0)
            np.subtract.at(uses, (np.arange(len(tags)), tags), 1)
            np.subtract.at(move_uses, (tags[:-1], tags[1:]), 1)
            d_scores[span] = weight * uses
            d_transition += weight * np.vstack([uses[0], uses[-1], move_uses])
        return d_scores.reshape(emission.shape), d_transition


def _parts(transition: Array) -> tuple[Array, Array, Array]:
    return transition[0], transition[1], transition[2:]


def _labelled_spans(
    emission: LoDTensor, label: LoDTensor, length: LoDTensor | None
) -> list[tuple[slice, Array]]:
    """Each sequence's rows, and its tags."""
    spans = (
        tagged_spans(emission, length) if length else shared_spans(emission=emission, label=label)
    )
    given, real = label.data.ravel(), np.zeros(label.data.size, label.dtype)
    for span in spans:
        real[span] = given[span]
    tags = indices_below(emission.shape[-1], "tags", label=dense(real))
    return [(span, tags[span]) for span in spans]


def _log_sum_exp(scores: Array) -> Array:
    """log(sum(exp(scores))) along axis 0, without overflow."""
    largest = scores.max(0)
    shift = np.where(np.isfinite(largest), largest, 0)
    return shift + np.log(np.exp(scores - shift).sum(0))


def _path_sums(scores: Array, start: Array, moves: Array) -> Array:
    """Entry [t, a] is the log-sum-exp of the scores of all paths that reach tag a at step t."""
    sums = [start + scores[0]]
    for row in scores[1:]:
        sums.append(_log_sum_exp(sums[-1][:, None] + moves) + row)
    return np.array(sums)


@op("crf_decoding", "Emission Transition Label? Length?", "ViterbiPath")
class CrfDecoding:
    """The best-scoring tags for each sequence; of equal scores, the lower tag wins.

    Emission is [rows, tags] with LoD, giving [rows, 1]; or [batch, steps, tags] with Length,
    giving [batch, steps] and 0 for the padding. With Label, the result is instead 1 wherever
    the best path agrees with it.
    """

    def infer(
        self, emission: VarType, transition: VarType, label: VarType | None, length: VarType | None
    ) -> VarType:
        _check_shapes(emission, transition, label, length)
        shape = emission.shape[:2] if length else (emission.shape[0], 1)
        return VarType(INT64, shape, emission.lod_level)

    def forward(
        self,
        emission: LoDTensor,
        transition: LoDTensor,
        label: LoDTensor | None,
        length: LoDTensor | None,
    ) -> LoDTensor:
        require_same_dtype(emission=emission, transition=transition)
        scores = emission.data.reshape(-1, emission.shape[-1])
        out = np.zeros(len(scores), INT64)
        for span in tagged_spans(emission, length):
            out[span] = _viterbi(scores[span], transition.data)
        for span, tags in _labelled_spans(emission, label, length) if label else ():
            out[span] = out[span] == tags
        return emission.with_data(out.reshape(emission.shape[:2] if length else (-1, 1)))


def _viterbi(scores: Array, transition: Array) -> Array:
    if not len(scores):
        return np.zeros(0, INT64)
    best, came_from = transition[0] + scores[0], []
    for row in scores[1:]:
        extended = best[:, None] + transition[2:]
        came_from.append(extended.argmax(0))
        best = extended.max(0) + row
    path = [(best + transition[1]).argmax()]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return np.array(path[::-1])
