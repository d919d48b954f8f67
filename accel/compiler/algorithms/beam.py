"""Beam search. A candidate is three int64: its prefix, its column or id, and its score's bits."""

from dataclasses import dataclass
from typing import ClassVar

from ..graph import Node
from ..host import Dim, room_for
from . import Algorithm

CANDIDATE_WIDTH = 3


@dataclass(frozen=True)
class Serial(Algorithm):
    """One thread fills all the room."""

    cost: ClassVar = (0, 0, 0)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return room_for(node.rows), node.width, room_for(node.inputs[0].rows)


@dataclass(frozen=True)
class SequenceOfRow(Serial):
    """(offsets, how many sequences they have): the sequence of each row."""


@dataclass(frozen=True)
class BestCandidates(Algorithm):
    """(source offsets, pre_ids, pre_scores, scores): a row for each source, with its new beam."""

    can_fail: ClassVar = True
    cost: ClassVar = (0, 2, 0)
    beam_size: int
    end_id: int

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.rows, node.inputs[3].width, room_for(node.inputs[3].rows)


@dataclass(frozen=True)
class KeptCandidates(Serial):
    """(beams, [ids]): a row for each candidate in use, with its id."""

    end_id: int


@dataclass(frozen=True)
class CandidateScores(Serial):
    """(kept candidates): their scores."""


@dataclass(frozen=True)
class CandidateOffsets(Serial):
    """(kept candidates): where those of each prefix begin."""


@dataclass(frozen=True)
class TraceBeams(Algorithm):
    """(array of ids, array of scores, any score): a new array, with the hypotheses in slot 0."""

    can_fail: ClassVar = True
    cost: ClassVar = (0, 0, 0)
    end_id: int
    sources: Dim

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return self.sources, 1, 1

    def numbers(self) -> list[float]:
        return [self.end_id]
