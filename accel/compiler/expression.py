"""Turn fused maps into a register program."""

from collections import Counter
from collections.abc import Sequence

from . import primitives as p
from .graph import Node
from .plan import Expression


def express(maps: Sequence[Node], outputs: Sequence[Node]) -> tuple[Expression, list[Node]]:
    """The expression for `maps`, which are in order, and the nodes that it takes as inputs."""
    lines = _lines(maps, outputs)
    inputs = list({x: None for node in maps for x in node.inputs if x not in maps})
    register = {node: index for index, node in enumerate([*outputs, *inputs])}
    operands = count = len(register)
    last_use = {x: index for index, (_, _, arguments) in enumerate(lines) for x in arguments}
    free: list[int] = []
    program = []
    for index, (function, node, arguments) in enumerate(lines):
        done = {register[x] for x in arguments if last_use[x] == index}
        free += sorted(number for number in done if number >= operands)
        if node not in register:
            register[node] = free.pop() if free else count
            count = max(count, register[node] + 1)
        program.append((function, register[node], *(register[x] for x in arguments)))
    return Expression(tuple(program), count), inputs


def _lines(maps: Sequence[Node], outputs: Sequence[Node]) -> list[tuple[str, Node, list[Node]]]:
    """One line per map, except that a product used only by a sum joins that sum's line."""
    uses = Counter([*outputs, *(x for node in maps for x in node.inputs)])
    lines: dict[Node, tuple[str, Node, list[Node]]] = {}
    for node in maps:
        assert isinstance(node.op, p.Map)
        lines[node] = node.op.function, node, node.inputs
        if node.op.function == "add":
            for product, other in (node.inputs, node.inputs[::-1]):
                if product in lines and product.op == p.Map("mul") and uses[product] == 1:
                    del lines[product]
                    lines[node] = "multiply_add", node, [*product.inputs, other]
                    break
    return list(lines.values())
