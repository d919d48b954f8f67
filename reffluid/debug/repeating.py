"""What it takes to run a user's program many times over, with the same results and no noise."""

import contextlib
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..core.backend import Run
from ..core.dataflow import writes
from ..core.operator import Operator
from ..core.program import Program
from ..core.remembering import remembered
from ..core.scope import Scope
from ..core.values import Array, LoDTensor


def with_fixed_seeds(program: Program) -> Program:
    """A copy in which each op that would draw fresh numbers has a seed of its own."""
    twin = program.clone()
    for number, operator in enumerate(unseeded(twin), 1):
        operator._set_attr("seed", 1_000_003 * number % 2**31)  # small seeds start alike
        if "fix_seed" in operator.spec.attributes:
            operator._set_attr("fix_seed", True)
    return twin


def unseeded(program: Program) -> list[Operator]:
    operators = (op for block in program.blocks for op in block.ops if op.is_known)
    return [op for op in operators if "seed" in op.spec.attributes and _draws_afresh(op)]


def _draws_afresh(operator: Operator) -> bool:
    record = operator.record
    if getattr(record, "is_test", False) or operator.input("Seed"):
        return False
    return not record.fix_seed if hasattr(record, "fix_seed") else record.seed <= 0


def in_own_scope(run: Run) -> Run:
    """The run with a copy of what it has in its scope, so that running it changes nothing."""
    scope = Scope()
    for name, value in _stored(run):
        scope.commit(name, value)
    return replace(run, scope=scope)


def with_values(run: Run, change: Callable[[str, Array], Array]) -> Run:
    """The run in a scope of its own, with each float feed and stored value changed."""

    def changed(name: str, value: Any) -> Any:
        is_float = isinstance(value, LoDTensor) and value.dtype.kind == "f"
        return value.with_data(change(name, value.data)) if is_float else value

    scope = Scope()
    for name, value in _stored(run):
        scope.commit(name, changed(name, value))
    return replace(run, feeds={n: changed(n, x) for n, x in run.feeds.items()}, scope=scope)


def _stored(run: Run) -> Iterator[tuple[str, LoDTensor]]:
    for variable in run.program.list_vars():
        if variable.persistable and (value := run.scope.read(variable.name)) is not None:
            yield variable.name, value


def stored_names(program: Program) -> list[str]:
    """The persistable variables that a run may write."""

    def work_out(_: Program) -> list[str]:
        written = {name for block in program.blocks for op in block.ops for name in writes(op)}
        return [v.name for v in program.list_vars() if v.persistable and v.name in written]

    return remembered(program, stored_names, work_out)


def silenced() -> contextlib.AbstractContextManager[object]:
    """Keeps a program's Print ops out of a tool's report."""
    return contextlib.redirect_stdout(io.StringIO())
