"""Each law, on the backend alone. The reference only picks out well-conditioned examples."""

from collections.abc import Iterator, Sequence
from functools import partial

from hypothesis import strategies as st

from reffluid import UnsupportedError
from reffluid.core.values import LoDTensor

from ..case import Case, Outcome
from ..judging import Difference, Mismatch, compare
from ..laws.law import LAWS, Instance
from ..oracle import require_success
from ..trial import Check, Skipped, Trial


def checks() -> Iterator[Check]:
    for name, instances in LAWS.items():
        yield Check(f"law/{name}", partial(_holds, instances))


def _holds(instances: st.SearchStrategy[Instance], trial: Trial) -> None:
    def test(instance: Instance) -> None:
        outcomes = trial.observe(instance.premise)
        for outcome in outcomes:
            if outcome.error == UnsupportedError.__name__:
                raise Skipped(outcome.message.partition("\n")[0])
        require_success(instance.premise, outcomes)
        case, expected = instance.consequence(outcomes)
        if instance.is_exact:
            _require_same_bits(case, trial.observe(case, expected=expected), expected)
        else:
            trial.hold(case, expected)

    trial.explore(instances, test, trial.profile.law)


def _require_same_bits(case: Case, got: Sequence[Outcome], expected: Sequence[Outcome]) -> None:
    differences = compare(case, got, expected) or [
        Difference("value", name, f"its last bits differ, in run {number}")
        for number, (ours, theirs) in enumerate(zip(got, expected, strict=True), 1)
        for name, bits in _bits(theirs).items()
        if _bits(ours)[name] != bits
    ]
    if differences:
        raise Mismatch(differences, case, expected)


def _bits(outcome: Outcome) -> dict[str, bytes]:
    values = {**outcome.stored, **outcome.fetched}
    return {name: x.data.tobytes() for name, x in values.items() if isinstance(x, LoDTensor)}
