"""Each op on generated inputs: the backend against the reference, and the reference's own rules."""

import contextlib
from collections.abc import Iterator
from functools import partial

from reffluid.core.record import REGISTRY

from .. import ops  # noqa: F401  (importing registers the strategies)
from ..building import REFERENCE
from ..case import Case, observe
from ..judging import Difference, Mismatch
from ..oracle import require_derivatives, require_inferred_types, require_success
from ..strategy import INVALID, VALID, Strategy
from ..trial import PROFILES, Check, Skipped, Trial

DTYPES = ("float32", "float64")


def checks() -> Iterator[Check]:
    for op_type in sorted(REGISTRY):
        if op_type not in VALID:
            yield Check(f"op/{op_type}/strategy", _missing)
            continue
        strategy = VALID[op_type]
        for dtype in DTYPES:
            for part in ["forward", "gradient"][: 1 + has_gradient(op_type)]:
                cases = strategy.cases(dtype, gradients=part == "gradient")
                run = partial(_agrees, strategy, dtype, part)
                yield Check(
                    f"op/{op_type}/{dtype}/{part}", run, cases if strategy.is_portable else None
                )
        for bad in INVALID[op_type]:
            name = f"op/{op_type}/rejects/{bad.build.__name__}"
            yield Check(
                name, partial(_rejects, bad), bad.cases("float32") if bad.is_portable else None
            )
        yield Check(f"reference/{op_type}", partial(_reference_is_right, strategy))


def has_gradient(op_type: str) -> bool:
    """An op that steers a run has no rule, and yet gradients pass through it."""
    spec = REGISTRY[op_type]
    return bool(spec.differentiable) or (
        hasattr(spec.record_class, "run") and op_type != "backward"
    )


def _missing(trial: Trial) -> None:
    raise Mismatch([Difference("error", "", "this op has no strategy in conformance/ops/")])


def _agrees(strategy: Strategy, dtype: str, part: str, trial: Trial) -> None:
    op_type, profile = strategy.op_type, trial.profile
    cases = strategy.cases(dtype, gradients=part == "gradient")
    if op_type not in trial.claims.ops:
        is_thorough = not trial.claims.ops and trial.backend is not REFERENCE
        trial.hold_all(cases, profile.native_op if is_thorough else profile.other_op, "kernel")
        return
    seen = trial.coverage.native_gradients if part == "gradient" else trial.coverage.native
    # Its native form may be a narrow one. Other examples get their chance before it fails.
    for examples in (profile.native_op, 4 * max(profile.native_op, PROFILES["quick"].native_op)):
        with contextlib.suppress(Skipped):
            trial.hold_all(cases, examples, "kernel")
        if op_type in seen:
            return
        trial.name += " again"
    detail = f"the backend claims {op_type}, but ran none of these examples natively"
    raise Mismatch([Difference("error", "", detail)])


def _rejects(strategy: Strategy, trial: Trial) -> None:
    assert strategy.error is not None
    wanted = strategy.error.__name__

    def test(case: Case) -> None:
        expected = observe(case, REFERENCE)
        if (raised := expected[0].error) != wanted:
            detail = f"the reference raised {raised or 'nothing'}, not {wanted}"
            raise Mismatch([Difference("error", "", detail)], case)
        trial.hold(case, expected)

    trial.explore(strategy.cases("float32"), test, trial.profile.other_op)


def _reference_is_right(strategy: Strategy, trial: Trial) -> None:
    def test(case: Case) -> None:
        outcomes = observe(case, REFERENCE)
        require_success(case, outcomes)
        require_inferred_types(case)
        require_derivatives(case, outcomes[0])

    cases = strategy.cases("float64", gradients=has_gradient(strategy.op_type), smooth=True)
    trial.explore(cases, test, 2 * trial.profile.other_op)
