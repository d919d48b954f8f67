"""Put nodes in order: cycles become loops, and neighbouring maps become one pass over memory."""

import heapq
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from . import graph as g
from . import primitives as p
from .graph import Node
from .loops import Repeat

MOST_FUSED = 48
"""Keeps an expression's working set within a first-level cache."""

MOST_IN_BETWEEN = 64
"""Two maps stay apart if so many units that need the first come before the second."""


class Unit:
    """Nodes that are scheduled as one: a single node, fused maps, or a scan or loop's `body`."""

    def __init__(
        self, nodes: list[Node], body: "list[Unit] | None" = None, loop: Repeat | None = None
    ) -> None:
        self.nodes, self.body, self.loop = nodes, body, loop
        self.needs: set[Unit] = set()

    @property
    def is_scan(self) -> bool:
        return self.body is not None and self.loop is None


def schedule(
    nodes: Sequence[Node], scope_of: Mapping[Node, Repeat], phase: Callable[[Node], int], fuse: bool
) -> list[Unit]:
    """The units in running order. Lower phases go first wherever the dependencies allow."""
    position = {node: index for index, node in enumerate(nodes)}
    cycle_of = g.cycles(nodes)

    def urgency(unit: Unit) -> tuple[int, int]:
        return max(map(phase, unit.nodes)), max(map(position.__getitem__, unit.nodes))

    def arranged(units: list[Unit], is_step: bool) -> list[Unit]:
        unit_of = {node: unit for unit in units for node in unit.nodes}
        for unit in units:
            looks_back = unit.body is None and (is_step or isinstance(unit.nodes[0].op, p.Phi))
            inputs = g.same_step_inputs if looks_back else lambda n: (*n.inputs, *n.counts)
            unit.needs = {unit_of[x] for node in unit.nodes for x in inputs(node) if x in unit_of}
            unit.needs.discard(unit)
        if fuse:
            units = _fused(_sorted(units, urgency), unit_of, phase)
        for unit in units:
            unit.nodes.sort(key=position.__getitem__)
        return _paired(_sorted(units, urgency))

    def units_in(loop: Repeat | None, inside: Sequence[Node]) -> list[Unit]:
        members: dict[Node | Repeat, list[Node]] = {}
        for node in inside:
            inner = scope_of.get(node)
            while inner is not loop and inner and inner.parent is not loop:
                inner = inner.parent
            key = inner if inner and inner is not loop else cycle_of.get(node, node)
            members.setdefault(key, []).append(node)
        units = []
        for key, group in members.items():
            if isinstance(key, Repeat):
                units.append(Unit(group, units_in(key, group), key))
            elif key in cycle_of:
                units.append(Unit(group, arranged([Unit([node]) for node in group], True)))
            else:
                units.append(Unit(group))
        return arranged(units, False)

    return units_in(None, nodes)


def _sorted(units: Sequence[Unit], urgency: Callable[[Unit], Any]) -> list[Unit]:
    waiting = {unit: len(unit.needs) for unit in units}
    users: dict[Unit, list[Unit]] = {unit: [] for unit in units}
    for unit in units:
        for needed in unit.needs:
            users[needed].append(unit)
    ready = [(urgency(unit), unit) for unit in units if not unit.needs]
    heapq.heapify(ready)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for user in users[order[-1]]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, (urgency(user), user))
    assert len(order) == len(units)
    return order


def _paired(order: list[Unit]) -> list[Unit]:
    """Put two scans next to each other where the second does not need the first.

    They can then run at the same time, as the two directions over a single sentence should.
    """
    scans, start = [unit for unit in order if unit.is_scan], 0
    while len(scans) > 1:
        first, second = scans[:2]
        start = order.index(first, start)
        stop = order.index(second, start)
        later, between = {first}, order[start + 1 : stop + 1]
        for unit in between:
            later.update([unit] * (not later.isdisjoint(unit.needs)))
        if second not in later:
            early = [unit for unit in between if unit not in later]
            order[start : stop + 1] = [
                *early[:-1],
                first,
                second,
                *(u for u in between if u in later),
            ]
        del scans[: 1 if second in later else 2]
    return order


def _fused(
    order: list[Unit], unit_of: dict[Node, Unit], phase: Callable[[Node], int]
) -> list[Unit]:
    """Merge each map into a map that reads it, unless something else must run between the two.

    Going from the last to the first keeps a cheap value with its reader, rather than stored.
    """
    rank: dict[Unit, tuple[int, ...]] = {unit: (index,) for index, unit in enumerate(order)}
    users: dict[Unit, set[Unit]] = {unit: set() for unit in order}
    for unit in order:
        for needed in unit.needs:
            users[needed].add(unit)

    for node in [unit.nodes[0] for unit in reversed(order) if _is_map(unit)]:
        for x in node.inputs:
            reader, maker = unit_of[node], unit_of.get(x)
            if maker is None or maker is reader or not _is_map(maker) or not _alike(node, x, phase):
                continue
            if len(maker.nodes) + len(reader.nodes) > MOST_FUSED:
                continue
            if (waiting := _in_between(maker, reader, users, rank)) is None:
                continue
            del rank[maker]
            # They now need the reader, so they go straight after it, ahead of earlier arrivals.
            for place, unit in enumerate(sorted(waiting, key=rank.__getitem__)):
                rank[unit] = (*rank[reader], len(rank), place)
            _merge(maker, reader, users)
            unit_of.update(dict.fromkeys(maker.nodes, reader))
    return list(rank)


def _in_between(
    maker: Unit, reader: Unit, users: dict[Unit, set[Unit]], rank: dict[Unit, tuple[int, ...]]
) -> set[Unit] | None:
    """What needs the maker and ranks before the reader, unless the reader may need any of it."""
    found: set[Unit] = set()
    pending = [maker]
    while pending:
        unit = pending.pop()
        if len(found) + len(users[unit]) > MOST_IN_BETWEEN or (found and reader in users[unit]):
            return None
        earlier = [user for user in users[unit] - found if rank[user] < rank[reader]]
        found.update(earlier)
        pending += earlier
    return found


def _merge(maker: Unit, reader: Unit, users: dict[Unit, set[Unit]]) -> None:
    reader.nodes += maker.nodes
    for needed in maker.needs:
        users[needed].remove(maker)
        users[needed].add(reader)
        reader.needs.add(needed)
    for user in users.pop(maker):
        user.needs.remove(maker)
        if user is not reader:
            user.needs.add(reader)
            users[reader].add(user)


def _is_map(unit: Unit) -> bool:
    return unit.body is None and isinstance(unit.nodes[0].op, p.Map) and unit.nodes[0].is_float


def _alike(a: Node, b: Node, phase: Callable[[Node], int]) -> bool:
    return (a.rows, a.width) == (b.rows, b.width) and _stage(phase(a)) == _stage(phase(b))


def _stage(phase: int) -> bool:
    return phase == GRADIENT_PHASE


FORWARD_PHASE, COMMIT_PHASE, GRADIENT_PHASE = range(3)


def phases(forward: Container[Node], committed: Container[Node]) -> Callable[[Node], int]:
    """New values of persistables come last in the forward stage, and the tape's stage after it."""
    return lambda node: (
        COMMIT_PHASE if node in committed else FORWARD_PHASE if node in forward else GRADIENT_PHASE
    )
