"""A check, and the trial in which it runs: the backend, how hard to look, and what was seen."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from hypothesis import strategies as st

from reffluid import Backend, Claims, Report, UnsupportedError

from .building import REFERENCE
from .case import Case, Outcome, observe
from .judging import Difference, Mismatch, compare
from .search import search

Example = TypeVar("Example")
Variants = Literal["kernel", "compiler"]


@dataclass(frozen=True)
class Profile:
    """How many examples each kind of check tries."""

    native_op: int
    """For each op that the backend claims, in each precision, with and without gradients."""
    other_op: int
    programs: int
    """In all, over the checks of generated programs."""
    law: int
    every_variant: bool
    """Whether an op's example runs on all variants of the backend, or on one that it draws."""


PROFILES = {
    "quick": Profile(native_op=16, other_op=4, programs=320, law=12, every_variant=False),
    "deep": Profile(native_op=120, other_op=40, programs=5000, law=150, every_variant=True),
}


@dataclass(frozen=True)
class Check:
    name: str
    """A path, such as `op/gather/float32/gradient`."""
    run: Callable[["Trial"], None]
    """Raises Mismatch to fail, and Skipped to skip."""
    cases: st.SearchStrategy[Case] | None = None
    """The cases on which it compares a backend with the reference, if that is all that it does."""


class Skipped(Exception):
    """The check does not apply to this backend. The message says why."""


@dataclass
class Coverage:
    """What the backend reported over one check. Ops are named by their types."""

    examples: int = 0
    skipped_examples: int = 0
    native: set[str] = field(default_factory=set)
    native_gradients: set[str] = field(default_factory=set)
    fallbacks: set[str] = field(default_factory=set)
    kernels: set[tuple[str, str]] = field(default_factory=set)

    def add(self, report: Report) -> None:
        self.native |= {op.type for op in report.native if op not in report.fallbacks}
        self.native_gradients |= {op.type for op in report.native_gradients - set(report.fallbacks)}
        self.fallbacks |= {op.type for op in report.fallbacks}
        self.kernels |= report.kernels


@functools.cache
def claims_of(backend: Backend) -> Claims:
    return backend.claims()


class Watch:
    """Told how a trial goes, so that whoever runs it can tell where it crashed or hung."""

    def progress(self) -> None:
        """The trial has begun another example."""

    @contextlib.contextmanager
    def running(self, case: Case, expected: Sequence[Outcome], variant: str) -> Iterator[None]:
        """Surrounds each time that the backend is given a case."""
        yield


@dataclass
class Trial:
    """One check's run. The same seed and name give the same examples, whatever else is run."""

    name: str
    backend: Backend
    profile: Profile = PROFILES["quick"]
    seed: int = 0
    shrink: bool = True
    aspects: tuple[str, ...] = ()
    """If any are given, an example that differs in some other aspect is skipped."""
    coverage: Coverage = field(default_factory=Coverage)
    watch: Watch = field(default_factory=Watch)

    @property
    def claims(self) -> Claims:
        return claims_of(self.backend)

    def explore(
        self, strategy: st.SearchStrategy[Example], test: Callable[[Example], None], examples: int
    ) -> None:
        """Call `test` on generated examples. If it raises, raise what its smallest example does."""
        with self._counting(test) as attempt:
            search(strategy, attempt, examples, f"{self.seed} {self.name}", self.shrink)

    def each(self, examples: Iterable[Example], test: Callable[[Example], None]) -> None:
        with self._counting(test) as attempt:
            for example in examples:
                attempt(example)

    @contextlib.contextmanager
    def _counting(self, test: Callable[[Example], None]) -> Iterator[Callable[[Example], None]]:
        """An example may raise Skipped. The check is skipped only if all of them do."""
        reasons, before = [], self.coverage.examples

        def attempt(example: Example) -> None:
            self.watch.progress()
            try:
                with self.focused():
                    test(example)
            except Skipped as skipped:
                reasons.append(str(skipped))
                self.coverage.skipped_examples += 1
            else:
                self.coverage.examples += 1

        yield attempt
        if reasons and self.coverage.examples == before:
            raise Skipped(reasons[0])

    @contextlib.contextmanager
    def focused(self) -> Iterator[None]:
        """Turns a failure into a skip, unless it is all in the chosen aspects."""
        try:
            yield
        except Mismatch as mismatch:
            others = {each.aspect for each in mismatch.differences}.difference(self.aspects)
            if self.aspects and others:
                raise Skipped(f"it differs in another aspect: {min(others)}") from None
            raise

    def hold_all(self, cases: st.SearchStrategy[Case], examples: int, variants: Variants) -> None:
        """Hold the backend to the reference on generated cases, and some variants of it too."""
        others = self.variants(variants)

        def test(example: tuple[str, Case]) -> None:
            drawn, case = example
            expected = observe(case, REFERENCE)
            for name in dict.fromkeys(["", *(others if self.profile.every_variant else [drawn])]):
                self.hold(case, expected, name)

        self.explore(st.tuples(st.sampled_from([*others] or [""]), cases), test, examples)

    def variants(self, kind: Variants | None = None) -> Mapping[str, Backend]:
        kernel, compiler = self.claims.kernel_variants, self.claims.compiler_variants
        return {"kernel": kernel, "compiler": compiler, None: {**kernel, **compiler}}[kind]

    def hold(self, case: Case, expected: Sequence[Outcome], variant: str = "") -> None:
        require_agreement(case, self.observe(case, variant, expected), expected, variant)

    def observe(
        self, case: Case, variant: str = "", expected: Sequence[Outcome] = ()
    ) -> Sequence[Outcome]:
        """Run the case on the backend. Any exception but a ReffluidError is a failure."""
        report, backend = Report(), self.variants()[variant] if variant else self.backend
        try:
            with self.watch.running(case, expected, variant):
                return observe(case, backend, report)
        except Skipped:
            raise
        except (Exception, SystemExit) as error:
            crash = Difference("error", "", f"the backend raised {error!r}")
            raise Mismatch([crash], case, expected, variant) from error
        finally:
            self.coverage.add(report)


def require_agreement(
    case: Case, got: Sequence[Outcome], expected: Sequence[Outcome], variant: str = ""
) -> None:
    for ours, theirs in zip(got, expected, strict=True):
        if ours.error == UnsupportedError.__name__ != theirs.error:
            raise Skipped(ours.message.partition("\n")[0] or "it is not supported")
    if differences := compare(case, got, expected):
        raise Mismatch(differences, case, expected, variant, got)
