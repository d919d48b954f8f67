"""The graph of primitives: nodes, how to make them, and how to walk them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reffluid.core.operator import Operator
from reffluid.core.types import BOOL, INT64

from . import primitives as p
from .host import Dim, Host, Size, host, product, value_of
from .tables import inverted, sequence_of_row

ADDRESS = np.dtype(np.uint64)
"""The dtype of a node that stands for a tensor array, or for the saved turns of a loop."""

next_serial = itertools.count().__next__


@dataclass(frozen=True)
class Origin:
    """The op that a node does the work of, or of whose gradient."""

    operator: Operator
    is_gradient: bool = False


class Node:
    """A matrix, and how it is computed. Passes rewrite nodes in place, so cycles need no care."""

    def __init__(
        self, op: p.Primitive, inputs: Iterable["Node"], rows: Dim, width: int, dtype: np.dtype
    ) -> None:
        self.op, self.inputs, self.serial = op, list(inputs), next_serial()
        self.rows, self.width, self.dtype = rows, width, dtype
        self.counts = [e.used for e in rows.extents if e.used] if isinstance(rows, Size) else []
        """The nodes that say how many of its rows are in use."""
        self.origin: Origin | None = None
        self.active: bool = any(x.active for x in self.inputs) and self.can_vary
        """Whether, as it was lowered, a wanted gradient could pass through."""

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def can_vary(self) -> bool:
        """Whether a gradient can pass through it."""
        is_array = self.dtype == ADDRESS and not isinstance(self.op, p.Done)
        return (self.is_float or is_array) and not isinstance(self.op, p.Stop)

    def like(self, op: p.Primitive, *inputs: "Node") -> "Node":
        return Node(op, inputs, self.rows, self.width, self.dtype)

    def become(self, other: "Node") -> None:
        """From now on, stand for the value of `other`."""
        assert (other.rows, other.width, other.dtype) == (self.rows, self.width, self.dtype)
        attribute([other], self.origin)
        self.op, self.inputs = p.Same(), [other]

    def __add__(self, other: "Node | float") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("sub", other, self)

    def __mul__(self, other: "Node | float") -> "Node":
        return self if other == 1 else apply("mul", self, other)

    def __truediv__(self, other: "Node | float") -> "Node":
        return apply("div", self, other)


def attribute(nodes: Iterable[Node], origin: Origin | None) -> None:
    """Give `origin` to these nodes and to all that they need, where they have none yet."""
    pending = list(nodes) if origin else []
    while pending:
        if (node := pending.pop()).origin is None:
            node.origin = origin
            pending += node.inputs


# Making nodes


def constant(value: float, dtype: np.dtype) -> Node:
    return Node(p.Constant(float(value) if dtype.kind == "f" else int(value)), (), 1, 1, dtype)


def filled(value: float, rows: Dim, width: int, dtype: np.dtype) -> Node:
    return repeated(constant(value, dtype), rows, width)


def is_zeros(node: Node) -> bool:
    return (node.inputs[0].op if node.op == p.Map("copy") else node.op) == p.Constant(0.0)


def repeated(x: Node, rows: Dim, width: int) -> Node:
    """`x`, with its one row or its one column repeated."""
    return (
        x if (x.rows, x.width) == (rows, width) else Node(p.Map("copy"), [x], rows, width, x.dtype)
    )


def apply(function: str, *operands: Node | float) -> Node:
    dtype = next(x.dtype for x in operands if isinstance(x, Node))
    nodes = [x if isinstance(x, Node) else constant(x, dtype) for x in operands]
    rows = next((x.rows for x in nodes if x.rows != 1), 1)
    width = max(x.width for x in nodes)
    assert all(x.rows in (1, rows) and x.width in (1, width) and x.dtype == dtype for x in nodes)
    return Node(p.Map(function), nodes, rows, width, dtype)


def compare(function: str, a: Node, b: Node | float) -> Node:
    node = apply(function, a, b)
    node.dtype, node.active = BOOL, False
    return node


def require(condition: Node) -> Node:
    return Node(p.Require(), [condition], condition.rows, 1, BOOL)


def after(x: Node, *others: Node) -> Node:
    return x.like(p.After(), x, *others)


def total(terms: Sequence[Node]) -> Node:
    return sum(terms[1:], terms[0])


def columns(x: Node, start: int, width: int) -> Node:
    return x if width == x.width else Node(p.Columns(start), [x], x.rows, width, x.dtype)


def split(x: Node, parts: int) -> list[Node]:
    width = x.width // parts
    return [columns(x, k * width, width) for k in range(parts)]


def concat(parts: Sequence[Node]) -> Node:
    width = sum(part.width for part in parts)
    return Node(p.Concat(), parts, parts[0].rows, width, parts[0].dtype) if parts[1:] else parts[0]


def reshape(x: Node, rows: Dim, width: int) -> Node:
    if (x.rows, x.width) == (rows, width):
        return x
    if isinstance(x.op, p.Reshape):
        return reshape(x.inputs[0], rows, width)
    return Node(p.Reshape(), [x], rows, width, x.dtype)


def block(x: Node, start: int, rows: int, width: int) -> Node:
    """The matrix that begins at element `start` of a node of fixed size."""
    size = product([x.rows, x.width])
    assert isinstance(size, int)
    return reshape(columns(reshape(x, 1, size), start, rows * width), rows, width)


def matmul(a: Node, b: Node, transpose_a: bool = False, transpose_b: bool = False) -> Node:
    width = b.rows if transpose_b else b.width
    assert isinstance(width, int)
    rows = a.width if transpose_a else a.rows
    if a.width == 1 and not transpose_a:  # an outer product, which can be fused
        return apply("mul", a, reshape(b, 1, width))
    return Node(p.MatMul(transpose_a, transpose_b), [a, b], rows, width, a.dtype)


def row_sum(x: Node) -> Node:
    return x if x.width == 1 else Node(p.RowSum(), [x], x.rows, 1, x.dtype)


def column_sum(x: Node) -> Node:
    return x if x.rows == 1 else Node(p.ColumnSum(), [x], 1, x.width, x.dtype)


def convert(x: Node, dtype: np.dtype) -> Node:
    return x if x.dtype == dtype else Node(p.Convert(), [x], x.rows, x.width, dtype)


def table(op: p.Table, rows: Dim, dtype: np.dtype = INT64) -> Node:
    return Node(op, (), rows, 1, dtype)


def offsets_table(offsets: Host, sequences: Dim) -> Node:
    return table(p.Table(offsets), sequences)


def gather(x: Node, index: Node) -> Node:
    return Node(p.Gather(), [x, index], index.rows, x.width, x.dtype)


def take_once(x: Node, array: Host, rows: Dim) -> Node:
    """Gather by a table that lists no row twice."""
    return gather(x, table(p.Table(array, inverse=host(inverted, array, value_of(x.rows))), rows))


def inverse_table(index: Node, rows: Dim) -> Node:
    """The table that undoes `index`, which chooses from `rows` rows."""
    op = index.op
    assert isinstance(op, p.Table) and op.inverse is not None
    return table(p.Table(op.inverse, inverse=op.array, lag=-op.lag), rows)


def carry(index: Node, width: int, dtype: np.dtype) -> Node:
    """A Carry of zeros, until its first input is replaced by the value that it carries."""
    return Node(p.Carry(), [filled(0, index.rows, width, dtype), index], index.rows, width, dtype)


def scatter_add(x: Node, index: Node, rows: Dim, onto: Node | None = None) -> Node:
    return Node(p.ScatterAdd(), [x, index, *([onto] if onto else [])], rows, x.width, x.dtype)


def segment(op: p.Primitive, x: Node, offsets: Host, sequences: Dim) -> Node:
    return Node(op, [x, offsets_table(offsets, sequences)], sequences, x.width, x.dtype)


def spread(x: Node, offsets: Host, rows: Dim) -> Node:
    """Each row of `x` repeated for all the rows of its sequence."""
    return gather(x, table(p.Table(host(sequence_of_row, offsets), offsets=offsets), rows))


# Walking


LOOKING_BACK = (p.Carry, p.Phi)


def ordered(roots: Iterable[Node]) -> list[Node]:
    """All nodes that the roots need, each after its inputs, but for edges that close cycles."""
    order: list[Node] = []
    is_listed: dict[Node, bool] = {}
    starts = list(roots)
    for start in starts:
        stack = [start]
        while stack:
            if (node := stack[-1]) not in is_listed:
                is_listed[node] = False
                if isinstance(node.op, LOOKING_BACK):
                    starts.append(node.inputs[0])
                stack += [x for x in same_step_inputs(node)[::-1] if x not in is_listed]
            elif not is_listed[stack.pop()]:
                is_listed[node] = True
                order.append(node)
    return order


def same_step_inputs(node: Node) -> list[Node]:
    inputs = node.inputs[1:] if isinstance(node.op, LOOKING_BACK) else node.inputs
    return inputs + node.counts if node.counts else inputs


def users_of(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for x in (*node.inputs, *node.counts):
            users[x].append(node)
    return users


def active_upstream(targets: Iterable[Node]) -> set[Node]:
    """The targets, and the nodes that a gradient from them reaches."""
    return set(_reach(targets, lambda node: [x for x in node.inputs if x.active], set()))


def made_since(serial: int, roots: Iterable[Node]) -> list[Node]:
    """The roots and what they need, but not through any node that is older than `serial`."""
    return list(_reach(roots, lambda node: [x for x in node.inputs if x.serial > serial], set()))


def cycles(nodes: Sequence[Node]) -> dict[Node, Node]:
    """For each node on a scan's cycle, one Carry that stands for all that touch its own."""
    carries = [node for node in nodes if isinstance(node.op, p.Carry)]
    if not carries:
        return {}
    needs = defaultdict(list, {node: [*node.inputs] for node in nodes})
    for node in nodes:
        if isinstance(node.op, p.Phi):  # seen from outside, a general loop goes only one way
            needs[node.op.loop.done].append(needs[node].pop(0))
    component_of, carry_of = _components(carries, needs), dict[Node, Node]()
    for carry in carries:
        if any(component_of[x] is component_of[carry] for x in carry.inputs):
            carry_of.setdefault(component_of[carry], carry)
    return {node: carry_of[first] for node, first in component_of.items() if first in carry_of}


def _components(roots: Iterable[Node], needs: dict[Node, list[Node]]) -> dict[Node, Node]:
    """For each node that the roots need, one of those that it both needs and is needed by.

    This is Kosaraju's algorithm for strongly connected components.
    """
    finished: list[Node] = []
    users: dict[Node, list[Node]] = {}
    for root in (root for root in roots if root not in users):
        users[root], stack = [], [(root, iter(needs[root]))]
        while stack:
            node, inputs = stack[-1]
            if (x := next(inputs, None)) is None:
                finished.append(stack.pop()[0])
            elif x in users:
                users[x].append(node)
            else:
                users[x] = [node]
                stack.append((x, iter(needs[x])))
    placed: set[Node] = set()
    return {
        node: first
        for first in finished[::-1]
        for node in _reach([first], users.__getitem__, placed)
    }


def _reach(
    start: Iterable[Node], onward: Callable[[Node], list[Node]], seen: set[Node]
) -> Iterator[Node]:
    pending = list(start)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += onward(node)
            yield node


class Graph:
    """The nodes that a region needs, held by its roots."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.roots = list(roots)

    def nodes(self) -> list[Node]:
        """Drop every Same, merge nodes that compute the same thing, and list what is left."""
        kept: dict[Node, Node] = {}
        known: dict[object, Node] = {}
        order = ordered(self.roots)
        for node in order:
            node.inputs = [kept.get(x, x) for x in node.inputs]
            is_unique = isinstance(node.op, LOOKING_BACK)
            key = node if is_unique else (node.op, node.dtype, *node.inputs)
            if isinstance(node.op, p.Same):
                kept[node] = node.inputs[0]
            else:
                kept[node] = known.setdefault((key, node.rows, node.width), node)
        for node in order:
            if isinstance(node.op, LOOKING_BACK):
                node.inputs[0] = kept.get(node.inputs[0], node.inputs[0])
        self.roots = [kept[root] for root in self.roots]
        return [node for node in order if kept[node] is node]
