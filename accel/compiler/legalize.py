"""Add the copies and packings without which a graph's views could not be laid out in memory."""

from dataclasses import dataclass

from . import graph as g
from . import primitives as p
from .graph import Graph, Node

VIEWS = (p.Columns, p.Reshape, p.Concat)


def is_indexed_view(node: Node) -> bool:
    """Float rows are gathered by the instruction that reads them; nothing is stored."""
    return isinstance(node.op, p.Gather) and node.is_float


def is_computed(node: Node) -> bool:
    return not isinstance(node.op, (*p.LEAVES, *VIEWS)) and not is_indexed_view(node)


@dataclass
class Legal:
    """A graph that is ready to schedule. Simplifying it again would merge its copies."""

    nodes: list[Node]
    forward: set[Node]
    """Those of the forward stage."""
    outputs: list[Node]
    """For each output, a node of its own with the same elements."""
    part_of: dict[Node, tuple[Node, int]]
    """The nodes that are computed straight into a Concat, and at which of its columns."""


def legalize(graph: Graph, forward: int, gradients: int) -> Legal:
    """The graph's roots are `forward` outputs, then `gradients` more, and then its checks."""
    nodes = graph.nodes()
    cycle_of = g.cycles(nodes)
    for node in nodes:
        if isinstance(node.op, p.Carry) and node not in cycle_of:
            node.op = p.Gather()  # a memory that does not depend on itself is only a delay
        if isinstance(node.op, p.MatMul) and node in cycle_of and node.width > 1:
            _pack_weights(node, node.op)
    nodes = graph.nodes()

    for node, users in g.users_of(nodes).items():
        if is_indexed_view(node) and not all(_reads_indexed(user, node) for user in users):
            view = node.like(node.op, *node.inputs)
            view.origin, node.op, node.inputs = node.origin, p.Map("copy"), [view]
    for node in nodes:
        if isinstance(node.op, p.Reshape) and not _is_reshapable(node.inputs[0], node.width):
            node.inputs[0] = _copy(node.inputs[0])

    checks = graph.roots[forward + gradients :]
    early = set(g.ordered([*graph.roots[:forward], *checks]))
    taken: set[Node] = set()

    def own(node: Node, for_forward_stage: bool) -> Node:
        """A node of that stage with the same elements, whose place in memory is still open."""
        storage = node
        while isinstance(storage.op, p.Reshape):
            storage = storage.inputs[0]
        is_free = storage not in taken and (for_forward_stage or storage not in early)
        if not is_free or not (is_computed(storage) or isinstance(storage.op, p.Concat)):
            storage = _copy(node)
        taken.add(storage)
        return storage

    owned = [own(root, k < forward) for k, root in enumerate(graph.roots[: forward + gradients])]
    reshaped = {node.inputs[0] for node in nodes if isinstance(node.op, p.Reshape)}
    part_of = {}
    for node in nodes:
        if isinstance(node.op, p.Concat):
            start = 0
            for k, part in enumerate(node.inputs):
                # Columns of several rows are not contiguous, which reshaping needs.
                is_stuck = node.rows != 1 and (part in reshaped or isinstance(part.op, p.Reshape))
                node.inputs[k] = own(_copy(part) if is_stuck else part, node in early)
                part_of[node.inputs[k]] = node, start
                start += part.width
    first_stage = set(g.ordered([*checks, *owned[:forward]]))
    return Legal(g.ordered([*checks, *owned]), first_stage, owned, part_of)


def _pack_weights(node: Node, op: p.MatMul) -> None:
    """A product in a loop has its right side packed once, before the loop."""
    a, b = node.inputs[:2]
    padded = -(-node.width // p.PACK_WIDTH) * p.PACK_WIDTH
    node.inputs[1] = Node(p.Pack(op.transpose_b), [b], 1, a.width * padded, b.dtype)
    node.inputs[1].origin, node.op = node.origin, p.MatMul(packed=True)


def _reads_indexed(user: Node, view: Node) -> bool:
    is_addend = isinstance(user.op, p.MatMul) and view not in user.inputs[:2]
    return (isinstance(user.op, p.Map) or is_addend) and user.rows == view.rows


def _is_reshapable(x: Node, width: int) -> bool:
    if x.width == width or x.rows == 1:
        return True
    if isinstance(x.op, p.Reshape):
        return _is_reshapable(x.inputs[0], width) or x.inputs[0].width != x.width
    return not isinstance(x.op, p.Columns)


def _copy(node: Node) -> Node:
    copy = node.like(p.Map("copy"), node)
    copy.origin = node.origin
    return copy
