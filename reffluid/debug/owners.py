"""Which sequence of the fed batch each row of a value belongs to.

Sequences are numbered from 0, in the order of the feed's outermost LoD level. In a feed without
LoD, each row counts as one. The ops that rank, split and gather are followed exactly. Any other op
hands on the owners of its latest input that has as many sequences, or rows, as its output.
"""

import itertools
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.lod import LoD
from ..core.operator import Operator
from ..core.values import Array, LoDTensor, RankTable, Value
from ..ops.rank_table import count_items

_ROW_PER_SEQUENCE = ("sequence_pool", "sequence_pad", "linear_chain_crf", "warpctc", "edit_dist")
_FOLLOWS_Y = ("sequence_expand", "lod_reset")
_NOT_BY_ROW = {"mean", "shape", "size", "accuracy", "auc", "where_index", "stack", "isfinite"}


class Owners:
    """Values never change, so owners are kept by value, and pass through arrays and copies."""

    def __init__(self) -> None:
        self._known: weakref.WeakKeyDictionary[Any, tuple[int, Array]] = weakref.WeakKeyDictionary()
        self._clock = itertools.count()

    def of_items(self, value: object) -> Array | None:
        """The owner of each outermost sequence, or each row if there is no LoD.

        For a rank table, of each sequence that it ranks, in their first order.
        """
        found = self._known.get(value) if isinstance(value, LoDTensor | RankTable) else None
        return None if found is None else found[1]

    def of_rows(self, value: object) -> Array | None:
        items = self.of_items(value)
        if items is None or not isinstance(value, LoDTensor):
            return None
        return by_level(items, value.lod)[-1]

    def ranked(self, table: RankTable) -> Array:
        return self._known[table][1][list(table.order)]

    def start(self, value: Value, running: Sequence[int] = (), first: int = 0) -> None:
        """Take `value` for the batch of the loop which is `running`, or else count from `first`."""
        if isinstance(value, LoDTensor) and value.shape:
            count = count_items(value)
            own = np.arange(first, first + count)
            self._set(value, np.array(running, int) if len(running) == count else own)

    def follow(
        self,
        operator: Operator,
        inputs: Mapping[str, Value],
        outputs: Mapping[str, Value],
        running: Sequence[int],
    ) -> None:
        slots: dict[str, Any] = {
            slot: inputs.get(names[0]) for slot, names in operator.inputs.items() if names
        }
        for name, out in outputs.items():
            if self.of_items(out) is not None or operator.block._var_recursive(name).persistable:
                continue
            if not self._follow_exactly(operator, slots, name, out):
                self._follow_by_count(operator, slots, list(inputs.values()), out, running)

    def _follow_exactly(
        self, operator: Operator, slots: Mapping[str, Any], name: str, out: Any
    ) -> bool:
        x, table = slots.get("X"), slots.get("RankTable")
        items = self.of_items(x)
        match operator.type:
            case "lod_rank_table" if isinstance(x, LoDTensor):
                items = np.arange(count_items(x)) if items is None else items
                self._set(out, by_level(items, x.lod)[len(out.lod) - 1])
            case "lod_tensor_to_array" if table:
                for _, step in out.items():
                    self._set(step, self.ranked(table)[: count_items(step)])
            case "reorder_lod_tensor_by_rank" | "shrink_rnn_memory" if table:
                self._set(out, self.ranked(table)[: count_items(out)])
            case "array_to_lod_tensor" if table:
                self._set(out, _outermost(self._known[table][1], table.lod[:-1]))
            case "split_lod_tensor" if items is not None and isinstance(x, LoDTensor):
                side = slots["Mask"].data.ravel() == (name in operator.output("OutTrue"))
                self._set(out, by_level(items, x.lod)[operator.record.level][side])
            case "merge_lod_tensor" | "merge_lod_tensor_infer" if items is not None:
                self._set(out, items)
            case "gather" if (rows := self.of_rows(x)) is not None:
                self._set(out, rows[slots["Index"].data.ravel()])
            case "concat" if operator.record.axis == 0:
                pass
            case _:
                return False
        return True

    def _follow_by_count(
        self,
        operator: Operator,
        slots: Mapping[str, Any],
        inputs: Sequence[Value],
        out: Value,
        running: Sequence[int],
    ) -> None:
        if not isinstance(out, LoDTensor) or not out.shape or _mixes_rows(operator, slots.get("X")):
            return
        if operator.type.startswith(_FOLLOWS_Y):
            y = slots.get("Y")
            inputs = [y] if isinstance(y, LoDTensor) and y.lod else []
        known = [x for x in inputs if isinstance(x, LoDTensor) and x in self._known]
        known.sort(key=lambda x: (x.lod == out.lod != (), self._known[x][0]), reverse=True)
        rows_first = not out.lod and not operator.type.startswith(_ROW_PER_SEQUENCE)
        for x in known:
            levels = by_level(self._known[x][1], x.lod)
            for owners in levels[::-1] if rows_first else levels:
                if len(owners) == count_items(out):
                    return self._set(out, owners)
        if out.lod:
            self.start(out, running)

    def _set(self, value: LoDTensor | RankTable, items: Array) -> None:
        if isinstance(value, RankTable) or len(items) == count_items(value):
            self._known[value] = next(self._clock), items


def by_level(items: Array, lod: LoD) -> list[Array]:
    """The owners of the sequences of each level, and last those of the rows."""
    levels = [items]
    for offsets in lod:
        levels.append(np.repeat(levels[-1], np.diff(offsets)))
    return levels


def _outermost(owners: Array, lod: LoD) -> Array:
    """Undo `by_level`. A sequence with nothing in it keeps its own number."""
    for offsets in reversed(lod):
        spans = enumerate(itertools.pairwise(offsets))
        owners = np.array([owners[a] if a < b else k for k, (a, b) in spans], int)
    return owners


def _mixes_rows(operator: Operator, x: Any) -> bool:
    """Whether row k of the output may have nothing to do with row k of the input."""
    attrs = operator.attrs
    if operator.type.startswith("reduce_"):
        dims = operator.record.dim
        return bool(attrs.get("reduce_all")) or not dims or bool({0, -len(x.shape)} & {*dims})
    if operator.type.startswith("transpose"):
        return attrs["axis"][0] != 0
    if operator.type == "matmul":
        return bool(attrs.get("transpose_X")) and len(x.shape) <= 2
    return operator.type in _NOT_BY_ROW
