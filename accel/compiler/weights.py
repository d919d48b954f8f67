"""Work on weights that need not be repeated: in each step of a loop, or in each run."""

from collections.abc import Container

from . import graph as g
from . import primitives as p
from .graph import Graph, Node
from .legalize import is_computed
from .loops import scopes

_PURE = (p.Columns, p.Reshape, p.Concat, p.Map, p.Convert, p.MatMul, p.Pack, p.Constant)


def unchanging(nodes: list[Node], inputs: Container[int]) -> set[Node]:
    """The nodes that follow from those of the region's inputs alone."""
    found: set[Node] = set()
    for node in nodes:
        if isinstance(node.op, p.Input):
            found.update([node] * (node.op.index in inputs))
        elif isinstance(node.op, _PURE) and isinstance(node.rows, int) and node.is_float:
            found.update([node] * found.issuperset(node.inputs))
    return found


def pack_weights(graph: Graph, steady: Container[int]) -> None:
    """Lay out a product's right side beforehand, wherever that is then used more than once."""
    nodes = graph.nodes()
    cycle_of, scope_of, lasting = g.cycles(nodes), scopes(nodes), unchanging(nodes, steady)
    for node in nodes:
        if isinstance(op := node.op, p.MatMul) and node.width > 1 and not op.transpose_a:
            a, b = node.inputs[:2]
            is_hoisted = node in scope_of and b not in scope_of
            if node in cycle_of or is_hoisted or (b in lasting and node not in lasting):
                padded = -(-node.width // p.PACK_WIDTH) * p.PACK_WIDTH
                node.inputs[1] = Node(p.Pack(op.transpose_b), [b], 1, a.width * padded, b.dtype)
                node.inputs[1].origin, node.op = node.origin, p.MatMul(packed=True)


def split_off_lasting(graph: Graph, steady: Container[int], inputs: int) -> Graph:
    """Take out what is computed from steady inputs alone. It comes back as further inputs."""
    nodes = graph.nodes()
    lasting, kept = unchanging(nodes, steady), dict[Node, Node]()
    costly: set[Node] = set()
    for node in nodes:
        is_weight = isinstance(node.op, p.Input) or not costly.isdisjoint(node.inputs)
        if node in lasting and is_weight:
            costly.add(node)
    for node in nodes:
        for k, x in enumerate(node.inputs if node not in lasting else ()):
            if x in costly and (is_computed(x) or isinstance(x.op, p.Concat)):
                node.inputs[k] = kept.setdefault(x, x.like(p.Input(inputs + len(kept))))
    return Graph(kept)
