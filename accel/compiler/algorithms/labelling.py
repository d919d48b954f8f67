"""Algorithms over all the ways to label a sequence. Workers share out the sequences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reffluid.core.types import FLOAT64
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import Dim, host, open_size, value_of
from ..tables import divisors
from . import Algorithm

Scratch = Sequence[tuple[Dim, int, np.dtype]]


@dataclass(frozen=True)
class _OverTags(Algorithm):
    """Its first input has a score for each step and tag, and its last has the offsets."""

    cost = (0, 64, 0)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        scores, offsets = node.inputs[0], node.inputs[-1]
        return offsets.rows, scores.width, scores.rows


@dataclass(frozen=True)
class Viterbi(_OverTags):
    """(scores, transition, offsets): one int64 column, with the best tag of each step."""

    def scratch(self, node: Node) -> Scratch:
        scores = node.inputs[0]
        return [(scores.rows, scores.width, scores.dtype)]


@dataclass(frozen=True)
class _CrfSums(_OverTags):
    def scratch(self, node: Node) -> Scratch:
        sequences, tags, steps = self.extent(node)
        return [(steps, tags, FLOAT64), (sequences, 3 * tags, FLOAT64)]


@dataclass(frozen=True)
class CrfCost(_CrfSums):
    """(scores, transition, its exp in float64, labels, offsets): each negative log-likelihood."""

    def pull(self, node: Node, d: Node) -> Sequence[Node | None]:
        scores, transition, *others, offsets = node.inputs
        steps = value_of(scores.rows)
        targets = host(_transition_rows, steps, value_of(node.rows), transition.rows)
        rows = open_size(host(len, targets), f"{scores.rows}+{transition.rows}*{node.rows}")
        inputs = [scores, transition, *others, d, offsets]
        both = Node(CrfCostGrad(), inputs, rows, scores.width, scores.dtype)
        d_scores = g.take_once(both, host(np.arange, steps), scores.rows)
        return d_scores, g.scatter_add(both, g.table(p.Table(targets), rows), transition.rows)


@dataclass(frozen=True)
class CrfCostGrad(_CrfSums):
    """(CrfCost's inputs, with the costs' gradient before the offsets).

    Its rows are the scores' gradient, and then each sequence's part of the transition's.
    """


def _transition_rows(steps: int, sequences: int, height: int) -> Array:
    """For each row of CrfCostGrad, the row of the transition that it belongs to."""
    return np.concatenate([np.full(steps, -1), np.arange(sequences * height) % height])


@dataclass(frozen=True)
class CountChunks(Algorithm):
    """(inferred tags, labels, offsets): one row, with the inferred, labelled and correct chunks."""

    positions: int
    continuing: int
    """A bit for each position at which a tag may join the chunk before it."""
    closing: int
    """A bit for each position after which no tag may."""
    is_counted: tuple[bool, ...]
    """For each type."""

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return 1, 1, node.inputs[-1].rows


@dataclass(frozen=True)
class _CtcSums(Algorithm):
    """Its inputs begin: logits, tokens, their two offsets, and those of each sequence's sums."""

    blank: int
    cost = (0, 32, 0)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        logits, _, offsets, *_ = node.inputs
        return offsets.rows, logits.width, logits.rows

    def scratch(self, node: Node) -> Scratch:
        places = node.inputs[4].op
        assert isinstance(places, p.Table)
        sums = open_size(host(np.ndarray.item, places.array, -1), "path sums")
        return [(sums, 1, FLOAT64), (node.inputs[0].rows, 1, FLOAT64)]

    @staticmethod
    def offsets_of_sums(steps: Array, tokens: Array) -> Array:
        """A sum for each state of a label, at each step and at two more."""
        return np.concatenate([[0], np.cumsum((np.diff(steps) + 2) * (2 * np.diff(tokens) + 1))])


@dataclass(frozen=True)
class CtcLoss(_CtcSums):
    """One column, with the loss of each sequence. `norm_by_times` divides only its gradient."""

    norm_by_times: bool

    def pull(self, node: Node, d: Node) -> Sequence[Node | None]:
        logits, _, offsets, *_ = node.inputs
        if self.norm_by_times:
            assert isinstance(offsets.op, p.Table)
            steps = host(divisors, offsets.op.array, 1, d.dtype)
            d = d / g.table(p.Table(steps), d.rows, d.dtype)
        return [logits.like(CtcLossGrad(self.blank), *node.inputs, d)]


@dataclass(frozen=True)
class CtcLossGrad(_CtcSums):
    """(CtcLoss's inputs, its gradient): the gradient of the logits."""
