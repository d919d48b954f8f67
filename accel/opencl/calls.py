"""Which of the library's primitives carry out an instruction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reffluid.core.types import BOOL, FLOAT32, FLOAT64, INT32, INT64
from reffluid.core.values import Array

from ..compiler import primitives as p
from ..compiler.algorithms import Algorithm, beam, images, labelling, layout, ranking, updates
from ..compiler.algorithms.random import DropoutMask
from ..compiler.host import Dim, host, open_size
from ..compiler.kernels import kernel_name, precision_of
from ..compiler.plan import Buffer, Expression, Instruction, Operand, Role
from .library import EXACT_FUNCTIONS, FUNCTIONS, MOST_MEMORIES, MOST_REGISTERS

DTYPES = FLOAT32, FLOAT64, INT32, INT64, BOOL
"""In the order of task.cl."""

ADDENDS, MOST_SUMMED = 3, 12
"""How many addends a product takes, and how many of any more are summed by each call before it."""

ONE_TEAM, TEAM_PER_ROW = 0, 1 << 30
"""Values of `Call.work`."""


@dataclass(frozen=True)
class Call:
    """One launch, or one part of a generated kernel. Operands that it does not list are null."""

    name: str
    operands: Sequence[Operand | None]
    width: int
    real_bytes: int
    """0 if it has no floats."""
    depth: Dim = 1
    numbers: Sequence[int] = ()
    work: int = 1
    """For each row and column, roughly, in elements. It decides how many teams are launched."""
    is_deep: bool = False
    """That work is for each unit of depth, whatever the rows."""
    can_fail: bool = False
    expression: Expression | None = None
    outputs: int = 1


def whole_call(instruction: Instruction) -> Call:
    """The call of the primitive that has the instruction's name and operands."""
    op, precision = instruction.op, precision_of(instruction)
    return Call(
        kernel_name(op),
        [*instruction.outputs, *instruction.inputs],
        instruction.width,
        {None: 0, "float32": 4, "float64": 8}[precision],
        instruction.depth,
        [int(n) for n in op.numbers()] if isinstance(op, Algorithm) else (),
        can_fail=instruction.can_fail,
        expression=op if isinstance(op, Expression) else None,
        outputs=len(instruction.outputs),
    )


def calls_of(instruction: Instruction) -> list[Call]:
    """A `mat_mul` among them is still to be given a kernel, by its size."""
    call, out, inputs = whole_call(instruction), instruction.outputs[0], instruction.inputs
    cleared = replace(call, name="fill_rows", operands=[out], depth=1, numbers=[0])
    match op := instruction.op:
        case p.MatMul():
            return _product(call, op)
        case p.Pack(transposed):
            return [replace(call, numbers=[transposed], is_deep=True)]
        case p.Map(function):
            number = EXACT_FUNCTIONS.index(function)
            return [replace(call, operands=[out, inputs[0], inputs[-1]], numbers=[number])]
        case p.ExactFold(function, start):
            return [replace(call, numbers=[EXACT_FUNCTIONS.index(function), start], work=64)]
        case p.CheckIndex(ignored=ignored):
            return [replace(call, numbers=[ignored is not None, ignored or 0])]
        case p.RowSum():
            return [replace(call, work=inputs[0].width)]
        case p.ColumnSum():
            return [replace(call, is_deep=True)]
        case p.SegmentSum() | p.SegmentMax() | p.SegmentMaxGrad():
            return [replace(call, work=16)]
        case p.ScatterAdd():
            sent = replace(call, name="send_rows", operands=[out, *inputs[:2]], is_deep=True)
            sent = replace(sent, numbers=[isinstance(op, updates.ReplaceRows)])
            if len(inputs) == 2:
                return [cleared, sent]
            return [replace(call, name="copy_rows", operands=[out, inputs[2]]), sent]
        case updates.MergeRows():
            firsts, (x, index) = instruction.outputs[1], inputs
            found = replace(call, name="find_firsts", operands=[firsts, index], width=1)
            sent = replace(call, name="send_rows", operands=[out, x, index, firsts], numbers=[0])
            sent = replace(sent, depth=instruction.rows)
            return [replace(found, numbers=[0]), replace(found, numbers=[1]), cleared, sent]
        case updates.ErrorClip():
            return [replace(call, name="copy_rows", numbers=())]
        case ranking.TopValuesGrad():
            return [cleared, call]
        case DropoutMask(share):
            least = np.float32(share) * np.float32(2**31) if np.float32(share) < 1 else np.inf
            return [replace(call, numbers=[np.array(least, FLOAT32).view(INT32).item()])]
        case layout.OnItems():
            return _on_items(replace(call, depth=1), op)
        case images.WindowMaxGrad() | images.WindowSpread():
            return [replace(call, operands=[*call.operands, readers_of(instruction)], work=4)]
        case labelling.CountChunks():
            operands = [*call.operands, constant(call.numbers)]
            return [replace(call, operands=operands, numbers=(), work=ONE_TEAM)]
        case beam.KeptCandidates():
            return [replace(call, work=ONE_TEAM)]
        case Algorithm() if type(op).__module__ == labelling.__name__:
            return [replace(call, work=TEAM_PER_ROW)]
    return [call]


def _product(call: Call, op: p.MatMul) -> list[Call]:
    (out, a, b), addends, before = call.operands[:3], call.operands[3:], []
    assert b is not None
    while len(addends) > ADDENDS:
        some, addends = addends[:MOST_SUMMED], [out, *addends[MOST_SUMMED:]]
        lines = tuple(("add", 0, 0 if k > 2 else 1, k) for k in range(2, len(some) + 1))
        total = Expression(lines, len(some) + 1)
        before.append(replace(call, name="map", operands=[out, *some], expression=total, depth=1))
    call = replace(call, operands=[out, a, b, *addends])
    if call.width == 1 and not op.transpose_a and (op.transpose_b or b.stride == 1):
        call = replace(call, name="multiply_column", work=max(b.width, 32))
    return [*before, call]


def _on_items(call: Call, op: layout.OnItems) -> list[Call]:
    call = replace(call, work=op.work if isinstance(op.work, int) else TEAM_PER_ROW)
    call = replace(call, work=max(call.work, 1))
    if isinstance(op, layout.Collect):
        return [replace(call, name="clear_items", operands=call.operands[::2]), call]
    return [call]


def constant(numbers: Sequence[int]) -> Operand:
    return Operand(Buffer(Role.CONSTANT, tuple(numbers), len(numbers), 1, INT64), 0, 1, 1)


def readers_of(instruction: Instruction) -> Operand:
    """The table that undoes the instruction's table of windows."""
    table, op = instruction.inputs[-1].buffer, instruction.op
    assert isinstance(op, images.Windowed) and table.role == Role.TABLE
    readers = host(_readers, table.source, op.plane)
    buffer = Buffer(Role.TABLE, readers, open_size(host(len, readers), "readers"), 1, INT64)
    return Operand(buffer, 0, 1, 1)


def _readers(table: Array, plane: int) -> Array:
    pixels = table.ravel()
    order = pixels.argsort(kind="stable")
    return np.concatenate([plane + 1 + pixels[order].searchsorted(np.arange(plane + 1)), order])


def interpreted(call: Call, number: Callable[[Buffer], int]) -> tuple[Call, list[int]] | None:
    """An expression as a call of the interpreter, with its memories, unless it is too large."""
    assert call.expression is not None
    memories: dict[int, int] = {}
    listing = []
    for x in filter(None, call.operands):
        own = memories.setdefault(number(x.buffer), len(memories))
        index = memories.setdefault(number(x.index), len(memories)) if x.index else -1
        listing += [own, index, x.offset, x.stride, x.width]
    if len(memories) > MOST_MEMORIES or call.expression.registers > MOST_REGISTERS:
        return None
    for function, result, *operands in call.expression.lines:
        listing += [FUNCTIONS.index(function), result, *(operands * 3)[:3]]
    numbers = call.outputs, len(call.operands), len(call.expression.lines)
    interpreter = replace(call, name="interpret", operands=[constant(listing)], numbers=numbers)
    return interpreter, list(memories)
