"""A plan as text, for `reffluid explain`."""

from collections.abc import Iterator, Sequence

from . import primitives as p
from .plan import Buffer, Expression, Instruction, Item, Loop, Operand, Plan, Role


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
            if isinstance(item, Loop):
                yield f"for each step{', last to first' if item.reverse else ''}:"
                yield from ("    " + self._instruction(each) for each in item.body)
            else:
                yield self._instruction(item)

    def _instruction(self, instruction: Instruction) -> str:
        outputs = ", ".join(map(self._operand, instruction.outputs))
        inputs = ", ".join(map(self._operand, instruction.inputs))
        lines = sorted({origin.operator.site.line for origin in instruction.origins})
        kind = "gradient of line" if any(o.is_gradient for o in instruction.origins) else "line"
        where = f", {kind} {', '.join(map(str, lines))}" if lines else ""
        shape = f"{instruction.rows} x {instruction.width}"
        return f"{outputs} = {_verb(instruction.op)}({inputs})  # {shape}{where}"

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


def _verb(op: p.Primitive | Expression) -> str:
    match op:
        case Expression(lines):
            return "map<" + " ".join(line[0] for line in lines) + ">"
        case p.MatMul(transpose_a, transpose_b):
            return "matmul" + "<a.T>" * transpose_a + "<b.T>" * transpose_b
    return op.name
