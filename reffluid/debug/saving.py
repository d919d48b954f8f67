"""A divergence that `diff` found, saved as a conformance case."""

import re
import shlex
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ..core.backend import Backend
from .comparing import Difference, Experiment
from .location import Location

_CASES_GROUP = "reffluid.cases"


def folder_name(at: Location | None) -> str:
    name = f"{Path(at.site.file).stem}-{at.site.line}-{at.op}" if at else "run"
    return re.sub(r"[^\w-]", "", f"diff-{name}")


def save(
    experiment: Experiment, difference: Difference, backend: Backend, folder: Path, heading: str
) -> bool:
    """Whether the suite fails the case. It owns the format, and offers to write one."""
    [entry] = metadata.entry_points(group=_CASES_GROUP, name="save")
    write, rest = entry.load(), (experiment.times, backend, folder, heading)
    return bool(write(experiment.run, *rest) or write(experiment.magnified(difference), *rest))


def replay_lines(folder: Path, backend_name: str | None, fails: bool) -> Iterator[str]:
    yield f"The case is saved in {folder}. To see it again:"
    option = ["--backend", backend_name] if backend_name else []
    yield "  " + shlex.join(["reffluid", "conform", "replay", str(folder), *option])
    if not fails:
        yield "  The suite passes it, though: the difference is within its wider tolerances."
