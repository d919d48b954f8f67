"""The four kinds of value that a variable can hold. None of them ever changes."""

import bisect
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import numpy.typing as npt

from . import lod as lods
from .lod import LoD
from .types import INT64, Shape, TypeCode, VarType

Array = npt.NDArray[Any]
Element = TypeVar("Element")


@dataclass(frozen=True, eq=False)
class LoDTensor:
    """An array whose rows may be grouped into sequences, to any depth."""

    data: Array
    lod: LoD = ()

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def type(self) -> VarType:
        return VarType(self.dtype, self.shape, len(self.lod))

    def with_data(self, data: npt.ArrayLike) -> "LoDTensor":
        """Other data under the same LoD, which is dropped if the number of rows has changed."""
        data = np.asarray(data)
        return LoDTensor(data, self.lod if data.shape[:1] == self.shape[:1] else ())

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}, {lods.describe(self.lod)}"


def dense(data: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> LoDTensor:
    """A tensor without LoD."""
    return LoDTensor(np.asarray(data, dtype))


def ragged(sequences: Sequence[Sequence[Any]], dtype: npt.DTypeLike | None = None) -> LoDTensor:
    """A tensor with one LoD level, from a list of sequences of rows.

    >>> print(ragged([[[1.0], [2.0]], [], [[3.0]]]))
    float64[3, 1], lengths [2, 0, 1]
    """
    rows = [row for sequence in sequences for row in sequence]
    return LoDTensor(np.array(rows, dtype), lods.from_lengths([map(len, sequences)]))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A table that is zero but for some rows: row `ids[k]` holds `rows[k]`, and repeats add up."""

    ids: Array
    rows: Array
    height: int

    @property
    def type(self) -> VarType:
        shape = (self.height, *self.rows.shape[1:])
        return VarType(self.rows.dtype, shape, kind=TypeCode.SELECTED_ROWS)

    def merged(self) -> "SparseRows":
        """The same table with each id once, in ascending order."""
        ids, position = np.unique(self.ids, return_inverse=True)
        return SparseRows(ids, SparseRows(position, self.rows, len(ids)).to_dense(), self.height)

    def add_to(self, total: Array) -> None:
        np.add.at(total, self.ids, self.rows)

    def to_dense(self) -> Array:
        self.add_to(table := np.zeros(self.type.shape, self.rows.dtype))
        return table

    def __str__(self) -> str:
        return f"{self.type}, sparse with {len(self.ids)} rows"


@dataclass(frozen=True, eq=False)
class Patch:
    """The gradient of `whole`, when only `whole[where]` was used. It is zero elsewhere.

    With it, a loop that takes one row in each turn does not pass over all rows in each.

    >>> Patch(np.ones(4), slice(1, 3), np.array([5.0, 6.0])).to_dense().tolist()
    [0.0, 5.0, 6.0, 0.0]
    """

    whole: Array
    where: slice | tuple[slice, ...] | Array
    part: Array

    def add_to(self, total: Array) -> None:
        if isinstance(self.where, np.ndarray):
            np.add.at(total, self.where, self.part)  # repeats add up
        else:
            total[self.where] += self.part

    def to_dense(self) -> Array:
        self.add_to(total := np.zeros_like(self.whole))
        return total


@dataclass(frozen=True, eq=False)
class RankTable:
    """The sequences of a batch, longest first; equal lengths keep their order.

    `lod` is the batch's LoD down to the level that was ranked.
    """

    order: tuple[int, ...]
    lengths: tuple[int, ...]
    lod: LoD

    @property
    def type(self) -> VarType:
        return VarType(INT64, (), len(self.lod), TypeCode.LOD_RANK_TABLE)

    @property
    def steps(self) -> int:
        return self.lengths[0] if self.lengths else 0

    def running(self, step: int) -> tuple[int, ...]:
        """The sequences that have a step `step`, in rank order."""
        return self.order[: bisect.bisect_left(self.lengths, -step, key=operator.neg)]

    def __str__(self) -> str:
        return f"a rank table of {len(self.order)} sequences, {lods.describe(self.lod)}"


class TensorArray(Generic[Element]):
    """Numbered slots, each holding a tensor or nothing. Writing gives a new array, in O(1).

    All versions of an array share one dict. The version used last owns it, and every other
    version knows the one slot in which it differs from a neighbour that is nearer to the owner.

    >>> old = TensorArray(VarType(INT64)).write(0, "a")
    >>> new = old.write(0, "b").write(2, "c")
    >>> old.items(), new.items(), len(new)
    ([(0, 'a')], [(0, 'b'), (2, 'c')], 3)
    """

    def __init__(self, element: VarType, items: Iterable[Element] = ()) -> None:
        self.element = element
        self._slots: dict[int, Element] = dict(enumerate(items))
        self._length = len(self._slots)
        self._difference: tuple[TensorArray[Element], int, Element | None] | None = None

    @property
    def type(self) -> VarType:
        return self.element.but(kind=TypeCode.LOD_TENSOR_ARRAY)

    def __len__(self) -> int:
        return self._length

    def filled(self) -> int:
        return len(self._own_slots())

    def read(self, index: int) -> Element | None:
        return self._own_slots().get(index)

    def items(self) -> list[tuple[int, Element]]:
        return sorted(self._own_slots().items(), key=lambda item: item[0])

    def write(self, index: int, value: Element | None) -> "TensorArray[Element]":
        new: TensorArray[Element] = TensorArray(self.element)
        new._slots, new._length = self._own_slots(), max(self._length, index + 1)
        new._difference = (self, index, value)
        new._own_slots()
        return new

    def _own_slots(self) -> dict[int, Element]:
        steps, version = [], self
        while version._difference is not None:
            steps.append((version, *version._difference))
            version = version._difference[0]
        for version, owner, index, value in reversed(steps):
            owner._difference = (version, index, self._slots.pop(index, None))
            version._difference = None
            if value is not None:
                self._slots[index] = value
        return self._slots

    def __str__(self) -> str:
        written = lods.abridge([index for index, _ in self.items()])
        return f"an array of length {len(self)} with slots {written} written"


Value = LoDTensor | SparseRows | RankTable | TensorArray[LoDTensor]
Gradient = Array | Patch | SparseRows | TensorArray[Array]

_Other = TypeVar("_Other")


def densified(value: SparseRows | _Other) -> LoDTensor | _Other:
    """Sparse rows as the whole table. Any other value stays as it is."""
    return LoDTensor(value.to_dense()) if isinstance(value, SparseRows) else value
