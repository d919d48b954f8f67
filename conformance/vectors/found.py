"""Saves what `reffluid diff` has found in a user's program, as a failure that can be replayed."""

from pathlib import Path

from reffluid import Backend, Run
from reffluid.core.values import densified
from reffluid.reference import ReferenceBackend

from ..case import Batch, Case, observe
from ..judging import Difference, Mismatch, compare
from .failures import save_failure


def save_found(run: Run, times: int, backend: Backend, folder: Path, heading: str) -> bool:
    """Save `times` runs in a row. Returns whether the suite, by its tolerances, fails the case."""
    names = (variable.name for variable in run.program.list_vars() if variable.persistable)
    stored = {name: value for name in names if (value := run.scope.read(name)) is not None}
    feeds: dict = {name: densified(value) for name, value in run.feeds.items()}
    case = Case(run.program, run.fetches, (Batch(feeds, stored), *[Batch(feeds)] * (times - 1)))
    expected = observe(case, ReferenceBackend())
    try:
        got = observe(case, backend)
        differences = compare(case, got, expected)
    except Exception as error:
        got, differences = [], [Difference("error", "", f"the backend raised {error!r}")]
    check = f"diff/{folder.name}"
    save_failure(check, Mismatch(differences, case, expected, got=got), folder, heading)
    return bool(differences)
