"""Sequences whose lengths come as data, and the rows that they take up in a padded tensor."""

from dataclasses import dataclass

import numpy as np

from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import INPUTS, Dim, Host, Size, host, open_size, product, require, value_of
from ..lowering import Lowering, require_whole_batch
from ..symbolic import Level, NotLowerable, Tensor


def innermost(x: Tensor) -> Level:
    if not x.lod:
        raise NotLowerable("its input has no LoD")
    return x.lod[-1]


def level_of(offsets: Host) -> Level:
    return Level(offsets, open_size(host(tables.count_sequences, offsets), "sequences"))


def rows_of(level: Level) -> Size:
    return open_size(host(np.ndarray.item, level.offsets, -1), "rows")


def positions(offsets: Array) -> Array:
    """How far into its sequence each row is."""
    return np.arange(offsets[-1]) - offsets[:-1].repeat(tables.lengths_of(offsets))


def known_integers(x: Tensor) -> Host:
    """The elements of x, for host functions to read.

    One that is computed is refused, which ends the region. It is then an input of the next.
    """
    if x.dtype.kind != "i" or not (elements := known_elements(x.node)):
        raise NotLowerable("it needs integers that are known before the plan starts")
    return host(_flat, elements)


def known_elements(node: Node) -> Host | None:
    """The node's elements, if the host has them, as it has a size from `shape(x)[0]`."""
    match node.op:
        case p.Input(index):
            return host(tables.input_data, INPUTS, index)
        case p.Table(array):
            return array
        case p.Constant(value):
            return host(tables.one_number, value, node.dtype)
        case p.Reshape() | p.Stop():
            return known_elements(node.inputs[0])
        case p.Columns(start) if node.rows == 1 and (row := known_elements(node.inputs[0])):
            return host(np.take, row, tuple(range(start, start + node.width)))
        case p.Convert() if node.inputs[0].dtype.kind == "i":
            source = known_elements(node.inputs[0])
            return source and host(np.ndarray.astype, source, node.dtype)
    return None


def _flat(numbers: Array) -> Array:
    return numbers.ravel().astype(np.int64, copy=False)


def interleaved(*gathers: Node) -> Node:
    """Each row from the one Gather that lists it. The others give 0 there, or -1 as integers."""
    total = g.total(gathers)
    return total if total.is_float else total + (len(gathers) - 1)


def padded_with(value: Node, rows: Node, sources: Host) -> Node:
    """A Gather by `sources`, with `value`, which is one row, where that lists none."""
    if rows.is_float and g.is_zeros(value):
        return rows
    gaps = g.table(p.Table(host(_row_0_in_gaps, sources)), rows.rows)
    return interleaved(rows, g.gather(value, gaps))


def _row_0_in_gaps(sources: Array) -> Array:
    return np.where(sources < 0, 0, -1)


def full_level(batch: Dim, steps: Dim) -> Level:
    """The sequences of [batch, steps, ...], none of which has any padding."""
    return level_of(host(tables.even_offsets, value_of(batch), value_of(steps)))


def as_sequences(x: Tensor) -> tuple[Node, Level]:
    """The rows and the sequences of [rows, width] with LoD, or of [batch, steps, width]."""
    require_whole_batch(x)
    return x.by_last_axis(), innermost(x) if len(x.shape) == 2 else full_level(*x.shape[:2])


@dataclass(frozen=True)
class Padding:
    """Where the rows of `level` lie among those of [batch, steps], or of [steps, batch]."""

    level: Level
    batch: Dim
    steps: Dim
    time_major: bool = False

    @classmethod
    def of(
        cls, lowering: Lowering, x: Tensor, length: Tensor, time_major: bool = False
    ) -> "Padding":
        require_whole_batch(x, length)
        batch, steps = x.shape[1::-1] if time_major else x.shape[:2]
        offsets = host(_fitting_offsets, known_integers(length), value_of(batch), value_of(steps))
        lowering.guards.append(offsets)
        return cls(level_of(offsets), batch, steps, time_major)

    @property
    def places(self) -> Host:
        return host(_places, self.level.offsets, value_of(self.steps), self.time_major)

    @property
    def padded_rows(self) -> Dim:
        return product([self.steps, self.batch] if self.time_major else [self.batch, self.steps])

    @property
    def sources(self) -> Host:
        """The row of a sequence at each padded row."""
        return host(tables.inverted, self.places, value_of(self.padded_rows))

    def unpad(self, x: Tensor) -> Node:
        return g.take_once(x.matrix(2), self.places, rows_of(self.level))

    def pad(self, rows: Node) -> Node:
        """The padding is as a Gather leaves a row that is not listed."""
        return g.gather(rows, g.table(p.Table(self.sources, self.places), self.padded_rows))


def _fitting_offsets(lengths: Array, batch: int, steps: int) -> Array:
    require(len(lengths) == batch and ((lengths >= 0) & (lengths <= steps)).all())
    return tables.offsets_of(lengths)


def _places(offsets: Array, steps: int, time_major: bool) -> Array:
    batch = len(offsets) - 1
    if time_major:
        return positions(offsets) * batch + tables.sequence_of_row(offsets)
    return tables.rows_from(np.arange(batch) * steps, offsets)
