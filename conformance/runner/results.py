"""What a run of the suite is asked to do, and what came of each check."""

import shlex
from collections import Counter
from collections.abc import Iterable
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

    def backend_option(self) -> list[str]:
        return ["--fluid" if self.is_fluid else "--backend", self.backend]

    def effort(self) -> Profile:
        profile, count = PROFILES[self.profile], self.examples
        if count is None:
            return profile
        return replace(profile, native_op=count, other_op=count, programs=count, law=count)

    def command(self, *checks: str) -> str:
        """The command that runs these checks again, or all of them."""
        words = [*self.backend_option(), "--profile", self.profile, "--seed", str(self.seed)]
        words += ["--examples", str(self.examples)] if self.examples else []
        words += [word for aspect in self.aspects for word in ("--aspect", aspect)]
        words += ["--only", *checks] if checks else []
        return shlex.join(["reffluid", "conform", *words])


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


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.status for result in results)
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"
