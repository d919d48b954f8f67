"""What lowering knows of a variable's value in place of the value itself."""

from dataclasses import dataclass, replace

import numpy as np

from reffluid.core.types import TypeCode, VarType
from reffluid.core.values import LoDTensor

from . import graph as g
from .graph import Node
from .host import Dim, Host, Size, product, stepping


class NotLowerable(Exception):
    """The op must run on the reference. The message says why, to the user."""


class NeverLowerable(NotLowerable):
    """No other way of lowering the loops around it would help."""


@dataclass(frozen=True)
class Level:
    """One level of a LoD."""

    offsets: Host
    sequences: Size


@dataclass(frozen=True)
class Tensor:
    """A tensor whose elements are those of a node, in row-major order."""

    node: Node
    shape: tuple[Dim, ...]
    lod: tuple[Level, ...] = ()

    @property
    def dtype(self) -> np.dtype:
        return self.node.dtype

    @property
    def type(self) -> VarType:
        shape = tuple(dim if isinstance(dim, int) else -1 for dim in self.shape)
        return VarType(self.dtype, shape, len(self.lod))

    @property
    def is_stepped(self) -> bool:
        """Whether its rows must not be mixed: those of all steps of a scan, or a beam's."""
        return stepping(self.node.rows) is not None

    def matrix(self, row_axes: int = 1) -> Node:
        """The node as a matrix whose rows run over the first `row_axes` axes."""
        width = product(self.shape[row_axes:])
        if not isinstance(width, int):
            raise NotLowerable("a size that varies would be among the columns of a matrix")
        if width == 0 or row_axes > len(self.shape):
            raise NotLowerable("the tensor has no columns")
        return g.reshape(self.node, product(self.shape[:row_axes]), width)

    def by_last_axis(self) -> Node:
        return self.matrix(max(len(self.shape) - 1, 0))

    def with_node(self, node: Node, shape: tuple[Dim, ...] | None = None) -> "Tensor":
        """Other elements under the same LoD, which the reference keeps if the rows are as many."""
        shape = self.shape if shape is None else shape
        if self.lod and shape[:1] != self.shape[:1]:
            raise NotLowerable("whether it keeps the LoD depends on the batch")
        return replace(self, node=node, shape=shape)


MOST_KNOWN = 64
"""Integer constants up to this many elements are worked out when the plan is compiled."""


@dataclass(frozen=True)
class Known:
    """Integers or booleans that are known when the plan is compiled."""

    value: LoDTensor

    @property
    def type(self) -> VarType:
        return self.value.type


@dataclass(frozen=True)
class Sparse:
    """The gradient of a table, as pairs of an index and the rows that belong at it."""

    parts: tuple[tuple[Node, Node], ...]
    table: Tensor

    @property
    def type(self) -> VarType:
        return self.table.type.but(kind=TypeCode.SELECTED_ROWS)

    def to_dense(self) -> Tensor:
        table, total = self.table.matrix(), None
        for index, rows in self.parts:
            total = g.scatter_add(rows, index, table.rows, total)
        return self.table.with_node(total or g.filled(0, table.rows, table.width, table.dtype))


class Machinery:
    """Not a tensor: an array, or a part of a DynamicRNN's expansion. Few can leave their region."""

    def to_tensor(self) -> Tensor:
        raise NotLowerable("it reads something that only its own kind of op can read")


@dataclass(frozen=True)
class Perhaps(Machinery):
    """A variable that only a branch or a loop has written, and that has a value if that ran."""

    value: Tensor
    is_set: Node


@dataclass(frozen=True)
class Hypotheses(Machinery):
    """A result of beam_search_decode: a part of the one slot of `array`. It ends its region."""

    array: Node
    sources: Dim
    part: int
    dtype: np.dtype


Symbolic = Tensor | Known | Sparse | Machinery
