"""Which names an op reads and writes, and which of them a gradient can pass through."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from .operator import Operator
from .record import REGISTRY

if TYPE_CHECKING:
    from .block import Block

Links = dict[str, set[str]]


class Junction(str):
    """No variable, but a stop on the way from many names to many, which saves linking each pair."""


_KERNEL_CACHES = {("cudnn_lstm", "Cache")}  # input slots that never hold a value


def names_read(operators: Iterable[Operator]) -> set[str]:
    return {name for operator in operators for name in reads(operator)}


def names_written(operators: Iterable[Operator]) -> set[str]:
    return {name for operator in operators for name in writes(operator)}


def walk(operators: Iterable[Operator]) -> Iterator[Operator]:
    """The ops, each followed by all those nested in it."""
    for operator in operators:
        yield operator
        if operator.sub_block is not None:
            yield from walk(operator.sub_block.ops)


def reads(operator: Operator) -> list[str]:
    """The variables, of the op's block or one around it, that the op or its body may read."""
    names = [
        name
        for slot, held in operator.inputs.items()
        if (operator.type, slot) not in _KERNEL_CACHES
        for name in held
    ]
    if operator.type in REGISTRY and operator.spec.updates:
        names += operator.output(operator.spec.updates)
    if operator.sub_block is not None:
        names += outer_reads(operator.sub_block)
    return list(dict.fromkeys(names))


def writes(operator: Operator) -> list[str]:
    """The variables, of the op's block or one around it, that the op or its body may write."""
    names = operator.output_arg_names
    if operator.sub_block is not None:
        names += outer_writes(operator.sub_block)
    return list(dict.fromkeys(names))


def outer_reads(block: "Block") -> list[str]:
    return list({name: None for op in block.ops for name in reads(op) if name not in block.vars})


def outer_writes(block: "Block") -> list[str]:
    return list({name: None for op in block.ops for name in writes(op) if name not in block.vars})


def data_links(operators: Iterable[Operator]) -> Links:
    """For each name, the names that its values are computed from."""
    links: Links = defaultdict(set)
    for operator in walk(operators):
        if operator.sub_block is None:
            sources = reads(operator)
            for name in writes(operator):
                links[name].update(sources)
        elif operator.type in REGISTRY and hasattr(operator.record, "links"):
            operator.record.links(operator, links)
    return links


def gradient_links(
    operators: Iterable[Operator], without: Callable[[Operator], bool] = lambda operator: False
) -> Links:
    """For each name, the names that its gradient flows to, leaving out the ops `without` picks.

    A control op, which has no `grad`, may say what it connects through `links(operator, links)`.
    """
    links: Links = defaultdict(set)
    for operator in itertools.filterfalse(without, walk(operators)):
        if hasattr(operator.record, "links"):
            operator.record.links(operator, links)
        sources = [n for slot in operator.spec.differentiable for n in operator.names_in(slot)]
        for slot in operator.spec.outputs:
            for name in operator.output(slot.name):
                links[name].update(sources)
    return links


def link_all(links: Links, names: Sequence[str], sources: Iterable[str]) -> None:
    """Link each of the names to each of the sources."""
    junction = Junction(f"behind {''.join(names[:1])}")
    links[junction].update(sources)
    for name in names:
        links[name].add(junction)


def linked_to(names: Iterable[str], links: Links) -> set[str]:
    """The variables that are one link away from any of the names."""
    found = {other for name in names for other in links.get(name, ())}
    junctions = {name for name in found if isinstance(name, Junction)}
    return found - junctions | linked_to(junctions, links) if junctions else found


def reversed_links(links: Links) -> Links:
    flipped: Links = defaultdict(set)
    for name, others in links.items():
        for other in others:
            flipped[other].add(name)
    return flipped


def reachable(start: Iterable[str], links: Links, within: set[str] | None = None) -> set[str]:
    """The names that `links` lead to from `start`, without ever leaving `within`."""
    found: set[str] = set()
    pending = list(start)
    while pending:
        name = pending.pop()
        if name not in found and (within is None or name in within or isinstance(name, Junction)):
            found.add(name)
            pending += links.get(name, ())
    return {name for name in found if not isinstance(name, Junction)}


def rename(block: "Block", old: str, new: str) -> None:
    """Rename a variable in a block and in all those nested in it."""
    if old in block.vars:
        variable = block.vars.pop(old)
        variable.name = new
        block.add(variable)
    for operator in block.ops:
        operator._rename_input(old, new)
        operator._rename_output(old, new)
        if operator.type == "backward":
            for attribute in "sources", "path":
                names = operator.attr(attribute)
                operator._set_attr(attribute, [new if name == old else name for name in names])
        if operator.sub_block is not None:
            rename(operator.sub_block, old, new)
