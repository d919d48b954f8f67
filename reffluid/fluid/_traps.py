"""Warnings for two mistakes that are valid Fluid, and that train a model wrongly in silence."""

import contextlib
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import dataflow, gradient_flow
from ..core import lod as lods
from ..core.backend import Run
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

_warned: dict[int, Site] = {}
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
    for name, variable in found.items():
        if cut := [source for source in sources if name in routes.get(source, ())]:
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
class _Memory:
    """A DynamicRNN's memory whose first value may be in the batch's order, not in rank order."""

    start: Operator
    """Writes the first value to the memory's array."""
    table: str
    operators: list[Operator]
    """The ops of block 0 that lead up to `start`."""
    feeds: set[str]
    """The names that the lengths may come from."""
    runs: Counter[bool]
    """How many there have been, by whether their feeds were sorted."""


def warn_of_unordered_memories(run: Run) -> None:
    """Only values tell whether the order matters, and the reference must work those out.

    So that this costs next to nothing, it looks at the first run, and then at the 2nd, 4th, 8th...
    of those whose fed lengths are out of order.
    """
    for memory in remembered(run.program, _suspects, _suspects):
        if id(memory.start.site) in _warned:
            continue
        lengths = [getattr(run.feeds[name], "lod", ()) for name in memory.feeds & run.feeds.keys()]
        is_sorted = any(lengths) and all(_descends(level) for lod in lengths for level in lod)
        memory.runs[is_sorted] += 1
        count = memory.runs[is_sorted]
        if count == 1 or (not is_sorted and count.bit_count() == 1):
            with contextlib.suppress(ReffluidError):  # the run itself is about to raise it
                _Probe(run, memory).look()


def _descends(offsets: lods.Offsets) -> bool:
    lengths = lods.lengths_of(offsets)
    return lengths == sorted(lengths, reverse=True)


def _suspects(program: Program) -> list[_Memory]:
    top, suspects = program.global_block(), []
    for position, outermost in enumerate(top.ops):
        for start, table in _memories_of(dataflow.walk([outermost])):
            if _may_be_in_batch_order(start, program):
                last = start if start.block is top else outermost
                operators = needed_for(top.ops[: position + 1], [table], [last])
                # A Python function could tell that it is called twice.
                if all(op.is_known and op.type != "py_func" for op in dataflow.walk(operators)):
                    feeds = dataflow.reachable([table], dataflow.data_links(operators))
                    suspects.append(_Memory(start, table, operators, feeds, Counter()))
    return suspects


def _memories_of(operators: Iterator[Operator]) -> Iterator[tuple[Operator, str]]:
    """For each memory, the op that gives it its first value, and the name of its rank table."""
    for shrink in operators:
        if shrink.type == "shrink_rnn_memory" and shrink.block.parent is not None:
            read = shrink.block._var_recursive(shrink.input("X")[0]).op
            if read is not None and read.type == "read_from_array":
                writers = (op for op in shrink.block.parent.ops if op.type == "write_to_array")
                start = next((op for op in writers if op.output("Out") == read.input("X")), None)
                if start is not None:
                    yield start, shrink.input("RankTable")[0]


def _may_be_in_batch_order(start: Operator, program: Program) -> bool:
    """Not if it has been ranked, nor if it is only constants, or noise that no feed is mixed in."""
    links, makers = remembered(program, _sources_of_values, _sources_of_values)
    if _is_ranked(start, links):
        return False
    behind = dataflow.reachable(start.input("X"), links)
    variables = [variable for variable in program.list_vars() if variable.name in behind]
    if any(variable.is_data for variable in variables):
        return True
    types = {op_type for name in behind for op_type in makers[name]}
    if any("random" in op_type for op_type in types):
        return False
    return "assign_value" in types or any(variable.persistable for variable in variables)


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


def _is_ranked(start: Operator, links: dataflow.Links) -> bool:
    """Whether it follows from something in rank order, other than through an earlier loop."""
    made_by = {name: op.type for op in start.block.ops for name in op.output_arg_names}
    within = {name for name, maker in made_by.items() if maker != "while"}
    within -= {name for name, maker in made_by.items() if maker == "array_to_lod_tensor"}
    behind = dataflow.reachable(start.input("X"), links, within)
    return any(made_by[n] in ("reorder_lod_tensor_by_rank", "lod_tensor_to_array") for n in behind)


class _Probe(Interpreter):
    """Runs up to where a memory gets its first value. It prints and stores nothing."""

    def __init__(self, run: Run, memory: _Memory) -> None:
        super().__init__(run)
        self._memory = memory

    def look(self) -> None:
        for name, value in self.run.feeds.items():
            self.write(self.top, name, value)
        with np.errstate(all="ignore"):
            for operator in self._memory.operators:
                self.run_op(operator, self.top)

    def run_op(self, operator: Operator, frame: Frame) -> None:
        with self.blaming(operator, frame):
            if operator.type == "print":
                value = self.read(frame, operator.input("In")[0]).value
                self.write(frame, operator.output("Out")[0], value)
                return
            if operator is self._memory.start:
                first = self.read(frame, operator.input("X")[0]).value
                _warn_if_misplaced(operator.site, first, self.read(frame, self._memory.table).value)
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
