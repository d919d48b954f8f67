"""Beam search, a step at a time.

A step's result has two LoD levels. Level 0 gives each source its prefixes, which are the rows of
the step before; level 1 gives each prefix the rows that continue it.
"""

import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, ProgramError, ShapeError
from ..core.record import op
from ..core.types import INT32, INT64, VarType
from ..core.values import LoDTensor, dense
from .arrays import Tensors, element_of, read_slot
from .checks import require_float, require_integer, require_shape, size_of
from .product import as_matrix

START_FIX = "start with one row per source, fed with lengths [[1] * sources, [1] * sources]."


class Candidate(NamedTuple):
    score: float
    prefix: int
    id: int


@op("beam_search", "pre_ids pre_scores ids? scores", "selected_ids selected_scores parent_idx")
class BeamSearch:
    """Keep the `beam_size` best continuations of each source's prefixes.

    Row r of `scores` rates the continuations `ids[r]` of prefix r, or 0, 1, ... without `ids`.
    Unless `is_accumulated`, they are probabilities, and score pre_score + log(probability).
    The LoD of `scores` at `level` groups the prefixes by source.

    A prefix that ends in `end_id` competes as one candidate: `end_id` with its old score. A source
    for which only such candidates win is finished, and gets no rows. Results are grouped by
    prefix, best first within one. On a tie the later prefix wins. parent_idx is each row's prefix.
    """

    beam_size: int
    end_id: int
    level: int = 0
    is_accumulated: bool = True

    def infer(
        self, pre_ids: VarType, pre_scores: VarType, ids: VarType | None, scores: VarType
    ) -> tuple[VarType, VarType, VarType]:
        if self.beam_size < 1:
            raise ProgramError(
                f"a beam cannot hold {self.beam_size} prefixes.", fix="give beam_size >= 1."
            )
        flat = {"pre_ids": pre_ids, "pre_scores": pre_scores}
        flat = {name: held.but(shape=(size_of(held.shape),)) for name, held in flat.items()}
        require_shape(scores.shape[:1], "one for each row of scores", **flat)
        require_shape(scores.shape, "an id for each score", ids=ids)
        return VarType(INT64, (-1, 1), 2), VarType(scores.dtype, (-1, 1), 2), VarType(INT32, (-1,))

    def forward(
        self, pre_ids: LoDTensor, pre_scores: LoDTensor, ids: LoDTensor | None, scores: LoDTensor
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_integer(pre_ids=pre_ids, ids=ids or pre_ids)
        require_float(scores=scores, pre_scores=pre_scores)
        sources = self._source_offsets(scores)
        old_scores, totals = pre_scores.data.ravel(), as_matrix(scores.data, 1)
        if not self.is_accumulated:
            totals = old_scores[:, None] + np.log(totals)
        words = as_matrix(ids.data, 1) if ids else np.indices(totals.shape)[1]
        finished = (pre_ids.data.ravel() == self.end_id).tolist()

        def candidates(prefixes: range) -> Iterator[Candidate]:
            for prefix in prefixes:
                if finished[prefix]:
                    yield Candidate(float(old_scores[prefix]), prefix, self.end_id)
                    continue
                for score, word in zip(
                    totals[prefix].tolist(), words[prefix].tolist(), strict=True
                ):
                    yield Candidate(score, prefix, word)

        kept: list[Candidate] = []
        for start, stop in pairwise(sources):
            beam = self._best(candidates(range(start, stop)))
            if not all(finished[candidate.prefix] for candidate in beam):
                kept += sorted(beam, key=lambda candidate: candidate.prefix)
        parents = np.array([candidate.prefix for candidate in kept], INT32)
        lod = (sources, *lods.from_lengths([np.bincount(parents, minlength=len(totals))]))
        return (
            LoDTensor(np.array([c.id for c in kept], INT64).reshape(-1, 1), lod),
            LoDTensor(np.array([c.score for c in kept], scores.dtype).reshape(-1, 1), lod),
            dense(parents),
        )

    def _source_offsets(self, scores: LoDTensor) -> lods.Offsets:
        """The offsets at `level`, in rows."""
        if not 0 <= self.level < len(scores.lod):
            raise LoDError(
                f"beam_search reads its sources from LoD level {self.level} of scores, "
                f"which has {len(scores.lod)} levels.",
                blame="pre_ids scores",
                fix="pass the LoD of pre_ids on with lod_reset; " + START_FIX,
            )
        offsets = scores.lod[self.level]
        for inner in scores.lod[self.level + 1 :]:
            offsets = tuple(inner[offset] for offset in offsets)
        return offsets

    def _best(self, candidates: Iterator[Candidate]) -> list[Candidate]:
        """Best first. A candidate that ties with the last of a full beam takes its place."""

        def rank(candidate: Candidate) -> tuple[float, int]:
            return -candidate.score, -candidate.prefix

        beam: list[Candidate] = []
        for candidate in candidates:
            if len(beam) < self.beam_size or rank(candidate) <= rank(beam[-1]):
                del beam[self.beam_size - 1 :]
                bisect.insort(beam, candidate, key=rank)
        return beam


def _require_row(step: int, row: int, ids: LoDTensor, scores: LoDTensor) -> None:
    if row >= min(ids.data.size, scores.data.size):
        raise ShapeError(
            f"a hypothesis needs row {row} of step {step}, which has ids {ids}; scores {scores}.",
            fix="write both results of every beam_search to the arrays, at the same index.",
        )


@op("beam_search_decode", "Ids Scores", "SentenceIds SentenceScores")
class BeamSearchDecode:
    """Trace each source's final beam back through the steps of a search.

    Both results are 1-D with two LoD levels: hypotheses per source, and tokens per hypothesis.
    The best final score comes first. Step 0's token is included, `end_id` appears only at the
    end, and each token has the score that was stored at its step.
    """

    beam_size: int
    end_id: int

    def infer(self, ids: VarType, scores: VarType) -> tuple[VarType, VarType]:
        element_of(ids)
        return VarType(INT64, (-1,), 2), VarType(element_of(scores).dtype, (-1,), 2)

    def forward(self, ids: Tensors, scores: Tensors) -> tuple[LoDTensor, LoDTensor]:
        steps = [(read_slot(ids, t), read_slot(scores, t)) for t in range(max(len(ids), 1))]
        first = steps[0][0]
        for step, (tokens, token_scores) in enumerate(steps):
            require_integer(ids=tokens)
            require_float(scores=token_scores)
            if len(tokens.lod) != 2 or len(tokens.lod[0]) != len(first.lod[0]):
                raise LoDError(
                    f"every step needs two LoD levels and equal sources; step {step} is {tokens}.",
                    blame="ids",
                    fix=START_FIX,
                )
        beams = [self._hypotheses(steps, source) for source in range(len(first.lod[0]) - 1)]
        hypotheses = [hypothesis for beam in beams for hypothesis in beam]
        lod = lods.from_lengths([map(len, beams), map(len, hypotheses)])
        tokens_and_scores = [pair for hypothesis in hypotheses for pair in hypothesis]
        return (
            LoDTensor(np.array([token for token, _ in tokens_and_scores], INT64), lod),
            LoDTensor(np.array([score for _, score in tokens_and_scores], steps[0][1].dtype), lod),
        )

    def _hypotheses(
        self, steps: list[tuple[LoDTensor, LoDTensor]], source: int
    ) -> list[list[tuple[int, float]]]:
        rows: list[int] = []
        backwards: list[list[tuple[int, float]]] = []
        for step, (ids, scores) in reversed(list(enumerate(steps))):
            by_source, by_prefix = ids.lod
            if not rows:  # the source's last step with any rows holds its final beam
                rows = list(range(by_prefix[by_source[source]], by_prefix[by_source[source + 1]]))
                backwards = [[] for _ in rows]
            for row, hypothesis in zip(rows, backwards, strict=True):
                _require_row(step, row, ids, scores)
                if ids.data.item(row) != self.end_id or not hypothesis:
                    hypothesis.append((ids.data.item(row), scores.data.item(row)))
            rows = [bisect.bisect_right(by_prefix, row) - 1 for row in rows]
        return [tokens[::-1] for tokens in sorted(backwards, key=lambda tokens: -tokens[0][1])]
