"""A scan: the row spaces and tables through which a recurrence sees a ragged batch."""

from dataclasses import dataclass

import numpy as np

from . import graph as g
from . import primitives as p
from . import tables
from .graph import Node
from .host import LANES, Dim, Host, Size, host, open_size, value_of
from .symbolic import Level, Tensor


@dataclass(frozen=True)
class Scan:
    """Steps through the sequences of `level`, whose elements number `batch_rows`."""

    level: Level
    batch_rows: Dim
    reverse: bool = False

    @property
    def packing(self) -> Host:
        return host(tables.Packing, self.level.offsets, self.reverse, LANES)

    @property
    def rows(self) -> Size:
        """The rows of all steps."""
        return open_size(self.packing.part("rows"), "steps", packing=self.packing)

    @property
    def running(self) -> Size:
        """The sequences that are not empty."""
        return open_size(self.packing.part("running"), "running")

    def pack(self, x: Node) -> Node:
        order = p.Table(self.packing.part("source"), inverse=self.packing.part("position"))
        return g.gather(x, g.table(order, self.rows))

    def unpack(self, x: Node) -> Node:
        order = p.Table(self.packing.part("position"), self.packing.part("source"), covers=True)
        return g.gather(x, g.table(order, self.batch_rows))

    def pack_sequences(self, x: Tensor) -> Tensor:
        """For a scan whose elements are the innermost sequences of `x`."""
        moved = host(tables.Reordered, x.lod[-1].offsets, self.packing.part("source"))
        offsets, source = moved.part("offsets"), moved.part("source")
        rows = open_size(host(len, source), "inner steps", packing=self.packing, segments=offsets)
        node = g.take_once(x.matrix(), source, rows)
        return Tensor(node, (rows, *x.shape[1:]), (Level(offsets, self.rows),))

    def unpack_sequences(self, x: Tensor) -> Tensor:
        moved = host(tables.Reordered, x.lod[0].offsets, self.packing.part("position"))
        rows = open_size(host(len, moved.part("source")), "rows")
        sequences = open_size(value_of(self.batch_rows), "sequences")
        node = g.take_once(x.matrix(), moved.part("source"), rows)
        return Tensor(node, (rows, *x.shape[1:]), (Level(moved.part("offsets"), sequences),))

    def ranked(self, x: Node) -> Node:
        """A row for each sequence, put in rank order."""
        return g.take_once(x, self.packing.part("order"), self.level.sequences)

    def first_step(self, x: Node) -> Node:
        """The packed rows of step 0, in rank order."""
        rows = host(tables.inverted, self.packing.part("first"), value_of(self.running))
        return g.take_once(x, rows, self.running)

    def at_every_step(self, ranked: Node) -> Node:
        """A row for each sequence, repeated for each of its steps.

        The rows of empty sequences are dropped first, so that no work is ever done on them.
        """
        used = g.take_once(ranked, host(np.arange, value_of(self.running)), self.running)
        return g.gather(used, g.table(p.Table(self.packing.part("rank"), covers=True), self.rows))

    def sequence_at_every_step(self, x: Tensor) -> Tensor:
        """A sequence for each sequence of the scan, repeated for each of its steps."""
        spread = host(tables.Spread, self.packing, x.lod[0].offsets)
        kept, source, offsets = spread.part("kept"), spread.part("source"), spread.part("offsets")
        used = g.take_once(x.matrix(), kept, open_size(host(len, kept), "static rows"))
        rows = open_size(host(len, source), "static steps", packing=self.packing, segments=offsets)
        node = g.gather(used, g.table(p.Table(source, covers=True), rows))
        return Tensor(node, (rows, *x.shape[1:]), (Level(offsets, self.rows),))


class Memory:
    """A value that each step takes from the one before. `first` is in rank order; None is zeros."""

    def __init__(self, scan: Scan, first: Node | None, width: int, dtype: np.dtype) -> None:
        previous = scan.packing.part("previous")
        following = host(tables.inverted, previous, value_of(scan.rows))
        link = g.table(p.Table(previous, inverse=following, lag=1), scan.rows)
        self.value = self._carry = g.carry(link, width, dtype)
        self._carry.active = True  # what it will carry is not known yet
        if first is not None and not g.is_zeros(first):
            self.value += g.take_once(first, scan.packing.part("first"), scan.rows)

    def update(self, new: Node) -> None:
        self._carry.inputs[0] = new
