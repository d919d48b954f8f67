"""Linear-chain conditional random fields.

Transition is [tags + 2, tags]: row 0 scores the first tag of a sequence, row 1 its last tag, and
row 2 + a each tag that follows tag a.
"""

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor
from .checks import indices_below, require_same_dtype, require_shape, sequence_spans, size_of


def tagged_spans(emission: LoDTensor, length: LoDTensor | None) -> list[slice]:
    """Where each sequence lies among the rows of `emission.reshape(-1, tags)`."""
    if length is None:
        return sequence_spans(emission=emission)
    batch, steps = emission.shape[:2]
    if length.data.size != batch:
        raise RangeError(
            f"there are {batch} padded sequences, but {length.data.size} lengths.",
            fix="give one length per sequence.",
        )
    lengths = indices_below(steps + 1, "possible lengths", length=length).tolist()
    return [slice(i * steps, i * steps + n) for i, n in enumerate(lengths)]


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
        tags = transition.shape[-1]
        require_shape((tags + 2, tags), "start, end, and a row per tag", transition=transition)
        require_shape(
            (-1, -1, tags) if length else (-1, tags), "a score per tag", emission=emission
        )
        if label is not None:
            flat = label.but(shape=(size_of(label.shape),))
            require_shape((size_of(emission.shape[:-1]),), "a tag per step", label=flat)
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
            path = _viterbi(scores[span], transition.data)
            out[span] = path if label is None else path == label.data.ravel()[span]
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
