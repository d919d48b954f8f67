"""What a run of the suite is asked to do, and what came of each check."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..trial import PROFILES, Coverage, Profile

Status = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Settings:
    """All that decides a check's result. It is plain data, so that a worker can be sent it."""

    backend: str
    profile: str = "quick"
    seed: int = 0
    examples: int | None = None
    """Replaces each of the profile's numbers."""
    shrink: bool = True
    failures: Path | None = None
    """The folder in which failing cases are saved."""
    aspects: tuple[str, ...] = ()
    is_fluid: bool = False
    """Whether `backend` is instead the path of a Python that has the real Fluid."""
    vectors: Path | None = None
    """A folder of cases, to check instead of generated ones."""
    results: Path | None = None
    """Someone's results for those cases, to judge instead of a backend's."""
    modules: tuple[str, ...] = ()
    """Those that add ops and strategies."""

    def effort(self) -> Profile:
        profile, count = PROFILES[self.profile], self.examples
        if count is None:
            return profile
        return replace(profile, native_op=count, other_op=count, programs=count, law=count)

    def command(self, *checks: str) -> str:
        """The command that runs these checks again, or all of them."""
        words = ["--fluid" if self.is_fluid else "--backend", self.backend]
        if self.results:
            words = ["check", _operand(self.vectors), _operand(self.results)]
        elif self.vectors:
            words = ["replay", _operand(self.vectors), *words]
        else:
            words += ["--profile", self.profile, "--seed", str(self.seed)]
            words += ["--examples", str(self.examples)] if self.examples else []
        words += [word for module in self.modules for word in ("--ops", module)]
        words += [word for aspect in self.aspects for word in ("--aspect", aspect)]
        words += ["--only", *checks] if checks else []
        return shlex.join(["reffluid", "conform", *words])


def _operand(path: Path | None) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


@dataclass(frozen=True)
class Result:
    name: str
    status: Status
    message: str = ""
    """Why it failed or was skipped."""
    command: str = ""
    """Shows a failure again."""
    seconds: float = 0.0
    coverage: Coverage = field(default_factory=Coverage)
    expected_to_fail: bool = False
    """If so, a failure has the status "skipped"."""

    def details(self) -> str:
        return self.message + f"\nTo see it again: {self.command}" * bool(self.command)


@dataclass(frozen=True)
class Session:
    """A run that has ended."""

    settings: Settings
    results: Sequence[Result]
    seconds: float
    not_run: int = 0

    def is_success(self) -> bool:
        """A run in which everything was skipped has shown nothing."""
        was_judged = any(r.status == "passed" or r.expected_to_fail for r in self.results)
        return was_judged and all(result.status != "failed" for result in self.results)


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.status for result in results)
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"
