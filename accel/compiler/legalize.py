"""Add the copies and packings without which a graph's views could not be laid out in memory."""

from dataclasses import dataclass

from . import graph as g
from . import primitives as p
from .graph import Graph, Node
from .loops import Repeat, pinned, scopes

VIEWS = (p.Columns, p.Reshape, p.After, p.Concat)
KEPT_BY_LOOPS = (p.Turn, p.Phi, p.Done)


def is_indexed_view(node: Node) -> bool:
    """Float rows are gathered by the instruction that reads them; nothing is stored."""
    return isinstance(node.op, p.Gather) and node.is_float


def is_computed(node: Node) -> bool:
    return not isinstance(node.op, (*p.LEAVES, *VIEWS, *KEPT_BY_LOOPS)) and not is_indexed_view(
        node
    )


@dataclass
class Legal:
    """A graph that is ready to schedule. Simplifying it again would merge its copies."""

    nodes: list[Node]
    forward: set[Node]
    """Those of the forward stage."""
    outputs: list[Node]
    """For each output, a node of its own with the same elements."""
    part_of: dict[Node, tuple[Node, int]]
    """The nodes that are computed straight into a Concat or a Phi, and at which of its columns."""
    scope_of: dict[Node, Repeat]


def legalize(graph: Graph, forward: int, gradients: int) -> Legal:
    """The graph's roots are `forward` outputs, then `gradients` more, and then its checks."""
    nodes = graph.nodes()
    cycle_of = g.cycles(nodes)
    for node in nodes:
        if isinstance(node.op, p.Carry) and node not in cycle_of:
            node.op = p.Gather()  # a memory that does not depend on itself is only a delay
    if has_loops := any(isinstance(node.op, p.Phi) for node in nodes):
        _protect_phis(nodes)
        nodes = g.ordered(graph.roots)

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
    reshaped = {node.inputs[0] for node in nodes if isinstance(node.op, p.Reshape | p.After)}
    part_of, scope_of = {}, scopes(g.ordered([*checks, *owned]) if has_loops else [])
    for node in nodes:
        if isinstance(node.op, p.Concat):
            start = 0
            for k, part in enumerate(node.inputs):
                # Columns of several rows are not contiguous, which reshaping needs.
                is_stuck = node.rows != 1 and (part in reshaped or isinstance(part.op, p.Reshape))
                if scope_of.get(part) is not scope_of.get(node):
                    part, is_stuck = pinned(part, scope_of.get(node)), True
                node.inputs[k] = own(_copy(part) if is_stuck else part, node in early)
                part_of[node.inputs[k]] = node, start
                start += part.width
    nodes = g.ordered([*checks, *owned])
    first_stage = set(g.ordered([*checks, *owned[:forward]]) if gradients else nodes)
    part_of |= _sums_in_place(nodes, taken)
    return Legal(nodes, first_stage, owned, part_of, scopes(nodes))


def _protect_phis(nodes: list[Node]) -> None:
    """A Phi is overwritten at the end of each turn, so whatever reads it later needs a copy."""
    phis = [node for node in nodes if isinstance(node.op, p.Phi)]
    reversed_loops = {phi.op.loop.forward for phi in phis}  # type: ignore[attr-defined]
    copies = {phi: _copy(phi) for phi in phis if phi.op.loop in reversed_loops}  # type: ignore[attr-defined]
    for node in nodes if copies else ():
        own = 1 if isinstance(node.op, p.Done) else 0 if isinstance(node.op, p.Exit) else None
        node.inputs = [x if k == own else copies.get(x, x) for k, x in enumerate(node.inputs)]
    for phi in phis:
        storage = phi.inputs[0]
        while isinstance(storage.op, p.Columns | p.Reshape | p.After):
            storage = storage.inputs[0]
        if isinstance(storage.op, p.Phi):
            phi.inputs[0] = _copy(phi.inputs[0])


def _sums_in_place(nodes: list[Node], taken: set[Node]) -> dict[Node, tuple[Node, int]]:
    """The links of each chain that adds onto a reverse loop's Phi can share its memory."""
    phis = [node for node in nodes if isinstance(node.op, p.Phi) and node.op.loop.forward]
    users, within = g.users_of(nodes if phis else []), {}
    for phi in phis:
        chain = [phi]
        while chain[-1] is not phi.inputs[0]:
            readers = [user for user in users[chain[-1]] if not isinstance(user.op, p.Exit)]
            if len(readers) != 1 or readers[0] in taken or not _adds_onto(readers[0], chain[-1]):
                break
            chain += readers
        else:
            within.update(dict.fromkeys(chain[1:], (phi, 0)))
            taken.update(chain)
    return within


def _adds_onto(node: Node, total: Node) -> bool:
    if (node.rows, node.width) != (total.rows, total.width):
        return False
    is_addend = isinstance(node.op, p.MatMul | p.ScatterAdd) and node.inputs[2:3] == [total]
    return is_addend or node.op == p.Map("add")


def _reads_indexed(user: Node, view: Node) -> bool:
    is_addend = isinstance(user.op, p.MatMul) and view not in user.inputs[:2]
    return (isinstance(user.op, p.Map) or is_addend) and user.rows == view.rows


def _is_reshapable(x: Node, width: int) -> bool:
    while x.width != width and x.rows != 1 and isinstance(x.op, p.After | p.Reshape):
        if x.inputs[0].width != x.width:
            return True
        x = x.inputs[0]
    return x.width == width or x.rows == 1 or not isinstance(x.op, p.Columns)


def _copy(node: Node) -> Node:
    copy = node.like(p.Map("copy"), node)
    copy.origin = node.origin
    return copy
