"""A plan: what the compiler hands to a runtime. Row counts are symbolic, so it fits any batch."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .graph import Origin
from .host import Dim, Host
from .primitives import Map, MatMul, Primitive


class Role(enum.Enum):
    """Who provides a buffer, and so what its `source` is."""

    INPUT = "in"  # the input's number
    SEED = "seed"  # the seed's number
    OUTPUT = "out"  # the output's number
    TABLE = "table"  # a Host
    CONSTANT = "constant"  # the number
    WORK = "t"  # the number of its slot in the workspace
    SAVED = "saved"  # unique to it; a loop gives it new memory in each turn


@dataclass(eq=False)
class Buffer:
    role: Role
    source: Any
    rows: Dim
    width: int
    dtype: np.dtype
    step_local: bool = False
    """No step needs another's rows, so every step of a lane reuses those of the first."""


@dataclass(frozen=True)
class Operand:
    """Row r starts at element `offset + stride * r`, or `offset + stride * index[r]`."""

    buffer: Buffer
    offset: int
    stride: int
    width: int
    index: Buffer | None = None


@dataclass(frozen=True)
class Expression:
    """Fused maps. Each line is (function, result register, *operand registers).

    The first registers are the instruction's outputs and then its inputs; the rest are temporary.
    """

    lines: tuple[tuple[Any, ...], ...]
    registers: int


@dataclass(eq=False)
class Instruction:
    """One kernel, applied to `rows` rows: all at once, or in a scan, one step's at a time."""

    op: Primitive | Expression
    outputs: list[Operand]
    inputs: list[Operand]
    rows: Dim
    width: int
    depth: Dim
    """The size of what is summed over, or chosen from."""
    origins: list[Origin]
    used: Operand | None = None
    """Holds how many rows are in use, of the extent in `rows` that is only room."""

    @property
    def can_fail(self) -> bool:
        divides = isinstance(self.op, Map) and self.op.function in ("div", "mod")
        return divides or (isinstance(self.op, Primitive) and self.op.can_fail)

    def buffers(self) -> Iterator[Buffer]:
        for operand in (*self.outputs, *self.inputs, *filter(None, [self.used])):
            yield operand.buffer
            if operand.index is not None:
                yield operand.index


@dataclass
class Scan:
    """Run `body` for each step of each lane of a `tables.Packing`. Lanes are independent."""

    packing: Host
    reverse: bool
    body: list[Instruction]
    with_next: bool = False
    """The next item is a scan that may run at the same time."""

    @property
    def weight_bytes(self) -> int:
        """What each step's products read, however few its rows."""
        weights = [each.inputs[1] for each in self.body if isinstance(each.op, MatMul)]
        return sum(operand.width * operand.buffer.dtype.itemsize for operand in weights)


@dataclass
class Loop:
    """Run `body` while `condition` holds, or without one, for each turn that another loop saved."""

    body: list["Item"]
    turns: Operand
    """Where the forward loop leaves the address of its saved turns."""
    condition: Operand | None
    saved: list[Buffer] | None = None
    """The buffers that each turn has its own of. A loop shares this list with its reverse."""


Item = Instruction | Scan | Loop


def walk(items: Sequence[Item]) -> Iterator[Item]:
    """The items, each followed by those within it."""
    for item in items:
        yield item
        if not isinstance(item, Instruction):
            yield from walk(item.body)


def instructions_in(items: Sequence[Item]) -> Iterator[Instruction]:
    return (item for item in walk(items) if isinstance(item, Instruction))


def buffers_in(item: Item) -> Iterator[Buffer]:
    for each in walk([item]):
        if isinstance(each, Instruction):
            yield from each.buffers()
        elif isinstance(each, Loop):
            yield from (operand.buffer for operand in (each.turns, each.condition) if operand)


class Slot(NamedTuple):
    """Memory that is needed from one item of a plan to another, both included."""

    rows: Dim
    row_bytes: int
    first: int
    last: int

    @classmethod
    def of(cls, buffer: Buffer, first: int = 0, last: int = 0) -> "Slot":
        return cls(buffer.rows, buffer.width * buffer.dtype.itemsize, first, last)


@dataclass
class Plan:
    forward: list[Item]
    gradient: list[Item]
    """Run later, on the same workspace, when the tape asks for the region's gradient."""
    outputs: list[Buffer]
    forward_outputs: int
    """How many of them, from the first, the forward stage writes."""
    slots: list[Slot] = field(default_factory=list)
    """In the order in which they are first needed. Each run places them, for its own sizes."""
    overwrites: dict[int, int] = field(default_factory=dict)
    """Each output that may be given the very memory of an input, and that input."""

    def first_update(self) -> int:
        """The number of the forward items before any of the `overwrites`. No loop comes later."""
        updated = {self.outputs[index] for index in self.overwrites}
        for at, item in enumerate(self.forward):
            if isinstance(item, Instruction) and any(x.buffer in updated for x in item.outputs):
                return at
        return len(self.forward)
