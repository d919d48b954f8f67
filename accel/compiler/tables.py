"""Host functions that turn LoD into sizes and index tables. In a table, -1 stands for no row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reffluid.core.values import Array, LoDTensor

from .host import LaneChooser, require


def input_size(inputs: Sequence[LoDTensor], index: int, axis: int) -> int:
    return inputs[index].shape[axis]


def input_data(inputs: Sequence[LoDTensor], index: int) -> Array:
    return inputs[index].data


def input_offsets(inputs: Sequence[LoDTensor], index: int, level: int) -> Array:
    value = inputs[index]
    require(value.lod[-1][-1] == value.shape[0])
    return np.array(value.lod[level], np.int64)


def count_sequences(offsets: Array) -> int:
    return len(offsets) - 1


def require_equal(a: int, b: int) -> None:
    require(a == b)


def require_at_least(a: int, b: int) -> None:
    require(a >= b)


def require_same_offsets(a: Array, b: Array) -> None:
    require(np.array_equal(a, b))


def exact_quotient(a: int, b: int) -> int:
    require(b > 0 and a % b == 0)
    return a // b


def one_number(value: Any, dtype: np.dtype) -> Array:
    return np.array([value], dtype)


def as_int32(*sizes: int) -> Array:
    return np.array(sizes, np.int32)


def lengths_of(offsets: Array) -> Array:
    return offsets[1:] - offsets[:-1]


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def rows_from(starts: Array, offsets: Array) -> Array:
    """For sequences with these offsets, their rows in a tensor where they begin at `starts`."""
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths_of(offsets))


def even_offsets(batch: int, steps: int) -> Array:
    return np.arange(batch + 1) * steps


def divisors(offsets: Array, power: float, dtype: np.dtype) -> Array:
    """Each sequence's length to a power, with 1 for the empty ones."""
    return (np.maximum(lengths_of(offsets), 1) ** power).astype(dtype)


def padding(offsets: Array, value: float, dtype: np.dtype) -> Array:
    """`value` for each empty sequence, and 0 for the others."""
    return np.where(lengths_of(offsets) == 0, value, 0).astype(dtype)


def sequence_of_row(offsets: Array) -> Array:
    return np.arange(len(offsets) - 1).repeat(lengths_of(offsets))


def end_rows(offsets: Array, last: bool) -> Array:
    return np.where(lengths_of(offsets) > 0, offsets[1:] - 1 if last else offsets[:-1], -1)


def inverted(table: Array, rows: int) -> Array:
    """For each of `rows` rows, where a table that lists no row twice has it."""
    inverse = np.full(rows + 1, -1)  # the spare element takes what the table's -1s write
    inverse[table] = np.arange(len(table))
    return inverse[:rows]


class Packing:
    """The rows of a ragged batch in the order in which a scan visits them, without padding.

    Sequences are ranked longest first and dealt into lanes back and forth, so that each thread can
    have a lane of about equal work. Within a lane, rows go step by step. For lengths [2, 3, 1]:

    >>> packing = Packing(np.array([0, 2, 5, 6]), reverse=False, choose_lanes=lambda n: 1)
    >>> packing.source.tolist(), packing.starts.tolist(), packing.previous.tolist()
    ([2, 0, 5, 3, 1, 4], [0, 3, 5, 6], [-1, -1, -1, 0, 1, 3])
    """

    def __init__(self, offsets: Array, reverse: bool, choose_lanes: LaneChooser) -> None:
        self.rows = rows = int(offsets[-1])
        require(rows > 0)  # work that was moved out of a loop must not happen if it never runs
        lengths = lengths_of(offsets)
        self.order = (-lengths).argsort(kind="stable")
        """The sequence at each rank."""
        self.running = int(np.count_nonzero(lengths))
        self.steps = int(lengths[self.order[0]])
        self.lanes = choose_lanes(self.running)

        ranks = self.order.argsort()
        step = np.arange(rows) - offsets[:-1].repeat(lengths)
        if reverse:
            step = lengths.repeat(lengths) - 1 - step
        seat, lane = np.divmod(ranks, self.lanes)
        lane = np.where(seat % 2, self.lanes - 1 - lane, lane)
        turn = (lane * self.steps).repeat(lengths) + step
        self.starts = np.zeros(self.lanes * self.steps + 1, np.int64)
        """Step t of lane k has the rows from starts[k * steps + t] to the next entry."""
        np.bincount(turn, minlength=self.lanes * self.steps).cumsum(out=self.starts[1:])
        self.position = self.starts[turn] + seat.repeat(lengths)
        """Where each row of the batch is packed."""
        self.source = np.empty(rows, np.int64)
        """The row of the batch at each packed row."""
        self.source[self.position] = np.arange(rows)
        self._rank, self._is_first = ranks.repeat(lengths), step[self.source] == 0
        self._back = 1 if reverse else -1

    @cached_property
    def rank(self) -> Array:
        """The rank of the sequence of each packed row."""
        return self._rank[self.source]

    @cached_property
    def first(self) -> Array:
        """`rank` for the rows of step 0 only."""
        return np.where(self._is_first, self.rank, -1)

    @cached_property
    def previous(self) -> Array:
        """The packed row of the same sequence, one step earlier."""
        neighbour = self.position.take(self.source + self._back, mode="clip")
        neighbour[self._is_first] = -1
        return neighbour


class Spread:
    """A ragged static input, repeated so that each packed row has its own sequence of it."""

    def __init__(self, packing: Packing, offsets: Array) -> None:
        require(len(offsets) > len(packing.order))
        sequences = packing.order[: packing.running]
        lengths = lengths_of(offsets)[sequences]
        kept_offsets, self.kept = _spans(offsets[sequences], lengths)
        """The input's rows that any step sees, in rank order."""
        self.offsets, self.source = _spans(kept_offsets[packing.rank], lengths[packing.rank])
        """The offsets of the repeated sequences, and which of `kept` each of their rows is."""


class Reordered:
    """The sequences with these offsets, in the order of a table that lists each of them once."""

    def __init__(self, offsets: Array, order: Array) -> None:
        require(len(offsets) == len(order) + 1)
        self.offsets, self.source = _spans(offsets[order], lengths_of(offsets)[order])


def _spans(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The offsets of spans put one after another, and the row behind each of their rows."""
    offsets = offsets_of(lengths)
    return offsets, rows_from(starts, offsets)
