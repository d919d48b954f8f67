"""`reffluid.debug.trace`: a run on the reference, kept whole so that it can be looked through."""

import bisect
import copy
import html
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, overload

from ..core.backend import Run
from ..core.errors import FileError, ReffluidError
from ..core.values import Value
from ..reference.frame import Binding, Frame
from .choosing import Chosen, Subject, choose
from .events import Event, Seen
from .naming import source_names
from .page import MEGABYTES, page
from .recorder import Recorder
from .selection import CONDITIONS, Selection, selection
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


class Trace(Sequence[Event]):
    """The events of a run, in order. `print` gives the text, and a notebook shows the page."""

    def __init__(self, chosen: Chosen) -> None:
        self.chosen = chosen
        self.error: ReffluidError | None = None
        self.fetched: list[Value] = []
        self._history = _History(chosen.fresh())
        try:
            self.fetched = self._history.execute()
        except ReffluidError as error:
            chosen.claim(error)
            self.error = error
        self.whole: Sequence[Event] = self._history.events
        """All events of the run, whatever was selected."""
        self._events = self.whole
        self.selection, self.owners = Selection(), self._history.owners
        self.source_names = source_names(chosen.run.program)
        self.feeds = [self._history.at(self._history.top, -1)[name] for name in chosen.run.feeds]

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Event]: ...
    def __getitem__(self, index: int | slice) -> Event | Sequence[Event]:
        return self._events[index]

    def __len__(self) -> int:
        return len(self._events)

    @property
    def is_filtered(self) -> bool:
        return self._events is not self.whole

    def select(self, **conditions: Any) -> "Trace":
        """The events that meet all of `variable`, `line`, `step`, `op`, `sequence`, `backward`."""
        added = selection(self.whole, self.source_names, **conditions)
        if added == Selection():
            return self
        narrower = copy.copy(self)
        narrower._events = list(filter(added.admits, self._events))
        narrower.selection = self.selection.narrowed(added)
        return narrower

    def scope(self, event: Event) -> "Variables":
        """Each variable that the op could see, just after it ran.

        A backward event has those of its forward event, and the gradients that it handles.
        """
        if event.forward is not None:
            found = self.scope(event.forward)
            found.update({seen.name: seen for seen in (*event.inputs, *event.outputs)})
            return found
        return Variables(self._history.at(event.frame, event.index), self.source_names)

    def gradient(self, seen: Seen) -> Seen | None:
        """The whole gradient of a value, if a backward pass reached it."""
        found = self._history.gradients.get(seen.binding)
        return (
            None if found is None else Seen(seen.variable, seen.binding, seen.owners, found.value)
        )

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


class Variables(dict[str, Seen]):
    """Values by name. A Variable, or the name that the source gives it, is a key too."""

    def __init__(self, values: dict[str, Seen], source_names: dict[str, str]) -> None:
        super().__init__(values)
        self._source_names = source_names

    def __getitem__(self, key: Any) -> Seen:
        return super().__getitem__(getattr(key, "name", key))

    def __missing__(self, key: str) -> Seen:
        for seen in sorted(self.values(), key=lambda seen: -seen.binding.serial):
            called = self._source_names.get(seen.variable, seen.variable)
            if key == called + seen.name.removeprefix(seen.variable):
                return seen
        raise KeyError(f"{key} has no value here")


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
            return Variables(trace._history.at(trace._history.top, -1), trace.source_names)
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


class _History(Recorder):
    """Keeps every event, and every binding with the index of the first event that could see it."""

    def __init__(self, run: Run) -> None:
        self.events: list[Event] = []
        super().__init__(run, self.events.append)
        self._bound: dict[Frame, dict[str, list[tuple[int, Binding]]]] = defaultdict(dict)
        for name, variable in self.top.block.vars.items():
            if variable.persistable and (stored := self.find(self.top, name)):
                self._bound[self.top][name] = [(-1, stored)]

    def write(self, frame: Frame, name: str, value: Value) -> Binding:
        binding = super().write(frame, name, value)
        time = len(self.events) if self._running else -1
        self._bound[frame.owner(name)].setdefault(name, []).append((time, binding))
        return binding

    def at(self, frame: Frame, index: int) -> dict[str, Seen]:
        found = {} if frame.parent is None else self.at(frame.parent, index)
        for name, bindings in self._bound[frame].items():
            if count := bisect.bisect_right(bindings, index, key=lambda bound: bound[0]):
                found[name] = Seen(name, bindings[count - 1][1], self.owners)
        return found
