"""Turns a plan's items into steps: functions that enqueue their kernels."""

import time
from collections.abc import Container, Sequence

from ..compiler import primitives as p
from ..compiler.algorithms import images, layout
from ..compiler.graph import ADDRESS
from ..compiler.host import Size, stepping
from ..compiler.plan import Instruction, Item, Loop, Scan
from . import products, scalars
from .arrays import array_step
from .calls import Call, calls_of
from .launching import Binder
from .scans import scan_step
from .state import RowStep, State, Step

TURNS_UNCHECKED = 256
"""A loop that needs nothing from the device still waits this often, to see if it has failed."""

SECONDS_UNCHECKED = 0.2
"""It waits more often if those turns take longer than this, since Ctrl-C cannot end a wait."""


class Assembler:
    def __init__(
        self, binder: Binder, keeping: Container[int], is_timed: bool, follows_scalars: bool
    ) -> None:
        """`keeping` has the id of each scan whose teams keep their sequences."""
        self.binder, self.numbering = binder, binder.numbering
        self._keeping, self._is_timed, self._follows = keeping, is_timed, follows_scalars

    def steps(self, items: Sequence[Item]) -> list[Step]:
        return list(map(self._step, items))

    def _step(self, item: Item) -> Step:
        if isinstance(item, Scan):
            joins = self.binder.hot and not self._is_timed
            return scan_step(self.binder, item, id(item) in self._keeping, joins, self._alone)
        if isinstance(item, Loop):
            return self._loop(item) if item.condition else self._reverse_loop(item)
        if any(buffer.dtype == ADDRESS for buffer in item.buffers()):
            step = array_step(self.binder, item)
        else:
            step = self._instruction(item)
        if self._follows and scalars.is_scalar(item.outputs[0]):
            return scalars.followed(self.numbering, item, step)
        return step

    def _instruction(self, instruction: Instruction) -> Step:
        calls, out = calls_of(instruction), instruction.outputs[0]
        steps = [self._alone(instruction, call) for call in calls]
        rows_number = self.numbering.size(instruction.rows)
        if isinstance(instruction.op, p.ScatterAdd) and len(instruction.inputs) == 3:
            steps[0] = self._unless_in_place(instruction, steps[0])

        def step(state: State) -> None:
            for each in steps:
                each(state, 0, state.sizes[rows_number])

        if instruction.used is None:
            return step
        assert isinstance(instruction.rows, Size)
        read_used, factor = (
            scalars.reader(self.numbering, instruction.used),
            instruction.rows.factor,
        )
        unlisted = self.binder.step(Call("fill_rows", [out], out.width, 0, numbers=[-1]))

        def limited(state: State) -> None:
            """Where only the first rows are in use, the others' integers become -1."""
            rows = state.sizes[rows_number]
            used = min(max(read_used(state) * factor, 0), rows)
            if out.buffer.dtype.kind == "i":
                unlisted(state, used, rows)
            for each in steps:
                each(state, 0, used)

        return limited

    def _unless_in_place(self, instruction: Instruction, copy: RowStep) -> RowStep:
        out, onto = instruction.outputs[0], instruction.inputs[2]
        target, source = self.numbering.number(out.buffer), self.numbering.number(onto.buffer)

        def step(state: State, first: int, last: int) -> None:
            if state.memory[target] is not state.memory[source] or out.offset != onto.offset:
                copy(state, first, last)

        return step

    def _alone(self, instruction: Instruction, call: Call) -> RowStep:
        match op := instruction.op:
            case p.MatMul() if call.name == "mat_mul":
                step = products.product_step(self.binder, call, op)
            case images.Filtering():
                step = products.convolution_step(self.binder, instruction)
            case layout.BatchedMatMul() if not _is_in_scan(instruction):
                step = products.batched_step(self.binder, call, op)
            case _:
                step = self.binder.step(call)
        return self._timed(instruction, call, step) if self._is_timed else step

    def _timed(self, instruction: Instruction, call: Call, step: RowStep) -> RowStep:
        depth = self.numbering.size(call.depth)
        flops = 2 * call.width * (isinstance(instruction.op, p.MatMul) and not call.expression)

        def timed(state: State, first: int, last: int) -> None:
            state.queue.finish()
            began = time.perf_counter()
            step(state, first, last)
            state.queue.finish()
            state.timings[instruction][0] += time.perf_counter() - began
            state.timings[instruction][1] += flops * (last - first) * state.sizes[depth]

        return timed

    def _loop(self, loop: Loop) -> Step:
        assert loop.condition is not None
        numbering, body, is_saved = self.numbering, self.steps(loop.body), loop.saved is not None
        goes_on, turns = (
            scalars.reader(numbering, loop.condition),
            numbering.number(loop.turns.buffer),
        )
        saved = list(map(numbering.number, loop.saved or ()))
        renewed = [
            (numbering.number(b), numbering.size(b.rows), b.width * b.dtype.itemsize)
            for b in loop.saved or ()
            if b.dtype != ADDRESS
        ]

        unchecked = 2

        def step(state: State) -> None:
            nonlocal unchecked
            memory, count, began = state.memory, 0, time.perf_counter()
            frames = memory[turns] = []
            while goes_on(state):
                for number, rows, row_bytes in renewed:
                    memory[number] = state.allocate(state.sizes[rows] * row_bytes)
                for each in body:
                    each(state)
                if is_saved:
                    frames.append({number: memory.get(number) for number in saved})
                if (count := count + 1) >= unchecked:
                    state.queue.finish()
                    state.require_success()
                    now = time.perf_counter()
                    fitting = int(count * SECONDS_UNCHECKED / (now - began))
                    unchecked, count, began = min(fitting, TURNS_UNCHECKED), 0, now

        return step

    def _reverse_loop(self, loop: Loop) -> Step:
        body, turns = self.steps(loop.body), self.numbering.number(loop.turns.buffer)

        def step(state: State) -> None:
            for frame in reversed(state.memory[turns]):
                state.memory |= frame
                for each in body:
                    each(state)

        return step


def _is_in_scan(instruction: Instruction) -> bool:
    """Or else moved out of one. A generated kernel must round as the separate launches do."""
    return stepping(instruction.rows) is not None
