"""What the backend was seen to run natively, over many checks."""

from collections.abc import Iterable, Iterator, Sequence

from reffluid import Claims

from ..trial import Coverage
from .results import Result, Settings


def kernel_checks(claims: Claims) -> dict[str, tuple[str, str]]:
    return {f"kernel/{name}/{dtype}": (name, dtype) for name, dtype in sorted(claims.kernels)}


def proven(results: Iterable[Result]) -> Coverage:
    """Only a check that passed shows anything."""
    total = Coverage()
    for seen in (result.coverage for result in results if result.status == "passed"):
        total.examples += seen.examples
        total.skipped_examples += seen.skipped_examples
        total.native |= seen.native
        total.native_gradients |= seen.native_gradients
        total.fallbacks |= seen.fallbacks
        total.kernels |= seen.kernels
    return total


def kernel_results(
    claims: Claims, results: Sequence[Result], settings: Settings, is_whole: bool
) -> Iterator[Result]:
    """A kernel passes if it was seen to run. If it was not, only a whole run can blame it."""
    seen = proven(results).kernels
    for name, kernel in kernel_checks(claims).items():
        if kernel in seen:
            yield Result(name, "passed")
        elif is_whole:
            why = "the backend claims this kernel, but it ran in no check that passed"
            yield Result(name, "failed", why, settings.command())
        else:
            yield Result(name, "skipped", "it ran in none of the chosen checks")


def form(result: Result) -> str:
    """How an op's check went: "native", "fallback", "passed" (nothing was reported), or worse."""
    if result.status != "passed":
        return "expected" if result.expected_to_fail else result.status
    op_type, seen = result.name.split("/")[1], result.coverage
    if op_type in (seen.native_gradients if result.name.endswith("/gradient") else seen.native):
        return "native"
    return "fallback" if op_type in seen.fallbacks | seen.native else "passed"


def native_summary(results: Sequence[Result]) -> str:
    """An op counts as native only if all its checks that ran saw it so."""
    sentences = []
    for part, noun in [("forward", "Ops"), ("gradient", "Gradients")]:
        forms: dict[str, set[str]] = {}
        for result in results:
            if result.name.startswith("op/") and result.name.endswith(f"/{part}"):
                forms.setdefault(result.name.split("/")[1], set()).add(form(result))
        native = sum(each == {"native"} for each in forms.values())
        fallen = sum("fallback" in each for each in forms.values())
        if native or fallen:
            others = len(forms) - native - fallen
            rest = f", {others} other" if others else ""
            sentences.append(f"{noun}: {native} native, {fallen} fell back{rest}.")
    return " ".join(sentences)
