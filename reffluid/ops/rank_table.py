"""The ops that DynamicRNN is made of: rank a batch, take it apart by step, and put it back.

Sequences are ranked longest first, so those still running at any step are a prefix of the ranking.
An "item" is what a tensor has one of per sequence: a row, or an outermost sequence if it has LoD.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, ShapeError
from ..core.record import op
from ..core.types import INT64, TypeCode, VarType
from ..core.values import Array, LoDTensor, Patch, RankTable, dense
from .arrays import Gradients, Tensors, as_tensors, element_of, read_slot, slot_number
from .checks import sequence_spans
from .joining import Concat


def count_items(x: LoDTensor) -> int:
    return len(x.lod[0]) - 1 if x.lod else (*x.shape, 0)[0]


def item_rows(x: LoDTensor, items: Iterable[int]) -> list[int]:
    return lods.take(x.lod, items)[1] if x.lod else list(items)


def take_items(x: LoDTensor, items: Iterable[int]) -> LoDTensor:
    lod, rows = lods.take(x.lod, items) if x.lod else ((), list(items))
    return LoDTensor(x.data[rows], lod)


def placed(d_taken: Array, x: LoDTensor, items: Iterable[int]) -> Array:
    """The gradient of `take_items`, for items that are taken at most once."""
    d_x = np.zeros_like(x.data)
    d_x[item_rows(x, items)] = d_taken
    return d_x


def _require_items(x: LoDTensor, needed: int) -> None:
    if count_items(x) < needed:
        item = "sequence" if x.lod else "row"
        raise ShapeError(
            f"a memory or static input needs one {item} for each of the {needed} sequences "
            f"that the DynamicRNN steps through, but has {count_items(x)}.",
            blame="x",
            fix="compute it from the same batch as the step input, one per sequence.",
        )


def any_batch(x: VarType) -> VarType:
    return x.but(shape=(-1, *x.shape[1:]))


def no_rows(like: VarType) -> LoDTensor:
    """A batch of nothing, for the result of a block that never ran."""
    shape = (0, *(max(size, 0) for size in like.shape[1:]))
    return LoDTensor(np.zeros(shape, like.dtype), ((0,),) * like.lod_level)


@op("lod_rank_table")
class LoDRankTable:
    """Rank the sequences of X at `level` by length, longest first; ties keep their order.

    >>> LoDRankTable().forward(ragged([[0] * n for n in (2, 3, 2, 3, 1)])).order
    (1, 3, 0, 2, 4)
    """

    level: int = 0

    def infer(self) -> VarType:
        return VarType(INT64, (), self.level + 1, TypeCode.LOD_RANK_TABLE)

    def forward(self, x: LoDTensor) -> RankTable:
        sequence_spans(x=x)
        if not 0 <= self.level < len(x.lod):
            raise LoDError(
                f"x has {len(x.lod)} LoD levels, so no level {self.level} to step through.",
                fix="levels count from 0, the outermost.",
            )
        lengths = lods.lengths_of(x.lod[self.level])
        order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
        return RankTable(tuple(order), tuple(lengths[i] for i in order), x.lod[: self.level + 1])


@op("max_sequence_len", "RankTable")
class MaxSequenceLen:
    """The length of the longest sequence, as an int64 of shape [1]."""

    def infer(self) -> VarType:
        return VarType(INT64, (1,))

    def forward(self, rank_table: RankTable) -> LoDTensor:
        return dense([rank_table.steps], INT64)


@op("lod_tensor_to_array", "X RankTable", differentiable="X")
class LoDTensorToArray:
    """Slot t holds element t of each sequence that has one, in rank order.

    An element is a row, or a sub-sequence if X has levels below the ranked one. X must have the
    lengths that were ranked. Slot 0 exists even if every sequence is empty.

    >>> x = ragged([[1], [2, 3]])
    >>> steps = LoDTensorToArray().forward(x, LoDRankTable().forward(x))
    >>> [step.data.tolist() for _, step in steps.items()]
    [[2, 1], [3]]
    """

    def infer(self, x: VarType, rank_table: VarType) -> VarType:
        below = max(x.lod_level - rank_table.lod_level, 0)
        return any_batch(x).but(lod_level=below, kind=TypeCode.LOD_TENSOR_ARRAY)

    def forward(self, x: LoDTensor, rank_table: RankTable) -> Tensors:
        depth = len(rank_table.lod)
        if x.lod[depth - 1 : depth] != rank_table.lod[-1:]:
            raise LoDError(
                f"every step input must have the first one's {lods.describe(rank_table.lod)}, "
                f"but this one has {lods.describe(x.lod)}.",
                blame="x",
                fix="give them the same lengths, or pass this one through rnn.static_input.",
            )
        elements = LoDTensor(x.data, x.lod[depth:])
        steps = [take_items(elements, items) for items in _items_by_step(rank_table)]
        return Tensors(any_batch(elements.type), steps)

    def grad(self, x: LoDTensor, rank_table: RankTable, d_out: Gradients) -> Array:
        elements, d_x = LoDTensor(x.data, x.lod[len(rank_table.lod) :]), np.zeros_like(x.data)
        for step, items in enumerate(_items_by_step(rank_table)):
            if (d_step := d_out.read(step)) is not None:
                d_x[item_rows(elements, items)] = d_step
        return d_x

    def grad_grad(self, x: LoDTensor, rank_table: RankTable, dd_x: Array) -> tuple[None, Gradients]:
        steps = self.forward(x.with_data(dd_x), rank_table)
        return None, Gradients(steps.element, [step.data for _, step in steps.items()])


def _items_by_step(table: RankTable) -> Iterator[list[int]]:
    """For each step, which elements of the whole batch it holds."""
    for step in range(max(table.steps, 1)):
        yield [table.lod[-1][sequence] + step for sequence in table.running(step)]


@op("array_to_lod_tensor", "X RankTable", differentiable="X")
class ArrayToLoDTensor:
    """The inverse of `lod_tensor_to_array`: sequences in their first order, with their LoD.

    Slot t must hold exactly one item for each sequence that is running at step t.
    """

    def infer(self, x: VarType, rank_table: VarType) -> VarType:
        return any_batch(element_of(x)).but(lod_level=x.lod_level + rank_table.lod_level)

    def forward(self, x: Tensors, rank_table: RankTable) -> LoDTensor:
        joined = self._joined(x, rank_table)
        out = take_items(joined, self._unranking(rank_table))
        return LoDTensor(out.data, rank_table.lod + out.lod)

    def grad(self, x: Tensors, rank_table: RankTable, d_out: Array) -> Gradients:
        steps = [read_slot(x, step) for step in range(rank_table.steps)]
        d_joined = placed(d_out, self._joined(x, rank_table), self._unranking(rank_table))
        return Gradients(x.element, Concat().grad(steps, d_joined) if steps else [])

    def grad_grad(self, x: Tensors, rank_table: RankTable, dd_x: Gradients) -> tuple[None, Array]:
        return None, self.forward(as_tensors(dd_x, like=x), rank_table).data

    def _joined(self, x: Tensors, table: RankTable) -> LoDTensor:
        """All steps, one after another."""
        steps = [read_slot(x, step) for step in range(table.steps)]
        for step, value in enumerate(steps):
            if count_items(value) != len(table.running(step)):
                raise ShapeError(
                    f"a DynamicRNN's output needs one row per running sequence, but at step {step} "
                    f"{len(table.running(step))} were running and the output was {value}.",
                    blame="x",
                    fix="keep the batch on axis 0 of what you pass to rnn.output.",
                )
        if not steps:
            return no_rows(x.element)
        Concat().infer([step.type for step in steps])
        return Concat().forward(steps)

    def _unranking(self, table: RankTable) -> list[int]:
        return np.argsort([item for items in _items_by_step(table) for item in items]).tolist()


@op("reorder_lod_tensor_by_rank", "X RankTable", differentiable="X")
class ReorderByRank:
    """The items of X in rank order. Surplus items are left out; too few are an error."""

    def infer(self, x: VarType) -> VarType:
        return any_batch(x)

    def forward(self, x: LoDTensor, rank_table: RankTable) -> LoDTensor:
        _require_items(x, len(rank_table.order))
        return take_items(x, rank_table.order)

    def grad(self, x: LoDTensor, rank_table: RankTable, d_out: Array) -> Array:
        return placed(d_out, x, rank_table.order)

    def grad_grad(self, x: LoDTensor, rank_table: RankTable, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x[item_rows(x, rank_table.order)]


@op("shrink_rnn_memory", "X I RankTable", differentiable="X")
class ShrinkMemory:
    """The first items of X: one for each sequence that is still running at step I."""

    def infer(self, x: VarType) -> VarType:
        return any_batch(x)

    def forward(self, x: LoDTensor, i: LoDTensor, rank_table: RankTable) -> LoDTensor:
        running = len(rank_table.running(slot_number(i)))
        _require_items(x, running)
        return take_items(x, range(running))

    def grad(self, x: LoDTensor, out: LoDTensor, d_out: Array) -> Patch:
        return Patch(x.data, slice(len(out.data)), d_out)

    def grad_grad(self, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x[: len(out.data)]
