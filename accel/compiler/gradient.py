"""Reverse-mode differentiation of a graph. It shares no rule with the reference."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from reffluid.core.types import BOOL

from . import graph as g
from . import primitives as p
from .algorithms import Algorithm
from .algorithms.arrays import LoadSlots, new_array
from .graph import Graph, Node, Origin
from .loops import Repeat, scopes
from .maps import DERIVATIVES, Cotangents, select


def differentiate(graph: Graph) -> None:
    """Replace each Gradient by nodes that compute it, and drop the markers."""
    nodes = graph.nodes()
    requests = [node for node in nodes if isinstance(node.op, p.Gradient)]
    if requests:
        shared = requests[0].inputs[1].inputs
        targets, seeds = shared[: len(shared) // 2], shared[len(shared) // 2 :]
        sources = [request.inputs[0] for request in requests]
        gradient_of = _Sweep(sources, targets, seeds).gradient_of
        for request, source in zip(requests, sources, strict=True):
            whole = gradient_of.get(source) or _Piece(_zeros_like(source), None)
            asks_if = isinstance(request.op, p.Reached)
            request.become(_flag(whole.reached) if asks_if else whole.certain().d)
        if any(isinstance(node.op, p.Phi) for node in nodes):
            _settle_masks(g.ordered(graph.roots))
    for node in nodes:
        if isinstance(node.op, p.Stop | p.Tap):
            node.become(node.inputs[0])


class _Piece(NamedTuple):
    """A gradient for some columns of a node, from `start`, which arises in each turn of `loop`.

    One that comes out of a loop or a branch may not have arisen at all, and `reached` tells. The
    reference then stops, so all that is derived from it must count as zeros, even if it is NaN.
    """

    d: Node
    loop: Repeat | None
    start: int = 0
    reached: Node | None = None

    def certain(self) -> "_Piece":
        if self.reached is None or isinstance(self.d.op, p.Exit) or not self.d.is_float:
            return self._replace(reached=None)
        if self.d.op == p.ScatterAdd() and len(self.d.inputs) == 2:  # fewer rows, most often
            rows, index = self.d.inputs
            d = g.scatter_add(rows.like(_Mask(), rows, self.reached), index, self.d.rows)
        else:
            d = self.d.like(_Mask(), self.d, self.reached)
        return self._replace(d=d, reached=None)


class _Mask(p.Primitive):
    """(d, reached): d or zeros. It becomes a map, unless `reached` turns out always to be true."""


def _settle_masks(nodes: list[Node]) -> None:
    """A flag that a loop carries is true throughout if it starts so, and stays so when it is."""
    flags = [node for node in nodes if node.dtype == BOOL]
    true, users = set(flags), g.users_of(flags)
    while flags:
        if (flag := flags.pop()) in true and not _is_true(flag, true):
            true.remove(flag)
            flags += users[flag]
    for node in nodes:
        if isinstance(node.op, _Mask):
            d, reached = node.inputs
            node.become(d if reached in true else select(g.convert(reached, d.dtype), d, 0))


def _is_true(flag: Node, true: set[Node]) -> bool:
    if isinstance(flag.op, p.Phi):
        return true.issuperset(flag.inputs[:2])
    if isinstance(flag.op, p.Exit):
        return flag.inputs[0] in true
    return flag.op == p.Constant(1) or (
        flag.op == p.Map("max") and not true.isdisjoint(flag.inputs)
    )


def _any_reached(pieces: Sequence[_Piece]) -> Node | None:
    flags = [piece.reached for piece in pieces if piece.reached]
    return (
        reduce(partial(g.apply, "max"), dict.fromkeys(flags)) if len(flags) == len(pieces) else None
    )


def _flag(reached: Node | bool | None) -> Node:
    return reached if isinstance(reached, Node) else g.constant(reached is not False, BOOL)


class _Sweep:
    def __init__(self, sources: list[Node], targets: list[Node], seeds: list[Node]) -> None:
        order = g.ordered(targets)
        self.wanted, self.scope_of = _influenced(sources, order), scopes(order)
        self.pieces: dict[Node, list[_Piece]] = defaultdict(list)
        self.loads: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
        self.gradient_of: dict[Node, _Piece] = {}
        self.mirror: dict[Node, Node] = {}
        """For each Carry or Phi, one the other way. Like it, that is used before it is known."""
        self.is_reached: dict[Node, Node] = {}
        for target, seed in zip(targets, seeds, strict=True):
            self.pieces[target].append(_Piece(seed, None))
        for node in order:
            if isinstance(node.op, g.LOOKING_BACK) and node in self.wanted:
                self._add_mirror(node)
        for node in reversed(order):
            if node in self.wanted and (self.pieces[node] or self.loads[node]):
                self.gradient_of[node] = whole = self._collected(node)
                made = [whole.d, *self._pass_on(node, whole)]
                g.attribute(made, node.origin and Origin(node.origin.operator, True))
            elif node in self.is_reached:
                loop = self.scope_of[node]
                self._pass_on(node, _Piece(_zeros_like(node, loop.reverse), loop, 0, _flag(False)))

    def _add_mirror(self, node: Node) -> None:
        if isinstance(node.op, p.Phi):
            reverse = node.op.loop.reverse
            mirror = reverse.phi(_zeros_like(node, reverse.parent))
            self.is_reached[node] = reverse.phi(_flag(False))
        else:
            mirror = g.carry(g.inverse_table(node.inputs[1], node.rows), node.width, node.dtype)
        self.mirror[node] = mirror
        piece = _Piece(mirror, self.scope_of.get(node), 0, self.is_reached.get(node))
        self.pieces[node.inputs[0]].append(piece)

    def _pass_on(self, node: Node, whole: _Piece) -> list[Node]:
        """Hand the node's gradient to its inputs, and return the nodes that this made."""
        match node.op:
            case p.Carry():
                self.mirror[node].inputs[0] = whole.certain().d
                return [self.mirror[node]]
            case p.Phi(loop):
                mirror, is_reached = self.mirror[node], self.is_reached[node]
                mirror.inputs[0], is_reached.inputs[0] = whole.certain().d, _flag(whole.reached)
                last, reached = map(loop.reverse.exit, (mirror, is_reached))
                self.pieces[node.inputs[1]].append(_Piece(last, loop.parent, 0, reached))
                return [last]
            case p.Exit():
                self.mirror[node.inputs[0]].inputs[1] = whole.certain().d
                self.is_reached[node.inputs[0]].inputs[1] = _flag(whole.reached)
            case p.Columns(start):
                self.pieces[node.inputs[0]].append(whole._replace(start=start))
            case LoadSlots():
                self.loads[node.inputs[0]].append((node, whole.certain().d))
            case _:
                pairs = zip(node.inputs, _pull(node, whole.d), strict=False)
                given = [(x, d_x) for x, d_x in pairs if d_x is not None and x in self.wanted]
                for x, d_x in given:
                    self.pieces[x].append(whole._replace(d=d_x))
                return [d_x for _, d_x in given]
        return []

    def _collected(self, node: Node) -> _Piece:
        home, pieces = self.scope_of.get(node), self.pieces[node]
        if node.dtype == g.ADDRESS:
            d = pieces[0].d if pieces else _zeros_like(node, home and home.reverse)
            for load, d_load in self.loads[node]:
                if self.scope_of.get(load) is None:  # a loop's reverse waits for it anyway
                    d = g.after(d, load)  # which checks the index
                d = load.op.add_gradient(load, d_load, d)  # type: ignore[attr-defined]
            return _Piece(d, home)
        while depth := max(
            (x.loop.depth for x in pieces if x.loop and x.loop is not home), default=0
        ):
            outside, within = [], defaultdict(list)
            for piece in pieces:
                if piece.loop and piece.loop is not home and piece.loop.depth == depth:
                    within[piece.loop].append(piece)
                else:
                    outside.append(piece)
            pieces = outside + [_over_all_turns(node, *each) for each in within.items()]
        reached = _any_reached(pieces)
        if any(piece.reached is not reached for piece in pieces):
            pieces = [piece.certain() for piece in pieces]
        return _Piece(_assembled(node, pieces), home, 0, reached)


def _over_all_turns(node: Node, loop: Repeat, pieces: list[_Piece]) -> _Piece:
    total, reached = loop.reverse.phi(_zeros_like(node)), loop.reverse.phi(_flag(False))
    total.inputs[0] = _added_onto(total, [piece.certain() for piece in pieces])
    now = _any_reached(pieces)
    reached.inputs[0] = g.apply("max", reached, now) if now else _flag(True)
    return _Piece(loop.reverse.exit(total), loop.parent, 0, loop.reverse.exit(reached))


def _added_onto(total: Node, pieces: list[_Piece]) -> Node:
    """A turn that looks up a few rows of a table should not cost a pass over the whole of it."""
    others = []
    for piece in pieces:
        if piece.d.op == p.ScatterAdd() and piece.d.width == total.width:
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
    narrow = [piece for piece in pieces if piece.d.width < node.width]
    if not narrow:
        return g.total(whole)
    edges = {edge for d, _, start, _ in narrow for edge in (start, start + d.width)}
    right_of = dict(pairwise(sorted(edges | {0, node.width})))
    terms: dict[int, list[Node]] = defaultdict(list)
    for d, _, start, _ in pieces:
        left = start
        while left < start + d.width:
            terms[left].append(g.columns(d, left - start, right_of[left] - left))
            left = right_of[left]
    parts = [
        g.total(terms[left]) if left in terms else g.filled(0, node.rows, right - left, node.dtype)
        for left, right in right_of.items()
    ]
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
            starts = accumulate((part.width for part in parts[:-1]), initial=0)
            return [g.columns(d, at, part.width) for at, part in zip(starts, parts, strict=True)]
        case p.Reshape(), [x]:
            return [g.reshape(d, x.rows, x.width)]
        case p.Gather(), [x, index]:
            return [_ungathered(d, x, index)]
        case p.ScatterAdd(), [_, index]:
            return [g.gather(d, index)]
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
