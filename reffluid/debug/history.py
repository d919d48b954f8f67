"""A run on the reference, kept whole: its events, and the values that each could see."""

import bisect
import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self, overload

from ..core.backend import Run
from ..core.errors import ReffluidError
from ..core.values import Value
from ..reference.frame import Binding, Frame
from .choosing import Chosen
from .events import Event, Seen
from .naming import source_names
from .recorder import Recorder
from .selection import Selection, selection


class History(Sequence[Event]):
    """The events of a run, in order, or a selection of them."""

    def __init__(self, chosen: Chosen) -> None:
        self.chosen = chosen
        self.error: ReffluidError | None = None
        self.fetched: list[Value] = []
        self._keeper = _Keeper(chosen.fresh())
        try:
            self.fetched = self._keeper.execute()
        except ReffluidError as error:
            chosen.claim(error)
            self.error = error
        self.whole: Sequence[Event] = self._keeper.events
        """All events of the run, whatever was selected."""
        self._events = self.whole
        self.selection, self.owners = Selection(), self._keeper.owners
        self.source_names = source_names(chosen.run.program)
        self.at_start = Variables(self._keeper.at(self._keeper.top, -1), self.source_names)
        self.feeds = [self.at_start[name] for name in chosen.run.feeds]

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

    def select(self, **conditions: Any) -> Self:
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
        return Variables(self._keeper.at(event.frame, event.index), self.source_names)

    def gradient(self, seen: Seen) -> Seen | None:
        """The whole gradient of a value, if a backward pass reached it."""
        found = self._keeper.gradients.get(seen.binding)
        return (
            None if found is None else Seen(seen.variable, seen.binding, seen.owners, found.value)
        )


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


class _Keeper(Recorder):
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
