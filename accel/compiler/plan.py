"""A plan: what the compiler hands to a runtime. Row counts are symbolic, so it fits any batch."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .graph import Origin
from .host import Dim, Host
from .primitives import Primitive


class Role(enum.Enum):
    """Who provides a buffer, and so what its `source` is."""

    INPUT = "in"  # the input's number
    SEED = "seed"  # the seed's number
    OUTPUT = "out"  # the output's number
    TABLE = "table"  # a Host
    CONSTANT = "constant"  # the number
    WORK = "t"  # the number of its slot in the workspace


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


@dataclass
class Instruction:
    """One kernel, applied to `rows` rows: all at once, or in a loop, one step's at a time."""

    op: Primitive | Expression
    outputs: list[Operand]
    inputs: list[Operand]
    rows: Dim
    width: int
    depth: Dim
    """The size of what is summed over, or chosen from."""
    origins: list[Origin]

    def buffers(self) -> Iterator[Buffer]:
        for operand in (*self.outputs, *self.inputs):
            yield operand.buffer
            if operand.index is not None:
                yield operand.index


@dataclass
class Loop:
    """Run `body` for each step of each lane of a `tables.Packing`. Lanes are independent."""

    packing: Host
    reverse: bool
    body: list[Instruction]


Item = Instruction | Loop


def instructions_in(items: Sequence[Item]) -> Iterator[Instruction]:
    for item in items:
        yield from item.body if isinstance(item, Loop) else [item]


@dataclass
class Plan:
    forward: list[Item]
    gradient: list[Item]
    """Run later, on the same workspace, when the tape asks for the region's gradient."""
    outputs: list[Buffer]
    forward_outputs: int
    """How many of them, from the first, the forward stage writes."""
    slots: list[tuple[Dim, int]] = field(default_factory=list)
    """The rows, and the bytes per row, of each slot of the workspace."""
    overwrites: dict[int, int] = field(default_factory=dict)
    """Each output that may be given the very memory of an input, and that input."""
    commit: int = 0
    """Where in `forward` those outputs begin. A run that has failed must stop there."""
