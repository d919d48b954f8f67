"""How long an array will be after a counted loop. It is a guess, and each run checks it."""

from reffluid.core.values import Array

from . import primitives as p
from .graph import Node
from .host import INPUTS, Dim, host, open_size, require
from .tables import input_data

MOST_TURNS = 1 << 20


def final_length(index: Dim | Node | None, condition: Node) -> Dim | None:
    """For an array that is written at `index` in each turn of the loop with that condition."""
    if not isinstance(index, Node):
        return index
    counter, written_at = _linear(index)
    test = _linear(condition.inputs[0])[0]
    if counter is None:
        return written_at + 1
    if not isinstance(counter.op, p.Phi) or _linear(counter.inputs[0]) != (counter, 1):
        return None
    if test is None or test.op not in (p.Map("less_than"), p.Map("less_equal")):
        return None
    (tested, tested_at), (limit, beyond) = map(_linear, test.inputs)
    more = beyond + (test.op == p.Map("less_equal")) - tested_at + written_at + 1
    match limit and limit.op if tested is counter else ():
        case None:
            return max(more, 1)
        case p.Input(number):
            return open_size(host(_plus, host(input_data, INPUTS, number), more), "turns")
        case p.Table(array):
            return open_size(host(_plus, array, more), "turns")
    return None


def _linear(node: Node) -> tuple[Node | None, int]:
    """A single integer as another one, if any, plus a constant."""
    offset = 0
    while True:
        if isinstance(node.op, p.Constant) and not node.is_float:
            return None, offset + int(node.op.value)
        if isinstance(node.op, p.After | p.Reshape | p.Convert) and not node.inputs[0].is_float:
            node = node.inputs[0]
        elif node.op == p.Map("add") and not node.is_float:
            constants = [x.op.value for x in node.inputs if isinstance(x.op, p.Constant)]
            if len(constants) != 1:
                return node, offset
            offset += int(constants[0])
            [node] = [x for x in node.inputs if not isinstance(x.op, p.Constant)]
        else:
            return node, offset


def _plus(array: Array, more: int) -> int:
    require(array.item(0) <= MOST_TURNS)  # there must be room for the result before the loop runs
    return max(array.item(0) + more, 0)
