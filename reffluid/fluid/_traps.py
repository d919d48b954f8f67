"""Warnings for two mistakes that are valid Fluid, and that train a model wrongly in silence."""

import contextlib
import warnings
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import dataflow, gradient_flow
from ..core import lod as lods
from ..core.backend import Run
from ..core.block import Block
from ..core.errors import ReffluidError, ReffluidWarning
from ..core.operator import Operator
from ..core.program import Program
from ..core.pruning import needed_for
from ..core.remembering import remembered
from ..core.source import Site
from ..core.values import LoDTensor, RankTable
from ..ops.rank_table import count_items, take_items
from ..reference.frame import Frame
from ..reference.interpreter import Interpreter

_warned: weakref.WeakValueDictionary[int, Site] = weakref.WeakValueDictionary()
"""By identity: a program's clones share its sites, and a model that is built again has its own."""
_registry: dict[Any, Any] = {}


def _warn(site: Site, message: str) -> None:
    if id(site) not in _warned:
        _warned[id(site)] = site
        registry = _registry.setdefault(site.file, {})
        warnings.warn_explicit(message, ReffluidWarning, site.file, site.line, registry=registry)


def warn_of_stopped_accumulators(
    operators: Sequence[Operator],
    targets: Sequence[str],
    sources: Sequence[str],
    path: set[str],
    excluded: Sequence[str],
) -> None:
    """`path` is where the gradient of `targets` goes, and `excluded` is the `no_grad_set`."""
    found = gradient_flow.accumulators(operators)
    if not found:
        return
    program = operators[0].block.program
    stopped = {v.name for v in program.list_vars() if v.stop_gradient} - found.keys()
    within = gradient_flow.floating(program) - stopped - set(excluded)
    routes = gradient_flow.routes(operators, targets, path, within)
    cut_by = defaultdict(list)
    for source in sources:
        for name in routes.get(source, ()):
            cut_by[name].append(source)
    for name, variable in found.items():
        if cut := cut_by[name]:
            wholly = [source for source in cut if gradient_flow.OPEN not in routes[source]]
            cut, is_partial = wholly or cut, not wholly
            more = f" and {len(cut) - 3} more" if cut[3:] else ""
            _warn(
                variable.site,
                f"{name} is made as a constant, as by fill_constant, so it has stop_gradient=True. "
                f"It is then written to, and cuts {'part of ' * is_partial}the gradient of "
                f"{targets[0]} off from {', '.join(cut[:3])}{more}. Set its stop_gradient to "
                "False; or to True, if you mean it.",
            )


@dataclass(eq=False)
class _Suspects:
    """The DynamicRNN memories whose first value may be in the batch's order, not in rank order."""

    table_of: dict[Operator, str]
    """For each op that writes such a value to its memory's array, the name of the rank table."""
    operators: list[Operator]
    """The ops of block 0 that lead up to those."""
    feeds: set[str]
    """The names that the lengths may come from."""
    runs: Counter[bool]
    """How many there have been, by whether their feeds were sorted."""


def warn_of_unordered_memories(run: Run) -> None:
    """Only values tell whether the order matters, and the reference must work those out.

    So that this costs next to nothing, it looks at the first run, and then at the 2nd, 4th, 8th...
    of those whose fed lengths are out of order.
    """
    suspects = remembered(run.program, _suspects, _suspects)
    if not suspects or all(id(start.site) in _warned for start in suspects.table_of):
        return
    lengths = [getattr(run.feeds[name], "lod", ()) for name in suspects.feeds & run.feeds.keys()]
    is_sorted = any(lengths) and all(_descends(level) for lod in lengths for level in lod)
    suspects.runs[is_sorted] += 1
    count = suspects.runs[is_sorted]
    if count == 1 or (not is_sorted and count.bit_count() == 1):
        with contextlib.suppress(ReffluidError):  # the run itself is about to raise it
            _Probe(run, suspects).look()


def _descends(offsets: lods.Offsets) -> bool:
    lengths = lods.lengths_of(offsets)
    return lengths == sorted(lengths, reverse=True)


def _suspects(program: Program) -> _Suspects | None:
    top = program.global_block()
    if not (memories := dict(_memories_of(top))):
        return None
    links, makers = _sources_of_values(program)
    onward, unrepeatable = dataflow.reversed_links(links), _unrepeatable(top.ops)
    varied = _varied(program, onward, makers)
    ranked = {block: _ranked(block, onward) for block in {start.block for start in memories}}
    outermost = {op: around for around in top.ops for op in dataflow.walk([around])}
    table_of = {
        start: table
        for start, table in memories.items()
        if start.input("X")[0] in varied
        and start.input("X")[0] not in ranked[start.block]
        and table not in unrepeatable
        and outermost[start] not in unrepeatable
    }
    if not table_of:
        return None
    needed = {outermost[start] for start in table_of}
    operators = needed_for(
        [op for op in top.ops if op not in unrepeatable], table_of.values(), needed
    )
    feeds = dataflow.reachable(table_of.values(), dataflow.data_links(operators))
    return _Suspects(table_of, operators, feeds, Counter())


def _memories_of(top: Block) -> Iterator[tuple[Operator, str]]:
    """For each memory, the op that gives it its first value, and the name of its rank table."""
    first_write: dict[tuple[Block | None, str], Operator] = {}
    for operator in dataflow.walk(top.ops):
        if operator.type == "write_to_array":
            first_write.setdefault((operator.block, operator.output("Out")[0]), operator)
        elif operator.type == "shrink_rnn_memory":
            read = operator.block._var_recursive(operator.input("X")[0]).op
            array = read.input("X")[0] if read and read.type == "read_from_array" else ""
            if start := first_write.get((operator.block.parent, array)):
                yield start, operator.input("RankTable")[0]


def _unrepeatable(operators: Sequence[Operator]) -> set[Operator | str]:
    """What needs an unknown op, or a Python function, which could tell that it is called twice."""
    found: set[Operator | str] = set()
    for operator in operators:
        is_opaque = any(not op.is_known or op.type == "py_func" for op in dataflow.walk([operator]))
        if is_opaque or not found.isdisjoint(dataflow.reads(operator)):
            found.update([operator], dataflow.writes(operator))
    return found


def _varied(program: Program, onward: dataflow.Links, makers: dataflow.Links) -> set[str]:
    """The names whose rows have an order: not constants, nor noise that no feed is mixed in."""
    fed = [variable.name for variable in program.list_vars() if variable.is_data]
    given = [variable.name for variable in program.list_vars() if variable.persistable]
    given += [name for name, types in makers.items() if "assign_value" in types]
    drawn = [name for name, types in makers.items() if any("random" in each for each in types)]
    fixed = dataflow.reachable(given, onward) - dataflow.reachable(drawn, onward)
    return dataflow.reachable(fed, onward) | fixed


def _sources_of_values(program: Program) -> tuple[dataflow.Links, dataflow.Links]:
    """What each name is computed from, other than by taking its size; and by which op types."""
    top = program.global_block()
    links, makers = dataflow.data_links(top.ops), defaultdict[str, set[str]](set)
    for operator in dataflow.walk(top.ops):
        for name in operator.output_arg_names:
            makers[name].add(operator.type)
    for name, types in makers.items():
        if all(each.startswith("fill_") or each.endswith("_batch_size_like") for each in types):
            links.pop(name, None)
    return links, makers


def _ranked(block: Block, onward: dataflow.Links) -> set[str]:
    """The names that follow from something in rank order, other than through an earlier loop."""
    made_by = {name: op.type for op in block.ops for name in op.output_arg_names}
    within = {n for n, maker in made_by.items() if maker not in ("while", "array_to_lod_tensor")}
    ranking = "reorder_lod_tensor_by_rank", "lod_tensor_to_array"
    return dataflow.reachable([n for n in within if made_by[n] in ranking], onward, within)


class _Probe(Interpreter):
    """Runs up to where the memories get their first values. It prints and stores nothing."""

    def __init__(self, run: Run, suspects: _Suspects) -> None:
        super().__init__(run)
        self._suspects = suspects

    def look(self) -> None:
        for name, value in self.run.feeds.items():
            self.write(self.top, name, value)
        with np.errstate(all="ignore"):
            for operator in self._suspects.operators:
                self.run_op(operator, self.top)

    def run_op(self, operator: Operator, frame: Frame) -> None:
        with self.blaming(operator, frame):
            if operator.type == "print":
                value = self.read(frame, operator.input("In")[0]).value
                self.write(frame, operator.output("Out")[0], value)
                return
            if table := self._suspects.table_of.get(operator):
                first = self.read(frame, operator.input("X")[0]).value
                _warn_if_misplaced(operator.site, first, self.read(frame, table).value)
        super().run_op(operator, frame)


def _warn_if_misplaced(site: Site, first: LoDTensor, table: RankTable) -> None:
    if count_items(first) < len(table.order):
        return
    for rank, sequence in enumerate(table.running(0)):
        given, own = (take_items(first, [item]).data for item in (rank, sequence))
        # Rows that are computed alike can still differ in their last bits.
        if given.shape != own.shape or not np.allclose(given, own, 1e-5, 1e-8, equal_nan=True):
            lengths = lods.abridge(lods.lengths_of(table.lod[-1]))
            return _warn(
                site,
                f"this memory is in the wrong order: with lengths {lengths}, sequence {sequence} "
                f"starts from row {rank} of init. A DynamicRNN ranks its sequences longest first, "
                "so pass need_reorder=True to give row i to sequence i.",
            )
