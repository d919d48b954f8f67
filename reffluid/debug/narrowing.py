"""Find the smallest part of a run on which a backend differs from the reference.

A backend is a black box, and fetching what lies between two ops keeps it from fusing them. So
nothing is ever fetched from within a part: the part itself shrinks, for as long as it differs.
"""

import bisect
import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core import dataflow
from ..core.backend import Backend
from ..core.errors import UnsupportedError
from ..core.operator import Operator
from ..core.pruning import needed_for
from ..core.values import LoDTensor
from .comparing import Difference
from .events import Event
from .excerpts import Excerpt, Execution, History, self_contained

_MOST_TRIES = 64
"""Of one op in a loop, when the run as a whole shows nothing."""


@dataclass(frozen=True)
class Failure:
    excerpt: Excerpt
    differences: list[Difference]
    is_alone: bool = False


class Search:
    def __init__(self, history: History, backend: Backend, is_known: bool) -> None:
        """`is_known` says that the whole run differs, so that there is something to find."""
        self._history, self._backend, self._is_known = history, backend, is_known
        self.tried: Counter[tuple[Operator, bool]] = Counter()
        """How often each op, and its gradient, has been run alone."""

    def first_failure(self) -> Failure | None:
        """In the forward pass, then the backward pass, then the rest: one op, or else several."""
        top, steps = self._history.executions, self._history.steps
        end = next((k for k, e in enumerate(top) if e.operator.type == "backward"), len(top))
        turn = next((k for k, (_, event) in enumerate(steps) if event.is_backward), len(steps))
        stretch = self._within if self._is_known else lambda turn, backward: None
        return (
            self._first_op(steps[:turn])
            or stretch(top[:end], False)
            or self._first_op(steps[turn:])
            or stretch(top[:end], True)
        )

    def _first_op(self, steps: Sequence[tuple[Execution, Event]]) -> Failure | None:
        """The first op, or gradient of one, that differs when given the reference's inputs."""
        for execution, event in steps:
            operator = execution.operator
            key = operator, event.is_backward
            is_enough = not self._is_known and self.tried[key] >= _MOST_TRIES
            if is_enough or operator.sub_block is not None or operator.type == "backward":
                continue
            tensors = [n for n in dataflow.writes(operator) if _is_tensor(execution, n)]
            results = tensors if execution.after else _named_results(execution)
            excerpt = self._history.excerpt([execution], results, event.is_backward, alone=True)
            self.tried[key] += excerpt is not None
            if failure := self._failure(excerpt):
                return replace(failure, is_alone=True)
        return None

    def _within(self, turn: Sequence[Execution], backward: bool) -> Failure | None:
        """The fewest consecutive ops that differ together, in the innermost turn that shows it."""

        def attempt(start: int, stop: int) -> Failure | None:
            chosen = self_contained(turn[start:stop], turn)
            return self._failure(self._excerpt(chosen, self._results(chosen), backward))

        if not (failure := attempt(0, len(turn))):
            return None
        stop = bisect.bisect(range(len(turn)), False, 1, key=lambda k: bool(attempt(0, k)))
        start = bisect.bisect(range(stop), False, 1, key=lambda k: not attempt(k, stop)) - 1
        failure = self._pruned(attempt(start, stop) or failure)
        order = -1 if backward else 1
        for execution in failure.excerpt.executions[::order]:
            for inner in list(execution.turns.values())[::order]:
                if deeper := self._within(inner, backward):
                    return deeper
        return failure

    def _pruned(self, failure: Failure) -> Failure:
        """Without the ops that have no bearing on the first difference, if it then remains."""
        excerpt, name = failure.excerpt, failure.differences[0].variable
        if not name:
            return failure
        operators = [execution.operator for execution in excerpt.executions]
        links, results = dataflow.data_links(operators), [name]
        if excerpt.is_backward:
            source = excerpt.experiment.gradients[name]
            onward = dataflow.reachable([source], dataflow.reversed_links(links))
            results = [n for n in self._results(excerpt.executions) if n in onward]
        needed = needed_for(operators, results)
        chosen = [execution for execution in excerpt.executions if execution.operator in needed]
        return self._failure(self._excerpt(chosen, results, excerpt.is_backward)) or failure

    def _results(self, chosen: Sequence[Execution]) -> list[str]:
        """The tensors that the ops leave for the rest of the program."""
        run, own = self._history.run, set(dataflow.walk(each.operator for each in chosen))
        used = set(run.fetches)
        for operator in dataflow.walk(run.program.global_block().ops):
            if operator not in own and operator.sub_block is None:
                used.update(operator.input_arg_names)
            elif operator.type == "recurrent" and operator not in own:
                used.update(operator.output("outputs"), operator.record.states)
        last = {name: execution for execution in chosen for name in execution.after}
        return [
            name
            for name, execution in last.items()
            if _is_tensor(execution, name)
            and (name in used or name not in execution.operator.block.vars)
        ]

    def _excerpt(
        self, chosen: Sequence[Execution], results: Sequence[str], backward: bool
    ) -> Excerpt | None:
        return self._history.excerpt(chosen, results, backward, alone=False) if chosen else None

    def _failure(self, excerpt: Excerpt | None) -> Failure | None:
        with contextlib.suppress(UnsupportedError):
            if excerpt and (differences := excerpt.experiment.differences(self._backend)):
                return Failure(excerpt, differences)
        return None


def _is_tensor(execution: Execution, name: str) -> bool:
    return name in execution.after and isinstance(execution.after[name].value, LoDTensor)


def _named_results(execution: Execution) -> list[str]:
    """For an op that failed on the reference, and so has given nothing."""
    operator = execution.operator
    return operator.output(operator.spec.outputs[0].name) if operator.spec.outputs else []
