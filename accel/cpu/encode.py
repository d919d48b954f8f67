"""A plan as the C structures of `src/plan.h`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reffluid.core.operator import OpRole
from reffluid.core.types import INT64

from ..compiler import primitives as p
from ..compiler.algorithms import Algorithm
from ..compiler.host import Dim, Host, Size, stepping, value_of
from ..compiler.kernels import kernel_name, kernels_of, precision_of
from ..compiler.plan import (
    Buffer,
    Expression,
    Instruction,
    Item,
    Loop,
    Operand,
    Plan,
    Role,
    Scan,
    Slot,
    walk,
)
from .library import ffi, lib

Fields = dict[str, Any]


def _constant(name: str) -> int:
    return getattr(lib, f"RF_{name.upper()}")


def _kernel_names() -> Iterator[str]:
    for number in itertools.count():
        if not (name := lib.rf_kernel_name(number)):
            return
        yield ffi.string(name).decode()


KERNEL_NUMBER = {name: number for number, name in enumerate(_kernel_names())}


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
        self.items = list(walk([*plan.forward, *plan.gradient]))
        """What each of the `instructions` stands for."""
        self.instructions = self._array("rf_instruction", self._items(plan.forward + plan.gradient))
        self.forward_end, self.end = len(list(walk(plan.forward))), len(self.items)
        for at in range(len(list(walk(plan.forward[: plan.first_update()]))), self.forward_end):
            self.instructions[at].flags |= lib.RF_MUST_FINISH
        self.slots = ffi.new("rf_slots *", self._slots(list(enumerate(plan.slots))))
        self.output_rows = [self._size(buffer.rows) for buffer in plan.outputs]

    def _array(self, c_type: str, items: list[Any]) -> Any:
        self._owned.append(ffi.new(f"{c_type}[]", items))
        return self._owned[-1]

    def _slots(self, slots: Sequence[tuple[int, Slot]]) -> Fields:
        each = [(number, self._size(slot.rows), *slot[1:]) for number, slot in slots]
        return {"each": self._array("rf_slot", each), "count": len(each)}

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

    def _items(self, items: Sequence[Item]) -> list[Fields]:
        encoded = []
        for item in items:
            if isinstance(item, Scan):
                encoded += [self._scan(item), *map(self._in_scan, item.body)]
            elif isinstance(item, Loop):
                body = self._items(item.body)
                encoded += [self._loop(item) | {"body": len(body)}, *body]
            else:
                encoded.append(self._instruction(item))
        return encoded

    def _scan(self, scan: Scan) -> Fields:
        starts = self._number(Role.TABLE, scan.packing.part("starts"), INT64)
        return {
            "kernel": lib.RF_SCAN,
            "flags": lib.RF_REVERSE * scan.reverse | lib.RF_WITH_NEXT * scan.with_next,
            "rows": self._size(scan.packing.part("lanes")),
            "depth": self._size(scan.packing.part("steps")),
            "operands": self._array("rf_operand", [{"buffer": starts}]),
            "body": len(scan.body),
        }

    def _loop(self, loop: Loop) -> Fields:
        saves = lib.RF_SAVES_TURNS * (loop.saved is not None)
        return {
            "kernel": lib.RF_REPEAT,
            "flags": lib.RF_REVERSE if loop.condition is None else saves,
            "operands": self._operands(list(filter(None, [loop.turns, loop.condition]))),
            "saved": self._slots([(self._buffer(b), Slot.of(b)) for b in loop.saved or ()]),
        }

    def _in_scan(self, instruction: Instruction) -> Fields:
        rows, extent = instruction.rows, stepping(instruction.rows)
        assert isinstance(rows, Size) and extent is not None and rows.extents == (extent,)
        segments = extent.segments and self._number(Role.TABLE, extent.segments, INT64)
        return self._instruction(instruction) | {"segments": -1 if segments is None else segments}

    def _instruction(self, instruction: Instruction) -> Fields:
        op, operands = instruction.op, [*instruction.outputs, *instruction.inputs]
        self.kernels |= kernels_of(instruction)
        fields = {
            "kernel": KERNEL_NUMBER[kernel_name(op)],
            "flags": _flags(instruction),
            "precision": _constant(precision_of(instruction) or "float32"),
            "cost": _cost(instruction),
            "rows": self._size(instruction.rows),
            "row_factor": instruction.rows.factor if isinstance(instruction.rows, Size) else 1,
            "depth": self._size(instruction.depth),
            "width": instruction.width,
            "outputs": len(instruction.outputs),
            "operand_count": len(operands),
            "operands": self._operands(operands),
        }
        if instruction.used is not None:
            fields["used"] = self._operands([instruction.used])
        match op:
            case Expression(lines, registers):
                numbered = [(_constant(function), *rest) for function, *rest in lines]
                fields["lines"], fields["line_count"] = self._array("rf_line", numbered), len(lines)
                fields["register_count"] = registers
            case Algorithm():
                fields["numbers"] = self._array("double", op.numbers())
            case p.Map(function) | p.ExactFold(function):
                numbers = [_constant(f"exact_{function}"), getattr(op, "start", 0)]
                fields["numbers"] = self._array("double", numbers)
            case p.CheckIndex(ignored=ignored):
                fields["ignored"] = ignored or 0
        return fields

    def _operands(self, operands: Sequence[Operand]) -> Any:
        return self._array("rf_operand", list(map(self._operand, operands)))

    def _operand(self, x: Operand) -> tuple[int, ...]:
        buffers = self._buffer(x.buffer), self._buffer(x.index)
        return *buffers, _CODES[x.buffer.dtype], x.buffer.step_local, x.offset, x.stride, x.width


_DTYPES = "float32", "float64", "int32", "int64", "bool", "uint64"
_CODES = {np.dtype(name): _constant(name) for name in _DTYPES}


def _cost(instruction: Instruction) -> tuple[int, int, int]:
    match instruction.op:
        case Expression(lines):
            return len(lines) + len(instruction.outputs) + len(instruction.inputs), 0, 0
        case Algorithm(cost=(per_row, per_depth, per_pair)):
            return per_row, per_depth, 2 * per_pair
        case p.MatMul():
            return 2, 0, 1
        case p.CheckIndex() | p.Gather():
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
