"""The integers that the host needs: a loop's condition, an array's index, the rows in use.

Reading one waits for the device. So the host also works out those that follow from numbers that it
knows, and a counted loop is enqueued without waiting.
"""

import operator
from collections.abc import Callable

from ..compiler import primitives as p
from ..compiler.plan import Instruction, Operand, Role
from .state import State, Step
from .workspace import Numbering

_FUNCTIONS: dict[str, Callable[..., int]] = {
    "copy": int,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "max": max,
    "min": min,
    "less_than": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
}


def is_scalar(x: Operand) -> bool:
    return (x.buffer.rows, x.buffer.width, x.index) == (1, 1, None) and x.buffer.dtype.kind in "ib"


def _known(numbering: Numbering, x: Operand) -> Callable[[State], int | None]:
    number = numbering.number(x.buffer)
    if x.index or x.buffer.dtype.kind == "f":
        return lambda state: None
    if x.buffer.role == Role.CONSTANT:
        value = int(x.buffer.dtype.type(x.buffer.source))
        return lambda state: value

    def known(state: State) -> int | None:
        if number in state.given:
            return int(state.given[number].flat[x.offset])
        return state.known.get(state.memory[number]) if is_scalar(x) else None

    return known


def reader(numbering: Numbering, x: Operand) -> Callable[[State], int]:
    known, number = _known(numbering, x), numbering.number(x.buffer)

    def read(state: State) -> int:
        if (value := known(state)) is None:
            buffer = state.memory[number]
            value = state.known[buffer] = state.read(buffer, x.buffer.dtype, x.offset)
        return value

    return read


def followed(numbering: Numbering, instruction: Instruction, step: Step) -> Step:
    """The step of an instruction that writes one integer, which then also notes what it wrote."""
    out, op = instruction.outputs[0], instruction.op
    is_copy = isinstance(op, p.Gather | p.Convert) and len(instruction.inputs) == 1
    function = _FUNCTIONS.get("copy" if is_copy else getattr(op, "function", ""))
    function = None if isinstance(op, p.ExactFold) or instruction.used else function
    operands = [_known(numbering, x) for x in instruction.inputs if function]
    number, is_flag = numbering.number(out.buffer), out.buffer.dtype.kind == "b"

    def following(state: State) -> None:
        values = [known(state) for known in operands]
        state.known.pop(state.memory[number], None)
        step(state)
        if function and None not in values and abs(value := function(*values)) < 2**31:
            state.known[state.memory[number]] = int(value != 0 if is_flag else value)

    return following
