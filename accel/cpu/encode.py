"""A plan as the C structures of `src/plan.h`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reffluid.core.operator import OpRole
from reffluid.core.types import INT64

from ..compiler import maps
from ..compiler import primitives as p
from ..compiler.algorithms import Algorithm
from ..compiler.host import Dim, Host, Size, stepping, value_of
from ..compiler.plan import (
    Buffer,
    Expression,
    Instruction,
    Item,
    Loop,
    Operand,
    Plan,
    Role,
    instructions_in,
)
from .library import ffi, lib


def _constant(name: str) -> int:
    return getattr(lib, f"RF_{name.upper()}")


def _kernel_names() -> Iterator[str]:
    for number in itertools.count():
        if not (name := lib.rf_kernel_name(number)):
            return
        yield ffi.string(name).decode()


KERNEL_NUMBER = {name: number for number, name in enumerate(_kernel_names())}
_ON_INTEGERS = {"copy_integers", "check_index"}


def all_kernels() -> frozenset[tuple[str, str]]:
    """Each function of an expression counts as a kernel."""
    on_floats = {*KERNEL_NUMBER, *maps.FUNCTIONS} - {"map", *_ON_INTEGERS}
    pairs = itertools.product(on_floats, ["float32", "float64"])
    return frozenset([*pairs, *((name, "int64") for name in _ON_INTEGERS)])


class Encoding:
    """The structures, and the meaning of each number in the sizes and buffers that a run supplies.

    The buffers are the workspace's slots, followed by `buffers`.
    """

    def __init__(self, plan: Plan) -> None:
        self.sizes: dict[Host, int] = {}
        self.buffers: dict[tuple[Role, Any, np.dtype], int] = {}
        self.kernels: set[tuple[str, str]] = set()
        self._first_buffer = len(plan.slots)
        self._owned: list[Any] = []  # cffi frees a structure when its last reference goes
        instructions = self._items([*plan.forward, *plan.gradient])
        self.forward_end, self.end = _count(plan.forward), len(instructions)
        slots = [{"rows": self._size(rows), "row_bytes": size} for rows, size in plan.slots]
        self.output_rows = [self._size(buffer.rows) for buffer in plan.outputs]
        self.plan = ffi.new("rf_plan *")
        self.plan.instructions = self._array("rf_instruction", instructions)
        self.plan.commit = _count(plan.forward[: plan.commit]) if plan.overwrites else -1
        self.plan.slots, self.plan.slot_count = self._array("rf_slot", slots), len(slots)

    def _array(self, c_type: str, items: list[Any]) -> Any:
        self._owned.append(ffi.new(f"{c_type}[]", items))
        return self._owned[-1]

    def _size(self, dim: Dim | Host) -> int:
        return self.sizes.setdefault(
            dim if isinstance(dim, Host) else value_of(dim), len(self.sizes)
        )

    def _number(self, role: Role, source: Any, dtype: np.dtype) -> int:
        if role == Role.WORK:
            return source
        return self.buffers.setdefault(
            (role, source, dtype), self._first_buffer + len(self.buffers)
        )

    def _buffer(self, buffer: Buffer | None) -> int:
        return -1 if buffer is None else self._number(buffer.role, buffer.source, buffer.dtype)

    def _items(self, items: Sequence[Item]) -> list[dict[str, Any]]:
        encoded = []
        for item in items:
            encoded += [self._loop(item)] if isinstance(item, Loop) else []
            encoded += [
                self._instruction(each, each is not item) for each in instructions_in([item])
            ]
        return encoded

    def _loop(self, loop: Loop) -> dict[str, Any]:
        starts = self._number(Role.TABLE, loop.packing.part("starts"), INT64)
        return {
            "kernel": lib.RF_LOOP,
            "flags": lib.RF_REVERSE * loop.reverse,
            "rows": self._size(loop.packing.part("lanes")),
            "depth": self._size(loop.packing.part("steps")),
            "operands": self._array("rf_operand", [{"buffer": starts}]),
            "body": len(loop.body),
        }

    def _instruction(self, instruction: Instruction, in_loop: bool) -> dict[str, Any]:
        op, operands = instruction.op, [*instruction.outputs, *instruction.inputs]
        name, dtypes = _kernel_name(op), (operand.buffer.dtype for operand in operands)
        precision = next((dtype.name for dtype in dtypes if dtype.kind == "f"), "float32")
        used = [line[0] for line in op.lines] if isinstance(op, Expression) else [name]
        self.kernels.update((n, "int64" if n in _ON_INTEGERS else precision) for n in used)
        fields = {
            "kernel": KERNEL_NUMBER[name],
            "precision": _constant(precision),
            "cost": _cost(instruction),
            "flags": _flags(instruction),
            "rows": self._size(instruction.rows),
            "depth": self._size(instruction.depth),
            "width": instruction.width,
            "outputs": len(instruction.outputs),
            "operand_count": len(operands),
            "operands": self._array("rf_operand", list(map(self._operand, operands))),
        }
        if isinstance(op, Algorithm):
            fields["numbers"] = self._array("double", op.numbers())
        if isinstance(op, Expression):
            lines = [(_constant(function), *registers) for function, *registers in op.lines]
            fields["lines"], fields["line_count"] = self._array("rf_line", lines), len(lines)
            fields["register_count"] = op.registers
        if isinstance(op, p.CheckIndex):
            fields["ignored"] = op.ignored or 0
        if in_loop:
            rows, extent = instruction.rows, stepping(instruction.rows)
            assert isinstance(rows, Size) and extent is not None and rows.extents == (extent,)
            segments = extent.segments and self._number(Role.TABLE, extent.segments, INT64)
            fields["segments"] = -1 if segments is None else segments
            fields["row_factor"] = rows.factor
        return fields

    def _operand(self, operand: Operand) -> dict[str, int]:
        return {
            "buffer": self._buffer(operand.buffer),
            "index": self._buffer(operand.index),
            "dtype": _constant(operand.buffer.dtype.name),
            "step_local": operand.buffer.step_local,
            "offset": operand.offset,
            "stride": operand.stride,
            "width": operand.width,
        }


def _count(items: Sequence[Item]) -> int:
    return sum(1 + len(item.body) if isinstance(item, Loop) else 1 for item in items)


def _kernel_name(op: p.Primitive | Expression) -> str:
    if isinstance(op, p.Gather | p.Map):  # on floats, these are part of an Expression
        return "copy_integers"
    return "map" if isinstance(op, Expression) else op.name


def _cost(instruction: Instruction) -> tuple[int, int, int]:
    match instruction.op:
        case Expression(lines):
            return len(lines) + len(instruction.outputs) + len(instruction.inputs), 0, 0
        case Algorithm(cost=(per_row, per_depth, per_pair)):
            return per_row, per_depth, 2 * per_pair
        case p.MatMul():
            return 2, 0, 1
        case p.CheckIndex():
            return 1, 0, 0
        case p.ScatterAdd():
            return 2, 2, 0
    return 0, 0, 8


def _flags(instruction: Instruction) -> int:
    trains = [o.is_gradient or o.operator.role & OpRole.Optimize for o in instruction.origins]
    flags = lib.RF_FLUSH_TINY * (bool(trains) and all(trains))
    match instruction.op:
        case p.MatMul(transpose_a, transpose_b, packed):
            flags |= lib.RF_TRANSPOSE_A * transpose_a | lib.RF_TRANSPOSE_B * transpose_b
            flags |= lib.RF_PACKED_B * packed
        case p.Pack(transposed):
            flags |= lib.RF_TRANSPOSE_B * transposed
        case p.CheckIndex(ignored=ignored):
            flags |= lib.RF_HAS_IGNORED * (ignored is not None)
    return flags
