"""Reverse-mode differentiation of a graph. It shares no rule with the reference."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from . import graph as g
from . import primitives as p
from .algorithms import Algorithm
from .algorithms.arrays import LoadSlots, new_array
from .graph import Graph, Node, Origin
from .loops import Repeat, scopes
from .maps import DERIVATIVES, Cotangents


def differentiate(graph: Graph) -> None:
    """Replace each Gradient by nodes that compute it, and drop the markers."""
    nodes = graph.nodes()
    requests = [node for node in nodes if isinstance(node.op, p.Gradient)]
    if requests:
        shared = requests[0].inputs[1:]
        targets, seeds = shared[: len(shared) // 2], shared[len(shared) // 2 :]
        sources = [request.inputs[0] for request in requests]
        gradient_of = _Sweep(sources, targets, seeds).gradient_of
        for request, source in zip(requests, sources, strict=True):
            request.become(gradient_of.get(source) or _zeros_like(source))
    for node in nodes:
        if isinstance(node.op, p.Stop | p.Tap):
            node.become(node.inputs[0])


class _Piece(NamedTuple):
    """A gradient for some columns of a node, from `start`, which arises in each turn of `loop`."""

    d: Node
    loop: Repeat | None
    start: int = 0


class _Sweep:
    def __init__(self, sources: list[Node], targets: list[Node], seeds: list[Node]) -> None:
        order = g.ordered(targets)
        self.wanted, self.scope_of = _influenced(sources, order), scopes(order)
        self.pieces: dict[Node, list[_Piece]] = defaultdict(list)
        self.loads: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
        self.gradient_of: dict[Node, Node] = {}
        for target, seed in zip(targets, seeds, strict=True):
            self.pieces[target].append(_Piece(seed, None))
        self.mirror = {
            node: self._mirrored(node)
            for node in order
            if isinstance(node.op, g.LOOKING_BACK) and node in self.wanted
        }
        for node in reversed(order):
            if node in self.wanted and (self.pieces[node] or self.loads[node]):
                self.gradient_of[node] = d = self._collected(node)
                made = [d, *self._pass_on(node, d)]
                g.attribute(made, node.origin and Origin(node.origin.operator, True))
            elif node in self.mirror and isinstance(node.op, p.Phi):
                self._pass_on(node, _zeros_like(node, self.scope_of[node].reverse))

    def _mirrored(self, node: Node) -> Node:
        """A Carry or Phi the other way. Like its original, it is used before it is known."""
        if isinstance(node.op, p.Phi):
            reverse = node.op.loop.reverse
            mirror = reverse.phi(_zeros_like(node, reverse.parent))
        else:
            mirror = g.carry(g.inverse_table(node.inputs[1], node.rows), node.width, node.dtype)
        self.pieces[node.inputs[0]].append(_Piece(mirror, self.scope_of.get(node)))
        return mirror

    def _pass_on(self, node: Node, d: Node) -> list[Node]:
        """Hand the node's gradient to its inputs, and return the nodes that this made."""
        loop = self.scope_of.get(node)
        match node.op:
            case p.Carry():
                self.mirror[node].inputs[0] = d
                return [self.mirror[node]]
            case p.Phi(own):
                self.mirror[node].inputs[0], last = d, own.reverse.exit(self.mirror[node])
                self.pieces[node.inputs[1]].append(_Piece(last, own.parent))
                return [last]
            case p.Exit():
                self.mirror[node.inputs[0]].inputs[1] = d
            case p.Columns(start):
                self.pieces[node.inputs[0]].append(_Piece(d, loop, start))
            case LoadSlots():
                self.loads[node.inputs[0]].append((node, d))
            case _:
                pairs = zip(node.inputs, _pull(node, d), strict=False)
                given = [(x, d_x) for x, d_x in pairs if d_x is not None and x in self.wanted]
                for x, d_x in given:
                    self.pieces[x].append(_Piece(d_x, loop))
                return [d_x for _, d_x in given]
        return []

    def _collected(self, node: Node) -> Node:
        home, pieces = self.scope_of.get(node), self.pieces[node]
        if node.dtype == g.ADDRESS:
            d = pieces[0].d if pieces else _zeros_like(node, home and home.reverse)
            for load, d_load in self.loads[node]:
                d = load.op.add_gradient(load, d_load, d)  # type: ignore[attr-defined]
            return d
        while inner := [piece.loop for piece in pieces if piece.loop and piece.loop is not home]:
            loop = max(inner, key=lambda each: each.depth)
            so_far = loop.reverse.phi(_zeros_like(node))
            within = [piece for piece in pieces if piece.loop is loop]
            so_far.inputs[0] = _added_onto(so_far, within)
            pieces = [piece for piece in pieces if piece.loop is not loop]
            pieces.append(_Piece(loop.reverse.exit(so_far), loop.parent))
        return _assembled(node, pieces)


def _added_onto(total: Node, pieces: list[_Piece]) -> Node:
    """A turn that looks up a few rows of a table should not cost a pass over the whole of it."""
    others = []
    for piece in pieces:
        if isinstance(piece.d.op, p.ScatterAdd) and piece.d.width == total.width:
            rows, index, *onto = piece.d.inputs
            if not onto:
                total = g.scatter_add(rows, index, total.rows, total)
                continue
        others.append(piece)
    return _assembled(total, [_Piece(total, None), *others])


def _influenced(sources: list[Node], nodes: list[Node]) -> set[Node]:
    users, found, pending = g.users_of(nodes), set(), list(sources)
    while pending:
        node = pending.pop()
        if node not in found and node.can_vary:
            found.add(node)
            pending += users[node]
    return found


def _zeros_like(node: Node, loop: Repeat | None = None) -> Node:
    if node.dtype == g.ADDRESS:
        return new_array(loop)
    return g.filled(0, node.rows, node.width, node.dtype)


def _assembled(node: Node, pieces: list[_Piece]) -> Node:
    """The sum of gradients that each cover some of the node's columns, from a start."""
    whole = [piece.d for piece in pieces if piece.d.width == node.width]
    partial = [piece for piece in pieces if piece.d.width < node.width]
    if not partial:
        return g.total(whole)
    edges = {edge for d, _, start in partial for edge in (start, start + d.width)}
    parts = []
    for left, right in pairwise(sorted(edges | {0, node.width})):
        terms = [
            g.columns(d, left - start, right - left)
            for d, _, start in pieces
            if start <= left and right <= start + d.width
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
        case p.Tap() | p.After(), _:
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
