"""Tensor arrays. The host keeps their books, and their contents stay on the device."""

from dataclasses import dataclass, field, replace

import numpy as np

from reffluid.core.types import INT64

from ..compiler.algorithms import arrays, beam
from ..compiler.plan import Instruction, Operand
from ..compiler.runtime import BadData
from . import scalars
from .calls import ONE_TEAM, Call, whole_call
from .device import DeviceBuffer
from .discovery import cl
from .launching import Binder
from .state import State, Step
from .workspace import temporary

MOST_SKIPPED_SLOTS, MOST_SKIPPED_BYTES = 1 << 16, 1 << 28
"""An array that would have more empty room than either is left to the reference."""

ROW_COUNT, SOURCE_OFFSETS, PREFIX_COUNT, PREFIX_OFFSETS, ELEMENTS = range(5)
"""The parts of a beam's ids or scores, in the order of `padding.parts`."""


@dataclass
class Part:
    """The same part of every slot, one after another. Those not written hold zeros."""

    size: int
    """The elements of one slot."""
    dtype: np.dtype
    buffer: DeviceBuffer = None
    room: int = 0
    filled: set[int] = field(default_factory=set)

    def extend(self, state: State, slots: int) -> None:
        if slots > self.room:
            slot_bytes, room = self.size * self.dtype.itemsize, max(slots, 2 * self.room, 8)
            grown = state.allocate(room * slot_bytes)
            if kept := self.room * slot_bytes:
                cl.enqueue_copy(state.queue, grown, self.buffer, byte_count=kept)
            state.device.fill(grown, 0, kept, room * slot_bytes)
            self.buffer, self.room = grown, room


@dataclass
class Slots:
    length: int = 0
    parts: dict[int, Part] = field(default_factory=dict)


def array_step(binder: Binder, instruction: Instruction) -> Step:
    """For an instruction that takes or gives an array."""
    number, op = binder.numbering.number, instruction.op
    out, inputs = number(instruction.outputs[0].buffer), instruction.inputs
    if isinstance(op, arrays.StoreSlots | arrays.LoadSlots):
        return _move(binder, instruction, op)
    if isinstance(op, beam.TraceBeams):
        return _trace(binder, instruction)
    if isinstance(op, arrays.NewArray):
        return lambda state: state.memory.update({out: Slots()})
    source = number(inputs[0].buffer)
    if not isinstance(op, arrays.ArrayLength):
        return lambda state: state.memory.update({out: state.memory[source]})

    def length(state: State) -> None:
        count = state.known[state.memory[out]] = state.memory[source].length
        binder.launch(state, Call("fill_rows", instruction.outputs, 1, 0, numbers=[count]), 0, 1)

    return length


def _move(
    binder: Binder, instruction: Instruction, op: arrays.StoreSlots | arrays.LoadSlots
) -> Step:
    numbering, (out,), (array, index, *stored) = (
        binder.numbering,
        instruction.outputs,
        instruction.inputs,
    )
    x, width, slots = stored[0] if stored else out, instruction.width, temporary(1, 1)
    is_gradient = op.adds if isinstance(op, arrays.StoreSlots) else op.takes
    operands = [temporary(1, width, x.buffer.dtype), x]
    call = replace(whole_call(instruction), name="move_slots", operands=operands, can_fail=False)
    launch = binder.launcher(replace(call, numbers=[not stored, is_gradient]))
    source, target, held = (numbering.number(each.buffer) for each in (array, out, slots))
    sizes = numbering.size(instruction.rows), numbering.size(instruction.depth)
    read_index = scalars.reader(numbering, index)

    def step(state: State) -> None:
        books, first = state.memory[source], read_index(state)
        rows, count = (state.sizes[number] for number in sizes)
        if stored:
            state.memory[target] = books
        elif op.is_whole and (books.length != count or not count):  # type: ignore[union-attr]
            raise BadData
        if not count:
            return
        part = books.parts.setdefault(op.part, Part(rows // count * width, x.buffer.dtype))
        wanted, skipped = range(first, first + count), first - books.length
        if first < 0 or not (stored or is_gradient or part.filled.issuperset(wanted)):
            raise BadData
        if not is_gradient and (
            skipped > MOST_SKIPPED_SLOTS or skipped * part.size * 8 > MOST_SKIPPED_BYTES
        ):
            raise BadData
        part.extend(state, wanted.stop)
        if stored:
            part.filled.update(wanted)
            books.length = max(books.length, wanted.stop)
        if rows:
            state.memory[held] = part.buffer
            launch(state, 0, rows, first * (rows // count), binder.teams_for(rows * width))

    return step


def _trace(binder: Binder, instruction: Instruction) -> Step:
    """The new array's one slot has both levels of offsets, the ids and the scores."""
    number, call = binder.numbering.number, replace(whole_call(instruction), work=ONE_TEAM)
    out, *given = (number(x.buffer) for x in (*instruction.outputs, *instruction.inputs[:2]))
    sources_number = binder.numbering.size(instruction.rows)

    def launch(state: State, name: str, parts: list[Part], width: int, depth: int) -> None:
        operands: list[Operand] = [temporary(k, x.size, x.dtype) for k, x in enumerate(parts, 1)]
        state.memory |= {number(x.buffer): y.buffer for x, y in zip(operands, parts, strict=True)}
        own = replace(call, name=name, operands=operands, width=width, depth=depth)
        binder.launch(state, own, 0, state.sizes[sources_number])

    def step(state: State) -> None:
        ids, scores = (state.memory[each] for each in given)
        sources, steps = state.sizes[sources_number], ids.length
        held = [each.parts.get(ELEMENTS) for each in (ids, scores)]
        if not steps or not all(part and part.filled.issuperset(range(steps)) for part in held):
            raise BadData

        def new(size: int, dtype: np.dtype = INT64) -> Part:
            return Part(size, dtype, state.allocate(size * dtype.itemsize), 1, {0})

        beams, offsets = new(sources + 1), [ids.parts[SOURCE_OFFSETS], ids.parts[PREFIX_OFFSETS]]
        launch(state, "count_beams", [beams, *offsets], 1, steps)
        total = state.read(beams.buffer, INT64, sources)
        made = [
            new(total + 1),
            new(total * steps),
            new(total * steps, scores.parts[ELEMENTS].dtype),
        ]
        read = [*(ids.parts[k] for k in range(5)), scores.parts[ROW_COUNT], scores.parts[ELEMENTS]]
        launch(state, "trace_beams", [*made, beams, *read], total, steps)
        state.memory[out] = Slots(1, dict(enumerate([beams, *made])))

    return step
