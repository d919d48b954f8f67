"""The user's calls of `Executor.run`. On several devices, each reaches the backend in shares."""

from ..core.backend import Run
from ..core.values import LoDTensor
from ..fluid._data_parallel import Share
from ..ops.rank_table import count_items


class Calls:
    """Counts them, given each run that reaches a backend."""

    def __init__(self, count: int = 0) -> None:
        self.count = count
        self._latest: Run | None = None

    def note(self, run: Run) -> bool:
        """Whether the run begins a new call."""
        earlier, self._latest = self._latest, call_of(run)
        self.count += self._latest is not earlier
        return self._latest is not earlier


def call_of(run: Run) -> Run:
    return run.call if isinstance(run, Share) else run


def on_which_device(run: Run) -> str:
    """Words to follow the run's number and line."""
    return f", on device {run.device} of {len(run.all_feeds)}" if isinstance(run, Share) else ""


def sequences_before(run: Run, name: str) -> int:
    """How many sequences of the feed `name` went to earlier devices."""
    earlier = (
        (fed.get(name) for fed in run.all_feeds[: run.device]) if isinstance(run, Share) else ()
    )
    return sum(count_items(value) for value in earlier if isinstance(value, LoDTensor))
