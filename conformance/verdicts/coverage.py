"""What the backend was seen to run natively, over many checks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from reffluid import Claims

from ..trial import Coverage
from .results import Result, Settings

Kernel = tuple[str, str]
"""Its name and dtype."""


def kernel_checks(claims: Claims) -> dict[str, Kernel]:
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
    kernels: Mapping[str, Kernel], results: Sequence[Result], settings: Settings, is_whole: bool
) -> Iterator[Result]:
    """A kernel passes if it was seen to run. If it was not, only a whole run can blame it."""
    seen = proven(results).kernels
    for name, kernel in kernels.items():
        if kernel in seen:
            yield Result(name, "passed")
        elif is_whole:
            why = "the backend claims this kernel, but it ran in no check that passed"
            yield Result(name, "failed", why, settings.command())
        else:
            yield Result(name, "skipped", "it ran in none of the chosen checks")


def op_of(name: str) -> str:
    """The op type, if this is the check of an op's forward or gradient in one precision."""
    found = re.fullmatch(r"op/([^/]+)/float\d+/(forward|gradient)", name)
    return found[1] if found else ""


def form(result: Result) -> str:
    """A status, refined: a pass may be "native" or "fallback", and a skip "expected" to fail."""
    if result.status != "passed":
        return "expected" if result.expected_to_fail else result.status
    op_type, seen = op_of(result.name), result.coverage
    if op_type in (seen.native_gradients if result.name.endswith("/gradient") else seen.native):
        return "native"
    return "fallback" if op_type in seen.fallbacks | seen.native else "passed"


def native_summary(results: Sequence[Result]) -> str:
    """An op counts as native only if all its checks that ran saw it so."""
    sentences = []
    for part, noun in [("forward", "Ops"), ("gradient", "Gradients")]:
        forms: dict[str, set[str]] = {}
        for result in results:
            if op_of(result.name) and result.name.endswith(f"/{part}"):
                forms.setdefault(op_of(result.name), set()).add(form(result))
        native = sum(each == {"native"} for each in forms.values())
        fallen = sum("fallback" in each for each in forms.values())
        if native or fallen:
            others = len(forms) - native - fallen
            rest = f", {others} other" if others else ""
            sentences.append(f"{noun}: {native} native, {fallen} fell back{rest}.")
    return " ".join(sentences)
