"""`reffluid.debug.trace`: the history of a run, as text, as a page, or a step at a time."""

import html
import os
from collections.abc import Iterator
from typing import Any

from ..core.errors import FileError
from .choosing import Subject, choose
from .events import Event
from .history import History, Variables
from .page import MEGABYTES, page
from .selection import CONDITIONS, selection
from .transcript import transcript


def trace(
    subject: Subject = None, feed: Any = None, fetch_list: Any = None, **which: Any
) -> "Trace":
    """Every op of one run, forward and backward. The run's scope is left as it was.

    `subject` is a script's path, with `args` and `run`; or a program, with `feed`, `fetch_list`
    and `scope`. A run that fails gives a trace too, with its `error`. The conditions of
    `Trace.select` may be given here.
    """
    conditions = {name: which.pop(name) for name in CONDITIONS if name in which}
    return Trace(choose(subject, feed, fetch_list, **which)).select(**conditions)


class Trace(History):
    """The events of a run, in order. `print` gives the text, and a notebook shows the page."""

    def stepper(self) -> "Stepper":
        return Stepper(self)

    def lines(self, full: bool = False) -> Iterator[str]:
        """The text. Without `full`, a large value shows only a corner, in three digits."""
        return transcript(self, full)

    def html(self, megabytes: float = MEGABYTES) -> str:
        """The page, summarised as far as it takes to fit."""
        return page(self, megabytes).text

    def save(self, path: str | os.PathLike[str], megabytes: float = MEGABYTES) -> list[str]:
        """Write the page, and return a sentence for each thing that it leaves out."""
        made = page(self, megabytes)
        try:
            with open(path, "w", encoding="ascii", newline="") as file:
                file.write(made.text)
        except OSError as error:
            raise FileError(
                f"cannot write {os.fspath(path)}: {error.strerror}.", fix="check the path."
            ) from None
        return made.left_out

    def __str__(self) -> str:
        failure = [f"\n{type(self.error).__name__}: {self.error}"] if self.error else []
        return "\n".join([*self.lines(), *failure])

    def __repr__(self) -> str:
        ending = ", which failed" if self.error else ""
        return f"<trace of {len(self)} ops of the run at {self.chosen.site}{ending}>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 860px; border: 0"
        content = html.escape(self.html(megabytes=2))
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{content}"></iframe>'


class Stepper:
    """A place in a trace, at first before its first event. Past either end, `event` is None."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._at = trace, -1

    @property
    def event(self) -> Event | None:
        return self._trace[self._at] if 0 <= self._at < len(self._trace) else None

    @property
    def scope(self) -> Variables:
        """As after the current event; before the first, the feeds and what is stored."""
        trace = self._trace
        if self._at < 0 or not trace:
            return trace.at_start
        return trace.scope(trace[min(self._at, len(trace) - 1)])

    def step(self, count: int = 1) -> Event | None:
        """Go on by `count` events, or back if it is negative."""
        self._at = min(max(self._at + count, -1), len(self._trace))
        return self.event

    def until(self, **conditions: Any) -> Event | None:
        """Go on to the next event that `Trace.select` would keep."""
        wanted = selection(self._trace.whole, self._trace.source_names, **conditions)
        while (event := self.step()) is not None and not wanted.admits(event):
            pass
        return event
