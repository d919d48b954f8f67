"""What the reference itself is held to, on any valid case."""

from collections.abc import Sequence

import numpy as np

from reffluid import Run
from reffluid.core.operator import Operator
from reffluid.core.scope import Scope
from reffluid.core.values import LoDTensor
from reffluid.debug.finite_differences import Differences
from reffluid.debug.tolerances import TOLERANCES
from reffluid.reference import Interpreter
from reffluid.reference.frame import Frame

from .case import Case, Outcome
from .judging import Difference, Mismatch


def require_success(case: Case, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.error:
            detail = f"valid inputs raised {outcome.error}: {outcome.message}"
            raise Mismatch([Difference("error", "", detail)], case)


def require_inferred_types(case: Case) -> None:
    """Whatever inference said of a variable when its op was added is true of its values."""
    interpreter = _TypeChecker(first_run(case))
    interpreter.execute()
    if interpreter.differences:
        raise Mismatch(list(interpreter.differences.values()), case)


class _TypeChecker(Interpreter):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.differences: dict[str, Difference] = {}

    def apply(self, operator: Operator, frame: Frame) -> None:
        super().apply(operator, frame)
        for name in operator.output_arg_names:
            binding = frame.owner(name).bindings.get(name)
            if binding and binding.variable and isinstance(value := binding.value, LoDTensor):
                declared = binding.variable.var_type
                sizes = zip(declared.shape, value.shape, strict=False)
                fits = declared.rank == len(value.shape) and all(m in (-1, n) for m, n in sizes)
                if binding.variable.op is operator and not (fits and declared.dtype == value.dtype):
                    detail = f"{operator.type} inferred {declared}, but gave {value}"
                    self.differences[name] = Difference("dtype" if fits else "shape", name, detail)


def require_derivatives(case: Case, outcome: Outcome, directions: int = 2) -> None:
    """Each gradient of the first run, along random directions, equals its finite difference.

    A direction that crosses a kink shows itself by having two slopes, and proves nothing.
    """
    for operator in case.program.global_block().ops:
        is_fetched = not case.gradients().keys().isdisjoint(operator.output_arg_names)
        if case.is_smooth and operator.type == "backward" and is_fetched:
            _require_derivatives(case, outcome, operator, directions)


def _require_derivatives(case: Case, outcome: Outcome, backward: Operator, directions: int) -> None:
    gradients = case.gradients()
    differences, rng = Differences(first_run(case), backward), np.random.default_rng(0)
    given = {*case.batches[0].feeds, *case.batches[0].stored}
    tolerance, found = TOLERANCES["float64", "finite difference"], []
    noise = 1e-8 * abs(differences.objective)  # what rounding leaves of a difference of large sums
    for name in backward.output("Gradients"):
        if (source := gradients.get(name)) not in given or source is None:
            continue
        gradient = outcome.fetched[name]
        assert isinstance(gradient, LoDTensor)
        for direction in rng.uniform(-1, 1, (directions, *gradient.shape)):
            slope = differences.slope(source, direction)
            claimed = float((gradient.data * direction).sum())
            allowed = tolerance * (1 + abs(slope.central)) + noise + abs(slope.after - slope.before)
            if np.isfinite(allowed) and not abs(claimed - slope.central) <= allowed:
                detail = f"its slope is {claimed}, but finite differences give {slope.central}"
                found.append(Difference("gradient", source, detail))
                break
    if found:
        raise Mismatch(found, case)


def first_run(case: Case) -> Run:
    scope, batch = Scope(), case.batches[0]
    for name, value in batch.stored.items():
        scope.commit(name, value)
    return Run(case.program, batch.feeds, case.fetches, scope)
