"""Reverse-mode differentiation of a graph. It shares no rule with the reference."""

from collections import defaultdict
from itertools import pairwise

from . import graph as g
from . import primitives as p
from .algorithms import Algorithm
from .graph import Graph, Node, Origin
from .maps import DERIVATIVES, Cotangents


def differentiate(graph: Graph) -> None:
    """Replace each Gradient by nodes that compute it, and drop the markers."""
    nodes = graph.nodes()
    requests = [node for node in nodes if isinstance(node.op, p.Gradient)]
    if requests:
        shared = requests[0].inputs[1:]
        targets, seeds = shared[: len(shared) // 2], shared[len(shared) // 2 :]
        sources = [request.inputs[0] for request in requests]
        gradient_of = _sweep(sources, targets, seeds)
        for request, source in zip(requests, sources, strict=True):
            request.become(gradient_of.get(source) or _zeros_like(source))
    for node in nodes:
        if isinstance(node.op, p.Stop | p.Tap):
            node.become(node.inputs[0])


def _sweep(sources: list[Node], targets: list[Node], seeds: list[Node]) -> dict[Node, Node]:
    order = g.ordered(targets)
    wanted = _influenced(sources, order)
    pieces: dict[Node, list[tuple[int, Node]]] = defaultdict(list)
    for target, seed in zip(targets, seeds, strict=True):
        pieces[target].append((0, seed))

    # The gradient of a Carry is a Carry the other way. Like it, it is used before it is known.
    carried_back: dict[Node, Node] = {}
    for node in order:
        if isinstance(node.op, p.Carry) and node in wanted:
            back = g.carry(g.inverse_table(node.inputs[1], node.rows), node.width, node.dtype)
            pieces[node.inputs[0]].append((0, carried_back.setdefault(node, back)))

    gradient_of = {}
    for node in reversed(order):
        if node not in wanted or not pieces[node]:
            continue
        gradient_of[node] = d = _assembled(node, pieces[node])
        made: list[Node | None] = [d, carried_back.get(node)]
        if isinstance(node.op, p.Carry):
            carried_back[node].inputs[0] = d
        elif isinstance(node.op, p.Columns):
            pieces[node.inputs[0]].append((node.op.start, d))
        else:
            for x, d_x in zip(node.inputs, _pull(node, d), strict=False):
                if d_x is not None and x in wanted:
                    pieces[x].append((0, d_x))
                    made.append(d_x)
        g.attribute(filter(None, made), node.origin and Origin(node.origin.operator, True))
    return gradient_of


def _influenced(sources: list[Node], nodes: list[Node]) -> set[Node]:
    users, found, pending = g.users_of(nodes), set(), list(sources)
    while pending:
        node = pending.pop()
        if node not in found and node.is_float and not isinstance(node.op, p.Stop):
            found.add(node)
            pending += users[node]
    return found


def _zeros_like(node: Node) -> Node:
    return g.filled(0, node.rows, node.width, node.dtype)


def _assembled(node: Node, pieces: list[tuple[int, Node]]) -> Node:
    """The sum of gradients that each cover some of the node's columns, from a start."""
    whole = [piece for _, piece in pieces if piece.width == node.width]
    partial = [(start, piece) for start, piece in pieces if piece.width < node.width]
    if not partial:
        return g.total(whole)
    edges = {edge for start, piece in partial for edge in (start, start + piece.width)}
    parts = []
    for left, right in pairwise(sorted(edges | {0, node.width})):
        terms = [
            g.columns(piece, left - start, right - left)
            for start, piece in pieces
            if start <= left and right <= start + piece.width
        ]
        parts.append(g.total(terms) if terms else g.filled(0, node.rows, right - left, node.dtype))
    return g.concat(parts)


def _pull(node: Node, d: Node) -> Cotangents:
    """The gradient of the node's leading inputs, given its own."""
    match node.op, node.inputs:
        case p.Map(function), operands:
            full = DERIVATIVES[function](d, node, *operands)
            return [d_x and _unrepeated(d_x, x) for d_x, x in zip(full, operands, strict=True)]
        case p.MatMul(transpose_a=True), [a, b]:
            return g.matmul(b, d, transpose_b=True), g.matmul(a, d)
        case p.MatMul(transpose_b=True), [a, b]:
            return g.matmul(d, b), g.matmul(d, a, transpose_a=True)
        case p.MatMul(), [a, b]:
            return g.matmul(d, b, transpose_b=True), g.matmul(a, d, transpose_a=True)
        case p.Concat(), parts:
            starts = [sum(part.width for part in parts[:k]) for k in range(len(parts))]
            return [g.columns(d, at, part.width) for at, part in zip(starts, parts, strict=True)]
        case p.Reshape(), [x]:
            return [g.reshape(d, x.rows, x.width)]
        case p.Gather(), [x, index]:
            return [_ungathered(d, x, index)]
        case p.Convert(), [x]:
            return [g.convert(d, x.dtype) if x.is_float else None]
        case p.RowSum() | p.ColumnSum(), [x]:
            return [g.repeated(d, x.rows, x.width)]
        case p.Softmax(), _:
            return [node.like(p.SoftmaxGrad(), node, d)]
        case p.Pick(), [x, index]:
            return [x.like(p.Place(), d, index)]
        case p.SegmentSum(), [x, Node(op=p.Table(array=offsets))]:
            return [g.spread(d, offsets, x.rows)]
        case p.SegmentMax(), [x, offsets]:
            return [x.like(p.SegmentMaxGrad(), x, node, d, offsets)]
        case Algorithm() as algorithm, _:
            return algorithm.pull(node, d)
        case p.Tap(), _:
            return [d]
        case _, []:
            return []
    raise AssertionError(f"{node.op} has no gradient")


def _unrepeated(d: Node, x: Node) -> Node:
    d = g.row_sum(d) if x.width == 1 else d
    return g.column_sum(d) if x.rows == 1 else d


def _ungathered(d: Node, x: Node, index: Node) -> Node:
    match index.op:
        case p.Table(inverse=inverse) if inverse is not None:
            return g.gather(d, g.inverse_table(index, x.rows))
        case p.Table(offsets=offsets) if offsets is not None:
            return g.segment(p.SegmentSum(), d, offsets, x.rows)
    return g.scatter_add(d, index, x.rows)
