"""Rewrites that make a graph faster. Each is optional, and keeps the values up to rounding.

Moving work out of a loop needs no pass of its own: only the nodes on a cycle are in one. These
passes take nodes off the cycles, and make what remains cheaper.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator

from . import graph as g
from . import primitives as p
from .gradient import differentiate
from .graph import Graph, Node

Pass = Callable[[Graph], None]


def split_products(graph: Graph) -> None:
    """concat(h, x) @ W becomes h @ W_h + x @ W_x, where the parts change at different rates."""
    nodes = graph.nodes()
    cycle_of = g.cycles(nodes)

    def rate(part: Node) -> object:
        return cycle_of.get(part), _covering_index(part)

    for node in nodes:
        if node.op == p.MatMul() and isinstance(node.inputs[0].op, p.Concat):
            joined, weight = node.inputs
            groups = [list(group) for _, group in itertools.groupby(_parts(joined), rate)]
            if len(groups) > 1:
                terms, row = [], 0
                for a in map(g.concat, groups):
                    terms.append(
                        g.matmul(a, g.block(weight, row * node.width, a.width, node.width))
                    )
                    row += a.width
                node.become(g.total(terms))


def _parts(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        if isinstance((part := pending.pop()).op, p.Concat):
            pending += part.inputs[::-1]
        else:
            yield part


def _covering_index(node: Node) -> Node | None:
    """The index of a Gather that only repeats or reorders the rows of its source."""
    is_gather = node.op == p.Gather()
    covers = is_gather and isinstance(node.inputs[1].op, p.Table) and node.inputs[1].op.covers
    return node.inputs[1] if covers else None


def work_before_gathers(graph: Graph) -> None:
    """f(x[index]) becomes f(x)[index], for row-wise f.

    Work on a static input is then done once per sequence, not once per step; and the output of one
    scan stays packed, so that the next scan over the same sequences need not pack it again.
    """
    for node in graph.nodes():
        node.inputs = [_resolved(x) for x in node.inputs]
        match node.op, node.inputs:
            case p.Map() | p.Concat() | p.Columns() | p.Softmax() | p.RowSum(), operands:
                _gather_afterwards(node, [x for x in operands if x.rows == node.rows])
            case p.MatMul(transpose_a=False) | p.Pick(), [x, *_]:
                _gather_afterwards(node, [x])
            case op, [x, Node(op=p.Table(inverse=inverse))] if op == p.Gather():
                if (earlier := _covering_index(x)) and _table(earlier).array == inverse:
                    node.become(g.reshape(x.inputs[0], node.rows, node.width))


def _gather_afterwards(node: Node, by_row: list[Node]) -> None:
    indices = {_covering_index(x) for x in by_row}
    if len(indices) != 1 or (index := indices.pop()) is None:
        return
    rows = by_row[0].inputs[0].rows
    inputs = [x.inputs[0] if x in by_row else x for x in node.inputs]
    if isinstance(node.op, p.MatMul):
        inputs[1] = node.inputs[1]
    if isinstance(node.op, p.Pick):
        if _table(index).inverse is None:
            return
        inputs[1] = g.gather(inputs[1], g.inverse_table(index, rows))
    node.become(g.gather(Node(node.op, inputs, rows, node.width, node.dtype), index))


def _table(index: Node) -> p.Table:
    assert isinstance(index.op, p.Table)
    return index.op


def _resolved(node: Node) -> Node:
    while isinstance(node.op, p.Same):
        node = node.inputs[0]
    return node


def merge_products(graph: Graph) -> None:
    """x @ W1, x @ W2, ... become columns of the one product x @ concat(W1, W2, ...)."""
    siblings: dict[Node, list[Node]] = defaultdict(list)
    for node in graph.nodes():
        if node.op == p.MatMul() and _is_view_of_input(node.inputs[1]):
            siblings[node.inputs[0]].append(node)
    for a, products in siblings.items():
        if len(products) > 1:
            merged, start = g.matmul(a, g.concat([node.inputs[1] for node in products])), 0
            for node in products:
                node.become(g.columns(merged, start, node.width))
                start += node.width


def _is_view_of_input(node: Node) -> bool:
    while isinstance(node.op, p.Reshape | p.Columns | p.After):
        node = node.inputs[0]
    return isinstance(node.op, p.Input)


def fuse_softmax_with_pick(graph: Graph) -> None:
    """The gradient of a softmax under a cross-entropy never spells out its one-hot input."""
    for node in graph.nodes():
        match node.op, node.inputs:
            case p.SoftmaxGrad(), [probabilities, Node(op=p.Place(), inputs=[column, index])]:
                node.become(node.like(p.PickedSoftmaxGrad(), probabilities, column, index))


def shorten_gathers(graph: Graph) -> None:
    """x[i][j] becomes x[i[j]], and columns are chosen before rows, so no copy is made between."""
    for node in graph.nodes():
        source = _resolved(node.inputs[0]) if node.inputs else node
        if source.op == p.Gather() and source.is_float:
            x, index = source.inputs
            if node.op == p.Gather():
                node.become(g.gather(x, g.gather(index, node.inputs[1])))
            elif isinstance(node.op, p.Columns):
                node.become(g.gather(g.columns(x, node.op.start, node.width), index))


def add_within_products(graph: Graph) -> None:
    """A sum with products among its terms is accumulated by them, terms off its cycle first."""
    nodes = graph.nodes()
    cycle_of = g.cycles(nodes)
    uses = Counter([*graph.roots, *(x for node in nodes for x in node.inputs)])
    inner: set[Node] = set()

    def is_own(term: Node, of: Node) -> bool:
        return uses[term] == 1 and (term.rows, term.width) == (of.rows, of.width)

    for node in reversed(nodes):
        if node.op != p.Map("add") or node in inner:
            continue
        terms, pending = [], node.inputs[::-1]
        while pending:
            if (term := pending.pop()).op == p.Map("add") and is_own(term, node):
                inner.add(term)
                pending += term.inputs[::-1]
            else:
                terms.append(term)
        products = {t for t in terms if isinstance(t.op, p.MatMul) and is_own(t, node)}
        if products:
            on_cycle = {t for t in terms if node in cycle_of and cycle_of.get(t) is cycle_of[node]}
            before = _accumulated([t for t in terms if t not in on_cycle], products, node.width)
            within = before + [t for t in terms if t in on_cycle]
            node.become(g.total(_accumulated(within, products, node.width)))


def _accumulated(terms: list[Node], products: set[Node], width: int) -> list[Node]:
    """Fewer terms with the same sum: each product takes on all that it can of those before it."""
    others = [term for term in terms if term not in products]
    if len(others) == len(terms):
        return others
    addends = [other for other in others if other.width == width]
    for term in (term for term in terms if term in products):
        addends = [term.like(term.op, *term.inputs, *addends)]
        addends[0].origin = term.origin
    return [*(other for other in others if other.width != width), *addends]


BEFORE_GRADIENT: tuple[Pass, ...] = (split_products, work_before_gathers, merge_products)
AFTER_GRADIENT: tuple[Pass, ...] = (fuse_softmax_with_pick, shorten_gathers, add_within_products)
OPTIONAL = [
    *(f.__name__ for f in (*BEFORE_GRADIENT, *AFTER_GRADIENT)),
    "keep_weights",
    "fuse_maps",
    "reuse_buffers",
]
"""All that may be left out. The last three act after the passes."""


def optimize(graph: Graph, disabled: Container[str]) -> None:
    """Run every pass that is not named in `disabled`, and differentiate between the two groups."""
    for rewrite in (*BEFORE_GRADIENT, differentiate, *AFTER_GRADIENT):
        if rewrite is differentiate or rewrite.__name__ not in disabled:
            rewrite(graph)
