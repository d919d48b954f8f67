"""From a graph to a plan: give each value its place in memory, and each unit its instruction."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from . import graph as g
from . import primitives as p
from .algorithms import Algorithm
from .buffers import assign_slots, find_overwrites, hasten_updates, mark_step_local
from .expression import express
from .graph import Graph, Node
from .host import Dim, Size, room_for, stepping
from .legalize import Legal, is_computed, is_indexed_view, legalize
from .loops import Repeat
from .plan import Buffer, Instruction, Item, Loop, Operand, Plan, Role, Scan, buffers_in
from .schedule import GRADIENT_PHASE, Unit, phases, schedule


def emit(
    graph: Graph, forward: int, gradients: int, updates: Mapping[int, int], disabled: Container[str]
) -> Plan:
    """The graph's roots are `forward` outputs, then `gradients` more, and then its checks.

    `updates` maps each output that is the new value of a persistable input to that input.
    """
    legal = legalize(graph, forward, gradients)
    phase = phases(legal.forward, {legal.outputs[index] for index in updates})
    emitter = _Emitter(legal)
    plan = Plan([], [], [emitter.locate(node).buffer for node in legal.outputs], forward)
    units = schedule(legal.nodes, legal.scope_of, phase, fuse="fuse_maps" not in disabled)
    late = {unit for unit in units if min(map(phase, unit.nodes)) == GRADIENT_PHASE}
    plan.forward += emitter.items([unit for unit in units if unit not in late])
    plan.gradient += emitter.items([unit for unit in units if unit in late])
    emitter.save_turns()
    if "reuse_buffers" not in disabled:
        mark_step_local(plan)
        find_overwrites(plan, updates)
        hasten_updates(plan)
    assign_slots(plan, reuse="reuse_buffers" not in disabled)
    return plan


class _Emitter:
    def __init__(self, legal: Legal) -> None:
        self.legal = legal
        self.users = g.users_of(legal.nodes)
        self.output_number = {node: index for index, node in enumerate(legal.outputs)}
        self.places: dict[Node, Operand] = {}
        self.loops: dict[Repeat, Loop] = {}
        self.home: dict[Buffer, Repeat | None] = {}

    def locate(self, node: Node) -> Operand:
        pending = [node]  # views of views can go deeper than Python's stack
        while node not in self.places:
            whole = self._lies_within(pending[-1])
            if whole is not None and whole not in self.places:
                pending.append(whole)
            else:
                ready = pending.pop()
                self.places[ready] = self._place(ready)
        return self.places[node]

    def _lies_within(self, node: Node) -> Node | None:
        if node in self.legal.part_of:
            return self.legal.part_of[node][0]
        return node.inputs[0] if isinstance(node.op, p.Columns | p.Reshape | p.After) else None

    def _place(self, node: Node) -> Operand:
        if node in self.legal.part_of:
            whole, start = self.legal.part_of[node]
            place = self.locate(whole)
            stride = node.width if whole.rows == 1 else place.stride
            return Operand(place.buffer, place.offset + start, stride, node.width)
        if is_indexed_view(node):
            return replace(self.locate(node.inputs[0]), index=self.locate(node.inputs[1]).buffer)
        source: object
        match node.op:
            case p.Columns(start):
                place = self.locate(node.inputs[0])
                return replace(place, offset=place.offset + start, width=node.width)
            case p.After():
                return self.locate(node.inputs[0])
            case p.Reshape():
                place = self.locate(node.inputs[0])
                stride = place.stride if place.width == node.width else node.width
                return replace(place, stride=stride, width=node.width)
            case p.Input(source):
                role = Role.INPUT
            case p.Seed(source):
                role = Role.SEED
            case p.Constant(source):
                role = Role.CONSTANT
            case p.Table(source):
                role = Role.TABLE
            case _:
                source = self.output_number.get(node)
                role = Role.WORK if source is None else Role.OUTPUT
        buffer = Buffer(role, source, node.rows, node.width, node.dtype)
        self.home[buffer] = self.legal.scope_of.get(node)
        return Operand(buffer, 0, node.width, node.width)

    def items(self, units: Sequence[Unit]) -> list[Item]:
        items: list[Item] = []
        for earlier, unit in zip([None, *units], units, strict=False):
            if earlier and earlier.is_scan and unit.is_scan and earlier not in unit.needs:
                is_taken = items[1:] and isinstance(items[-2], Scan) and items[-2].with_next
                items[-1].with_next = not is_taken  # type: ignore[union-attr]
            if unit.loop is not None:
                items += self._loop(unit.loop, unit.body or [])
            elif unit.body is not None:
                items.append(self._scan(unit.nodes, unit.body))
            elif is_computed(unit.nodes[0]):
                items.append(self._instruction(unit.nodes))
        return items

    def _scan(self, nodes: list[Node], units: Sequence[Unit]) -> Scan:
        link = next(node.inputs[1] for node in nodes if isinstance(node.op, p.Carry))
        extent = stepping(link.rows)
        assert isinstance(link.op, p.Table) and extent and extent.packing
        body = [self._instruction(unit.nodes) for unit in units if is_computed(unit.nodes[0])]
        return Scan(extent.packing, link.op.lag < 0, body)

    def _loop(self, loop: Repeat, units: Sequence[Unit]) -> list[Item]:
        phis = [unit.nodes[0] for unit in units if not unit.body]
        phis = [node for node in phis if isinstance(node.op, p.Phi)]
        moved = [phi for phi in phis if self.locate(phi) != self.locate(phi.inputs[0])]
        body = [*self.items(units), *(self._copy(phi, phi.inputs[0]) for phi in moved)]
        condition = None if loop.forward else self.locate(loop.done.inputs[1])
        self.loops[loop] = Loop(body, self.locate((loop.forward or loop).done), condition)
        return [*(self._copy(phi, phi.inputs[1]) for phi in phis), self.loops[loop]]

    def save_turns(self) -> None:
        """What a loop computes and its reverse reads gets new memory in each turn."""
        for reverse, item in self.loops.items():
            if reverse.forward is not None:
                saved = [b for b in buffers_in(item) if self.home.get(b) is reverse.forward]
                item.saved = self.loops[reverse.forward].saved = list(dict.fromkeys(saved))
                for buffer in item.saved:
                    buffer.role, buffer.source = Role.SAVED, id(buffer)

    def _instruction(self, nodes: list[Node]) -> Instruction:
        node = nodes[-1]
        origins = list({each.origin: None for each in nodes if each.origin})
        if isinstance(node.op, p.Exit):
            return self._copy(node, node.inputs[0])
        if isinstance(node.op, p.Map) and node.is_float:
            outputs = [each for each in nodes if self._is_needed_outside(each, nodes)]
            expression, inputs = express(nodes, outputs)
            places = [self._repeating(x, node) for x in inputs]
            written = list(map(self.locate, outputs))
            return self._limited(
                Instruction(expression, written, places, node.rows, node.width, 1, origins)
            )
        repeating = {p.MatMul: 2, p.Map: 0}.get(type(node.op), len(node.inputs))
        places = [
            self.locate(x) if k < repeating else self._repeating(x, node)
            for k, x in enumerate(node.inputs)
        ]
        rows, width, depth = _extent_of_work(node)
        written = [self.locate(node)]
        for shape in node.op.scratch(node) if isinstance(node.op, Algorithm) else ():
            written.append(Operand(Buffer(Role.WORK, None, *shape), 0, shape[1], shape[1]))
        return self._limited(Instruction(node.op, written, places, rows, width, depth, origins))

    def _limited(self, instruction: Instruction) -> Instruction:
        rows = instruction.rows
        if isinstance(rows, Size) and len(rows.extents) == 1 and rows.extents[0].used:
            instruction.used = self.locate(rows.extents[0].used)
        return instruction

    def _copy(self, target: Node, source: Node) -> Instruction:
        places, origins = [self.locate(source)], [target.origin] if target.origin else []
        rows = room_for(target.rows)
        return Instruction(
            p.Gather(), [self.locate(target)], places, rows, target.width, 1, origins
        )

    def _is_needed_outside(self, node: Node, fused: list[Node]) -> bool:
        return node in self.output_number or any(user not in fused for user in self.users[node])

    def _repeating(self, x: Node, reader: Node) -> Operand:
        return self.locate(x) if x.rows == reader.rows else replace(self.locate(x), stride=0)


def _extent_of_work(node: Node) -> tuple[Dim, int, Dim]:
    """The rows, width and depth of the node's instruction."""
    if isinstance(node.op, Algorithm):
        return node.op.extent(node)
    x = node.inputs[0]
    match node.op:
        case p.ExactFold(group=group):
            return node.rows, x.width, group
        case p.MatMul(transpose_a=True) | p.ColumnSum() | p.ScatterAdd():
            return node.rows, node.width, x.rows
        case p.MatMul() | p.RowSum():
            return node.rows, node.width, x.width
        case p.Pack(transposed):
            depth, width = (x.width, x.rows) if transposed else (x.rows, x.width)
            assert isinstance(width, int)
            return 1, width, depth
        case p.CheckIndex(limit):
            return node.rows, 1, limit
        case p.SegmentMaxGrad():
            return node.inputs[1].rows, node.width, 1
    return node.rows, node.width, 1
