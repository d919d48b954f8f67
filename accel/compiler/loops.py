"""General loops in a graph: which nodes are in one, and how values get in and out.

A node is in a loop because it depends on the loop's Turn, usually through a Phi. So whatever is the
same in every turn is outside already. A branch is a loop that makes at most one turn.
"""

from collections.abc import Sequence
from functools import cached_property

from reffluid.core.types import BOOL

from . import graph as g
from . import primitives as p
from .graph import Node
from .host import Dim


class Repeat:
    """A loop. The reverse of one visits its turns from last to first, and sees their values."""

    def __init__(self, parent: "Repeat | None", forward: "Repeat | None" = None) -> None:
        self.parent, self.forward = parent, forward
        self.depth: int = parent.depth + 1 if parent else 1
        before = [*([forward.done] if forward else []), *([parent.turn] if parent else [])]
        self.turn: Node = Node(p.Turn(self), before, 1, 1, BOOL)
        self.done: Node = Node(p.Done(self), [self.turn], 1, 1, g.ADDRESS)

    @cached_property
    def reverse(self) -> "Repeat":
        return self if self.forward else Repeat(self.parent and self.parent.reverse, self)

    def phi(self, first: Node, rows: Dim | None = None) -> Node:
        """`first` in every turn, until its first input is replaced by the next turn's value."""
        rows = first.rows if rows is None else rows
        return Node(p.Phi(self), [first, first, self.turn], rows, first.width, first.dtype)

    def exit(self, phi: Node, rows: Dim | None = None) -> Node:
        rows = phi.rows if rows is None else rows
        return Node(p.Exit(self), [phi, self.done], rows, phi.width, phi.dtype)


def pinned(x: Node, loop: Repeat | None) -> Node:
    """`x`, such that all work on it happens within the loop."""
    return g.after(x, loop.turn) if loop else x


def scopes(nodes: Sequence[Node]) -> dict[Node, Repeat]:
    """The innermost loop of each node that is in one."""
    scope_of: dict[Node, Repeat] = {}
    controls = [node for node in nodes if isinstance(node.op, p.Phi | p.Done)]
    if not controls:
        return scope_of
    # What only a gradient needs is worked out again in the reverse loop, rather than saved.
    early = set(g.ordered(n for n in controls if not n.op.loop.forward))  # type: ignore[attr-defined]
    has_scans, changed = any(isinstance(node.op, p.Carry) for node in nodes), True
    while changed:
        changed = False
        for node in nodes:
            loop = _scope(node, scope_of, node in early)
            if loop is not None and loop is not scope_of.get(node):
                scope_of[node], changed = loop, has_scans  # a Carry comes before what it carries
    return scope_of


def _scope(node: Node, scope_of: dict[Node, Repeat], is_early: bool) -> Repeat | None:
    if isinstance(node.op, p.Turn | p.Phi):
        return node.op.loop
    if isinstance(node.op, p.Exit | p.Done):
        return node.op.loop.parent
    around = [scope_of[x] for x in (*node.inputs, *node.counts) if x in scope_of]
    deepest = max(around, key=lambda loop: loop.depth, default=None)
    is_gradient = any(loop.forward for loop in around)
    if deepest and not is_early and (is_gradient or "reverse" in vars(deepest)):
        return deepest.reverse
    return deepest
