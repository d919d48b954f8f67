"""A plan as text, for `reffluid explain`."""

import textwrap
from collections.abc import Iterator, Sequence

from reffluid.core.backend import Region, Work
from reffluid.core.operator import Operator

from . import primitives as p
from .plan import Buffer, Expression, Instruction, Item, Operand, Plan, Role, Scan

_PREPARATIONS = ("pack", "copy")
"""They only lay out what an op works on, so they say nothing of where its work is done."""


class Listing:
    def __init__(self, plan: Plan, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.plan = plan
        self.given = {Role.INPUT: inputs, Role.OUTPUT: outputs}
        self.numbers: dict[Buffer, int] = {}

    def lines(self) -> Iterator[str]:
        yield from self._items(self.plan.forward)
        if self.plan.gradient:
            yield "and when the tape asks for its gradient:"
            yield from self._items(self.plan.gradient)

    def _items(self, items: Sequence[Item]) -> Iterator[str]:
        for item in items:
            if isinstance(item, Instruction):
                yield self._instruction(item)
                continue
            if isinstance(item, Scan):
                yield f"for each step{', last to first' if item.reverse else ''}:"
            elif item.condition is None:
                yield f"for each turn in {self._operand(item.turns)}, last to first:"
            else:
                kept = "" if item.saved is None else f", saved in {self._operand(item.turns)}"
                yield f"while {self._operand(item.condition)}{kept}:"
            yield from ("    " + line for line in self._items(item.body))

    def _instruction(self, instruction: Instruction) -> str:
        outputs = ", ".join(map(self._operand, instruction.outputs))
        inputs = ", ".join(map(self._operand, instruction.inputs))
        lines = sorted({origin.operator.site.line for origin in instruction.origins})
        kind = "gradient of line" if any(o.is_gradient for o in instruction.origins) else "line"
        where = f", {kind} {', '.join(map(str, lines))}" if lines else ""
        shape = f"{instruction.rows} x {instruction.width}"
        return f"{outputs} = {_verb(instruction)}({inputs})  # {shape}{where}"

    def _operand(self, operand: Operand) -> str:
        name = self._name(operand.buffer)
        rows = "" if operand.index is None else self._name(operand.index)
        if operand.offset == 0 and operand.stride in (0, operand.width):
            return f"{name}[{rows}]" if rows else name
        return f"{name}[{rows or ':'}, {operand.offset}:{operand.offset + operand.width}]"

    def _name(self, buffer: Buffer) -> str:
        if buffer.role == Role.CONSTANT:
            return f"{buffer.source:.6g}"
        if buffer.role in self.given:
            return self.given[buffer.role][buffer.source]
        return f"{buffer.role.value}{self.numbers.setdefault(buffer, len(self.numbers))}"


def summary(operators: Sequence[Operator], plan: Plan) -> Region:
    """Whose work each instruction does, and inside how many loops."""

    def work_in(items: Sequence[Item], depth: int) -> Iterator[Work]:
        for item in items:
            if not isinstance(item, Instruction):
                yield from work_in(item.body, depth + 1)
            elif _verb(item) not in _PREPARATIONS:
                origins = tuple(dict.fromkeys(origin.operator for origin in item.origins))
                gradients = frozenset(o.operator for o in item.origins if o.is_gradient)
                adds = isinstance(item.op, p.MatMul) and len(item.inputs) > 2
                yield Work(_verb(item), origins, gradients, depth, "the sum that follows" * adds)

    return Region(tuple(operators), tuple(work_in([*plan.forward, *plan.gradient], 0)))


def described(instruction: Instruction) -> str:
    """What it does and how large it is, briefly."""
    name, depth = textwrap.shorten(_verb(instruction), 60, placeholder=" ...>"), instruction.depth
    return f"{name} {instruction.rows} x {instruction.width}" + f" x {depth}" * (depth != 1)


def _verb(instruction: Instruction) -> str:
    match op := instruction.op:
        case p.Map(function):
            return function
        case p.Gather() if len(instruction.inputs) == 1:
            return "copy"
        case Expression(lines):
            return "map<" + " ".join(line[0] for line in lines) + ">"
        case p.MatMul(transpose_a, transpose_b):
            return "matmul" + "<a.T>" * transpose_a + "<b.T>" * transpose_b
    return op.name
