"""Make a plan touch less memory."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter

from . import primitives as p
from .plan import (
    Buffer,
    Expression,
    Instruction,
    Item,
    Loop,
    Plan,
    Role,
    Scan,
    Slot,
    buffers_in,
    instructions_in,
)


def _spans(plan: Plan) -> dict[Buffer, tuple[int, int]]:
    """For each buffer of the workspace, the first and the last item that touches it."""
    spans: dict[Buffer, tuple[int, int]] = {}
    for index, item in enumerate([*plan.forward, *plan.gradient]):
        for buffer in buffers_in(item):
            if buffer.role == Role.WORK:
                spans[buffer] = spans.get(buffer, (index,))[0], index
    return spans


def mark_step_local(plan: Plan) -> None:
    """Find the values that are made and used up within one step of one scan."""
    items = [*plan.forward, *plan.gradient]
    for buffer, (first, last) in _spans(plan).items():
        buffer.step_local = first == last and isinstance(items[first], Scan)
    for instruction in instructions_in([item for item in items if isinstance(item, Scan)]):
        for x in (*instruction.outputs, *instruction.inputs):
            if x.index is not None:
                x.buffer.step_local = x.index.step_local = False
            elif (instruction.rows, x.stride) != (x.buffer.rows, x.buffer.width):
                x.buffer.step_local = False


def assign_slots(plan: Plan, reuse: bool) -> None:
    """Give each work buffer a slot, which says for how long it needs its memory."""
    items, spans = [*plan.forward, *plan.gradient], _spans(plan)
    for buffer, (first, last) in spans.items():
        end = last + getattr(items[last], "with_next", False) if reuse else len(items)
        spent = _overwritable(items[first], buffer) if reuse else None
        if spent is not None and spans[spent][1] == first:
            buffer.source = spent.source
            plan.slots[buffer.source] = plan.slots[buffer.source]._replace(last=end)
        else:
            buffer.source = len(plan.slots)
            plan.slots.append(Slot.of(buffer, first, end))


def _overwritable(item: Item, output: Buffer) -> Buffer | None:
    """The input that a softmax, or its gradient, could write over. They are often the largest."""
    if not isinstance(item, Instruction) or item.op not in (p.Softmax(), p.PickedSoftmaxGrad()):
        return None
    new, old = item.outputs[0], item.inputs[0]
    is_alike = Slot.of(old.buffer) == Slot.of(output) and replace(old, buffer=output) == new
    is_own = old.buffer.role == Role.WORK and list(item.buffers()).count(old.buffer) == 1
    return old.buffer if is_alike and is_own and new.width == output.width else None


def find_overwrites(plan: Plan, updates: Mapping[int, int]) -> None:
    """Find the updates that can go straight into their persistable's memory.

    That takes an instruction after which nothing can fail, and nothing reads the old value.
    """
    last_check, last_read, writers = -1, {}, defaultdict(list)
    for index, item in enumerate([*plan.forward, *plan.gradient]):
        for instruction in instructions_in([item]):
            can_fail = instruction.can_fail or isinstance(item, Loop)
            last_check = index if can_fail and index < len(plan.forward) else last_check
            for operand in instruction.inputs:
                if operand.buffer.role == Role.INPUT:
                    last_read[operand.buffer.source] = index
            for operand in instruction.outputs:
                writers[operand.buffer].append((index, item))
    for output, input in updates.items():
        [(index, item), *others] = writers[plan.outputs[output]]
        if others or not isinstance(item, Instruction) or index <= last_check:
            continue
        if last_read.get(input, -1) <= index and _reads_first(item, plan.outputs[output], input):
            plan.overwrites[output] = input


def hasten_updates(plan: Plan) -> None:
    """Move each update in place as far forward as it may go.

    Its gradient is then still in the cache, and leaves its memory to the next one.
    """
    old_of = {plan.outputs[output]: input for output, input in plan.overwrites.items()}
    last_use: dict[object, int] = {}  # where a buffer was last written, or an input last read
    last_check, places = -1, []
    for index, item in enumerate(plan.forward):
        place, instructions = index, list(instructions_in([item]))
        written = [x.buffer for each in instructions for x in each.outputs]
        if isinstance(item, Instruction) and all(buffer in old_of for buffer in written):
            awaited = [*item.buffers(), *(old_of[buffer] for buffer in written)]
            place = max(last_check, *(last_use.get(each, -1) for each in awaited))
        elif isinstance(item, Loop) or any(each.can_fail for each in instructions):
            last_check = index + getattr(item, "with_next", False)
        places.append(place)
        ends = place + getattr(item, "with_next", False)
        read = [buffer.source for buffer in buffers_in(item) if buffer.role == Role.INPUT]
        for each in (*written, *read):
            last_use[each] = max(ends, last_use.get(each, -1))
    plan.forward = [
        item for _, item in sorted(zip(places, plan.forward, strict=True), key=itemgetter(0))
    ]


def _reads_first(instruction: Instruction, output: Buffer, input: int) -> bool:
    """Whether each element of the input is read only before its own new value is written."""
    [(register, new)] = [(k, x) for k, x in enumerate(instruction.outputs) if x.buffer is output]
    for k, old in enumerate(instruction.inputs):
        if (old.buffer.role, old.buffer.source) != (Role.INPUT, input):
            continue
        if (old.offset, old.stride, old.width, old.index) != (0, new.stride, new.width, None):
            return False
        if isinstance(instruction.op, Expression):
            lines = instruction.op.lines
            written = next(at for at, line in enumerate(lines) if line[1] == register)
            if any(len(instruction.outputs) + k in line[2:] for line in lines[written + 1 :]):
                return False
        elif not (isinstance(instruction.op, p.ScatterAdd) and k == 2):
            return False
    return True
