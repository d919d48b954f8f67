"""What `Executor.run(use_prune=True)` runs."""

import copy
from typing import Any

from ..core import dataflow
from ..core.dataflow import names_read
from ..core.operator import Operator, OpRole
from ..core.program import Program
from ..core.pruning import needed_for
from ..core.remembering import remembered
from ._derived import with_only
from .reader import readers_in


def needed_part(
    program: Program, fed: frozenset[str], fetches: tuple[str, ...], fetch_list: Any
) -> Program:
    """The ops and readers that the fetches and the updates need, given what is fed.

    The updates are the ops in `fetch_list`, as `minimize` returns them; if it has none, all.
    A `py_func` without results is there for its effect, and stays if what it needs is fed.
    """
    chosen = frozenset(_operators_in(fetch_list))

    def prune(_: Program) -> Program:
        top = program.global_block()
        updates = {operator for operator in top.ops if operator.role & OpRole.Optimize}
        if chosen:  # those may belong to the program that this one was cloned from
            outputs = {(op.type, *op.output_arg_names) for op in chosen}
            updates = {op for op in top.ops if (op.type, *op.output_arg_names) in outputs}
        given = [name for name in fed if name in top.vars and not top.var(name).persistable]
        watchers = {op for op in top.ops if _watches(op) and _is_fed(program, op, given)}
        needed = needed_for(top.ops, fetches, updates | watchers, given)
        part, used = with_only(program, needed), names_read(needed).union(fetches) - fed
        for reader in map(copy.copy, readers_in(part)):
            reader.reads = tuple(names for names in reader.reads if not used.isdisjoint(names))
            part.global_block().add(reader)
        return part

    return remembered(program, ("needed", fed, fetches, chosen), prune)


def _watches(operator: Operator) -> bool:
    return any(op.type == "py_func" and not op.output("Out") for op in dataflow.walk([operator]))


def _is_fed(program: Program, operator: Operator, given: list[str]) -> bool:
    top = program.global_block()
    read = names_read(needed_for(top.ops, (), [operator], given)).difference(given)
    return not any(top.var(name).is_data for name in read)


def _operators_in(fetch_list: Any) -> list[Operator]:
    if isinstance(fetch_list, list | tuple):
        return [operator for item in fetch_list for operator in _operators_in(item)]
    return [fetch_list] if isinstance(fetch_list, Operator) else []
