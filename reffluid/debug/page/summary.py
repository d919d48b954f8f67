"""Which events a page keeps when there is no room for all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...core.operator import Operator
from ..events import Event, Turn
from ..history import History
from ..remarks import remark

Execution = tuple[tuple[Turn, ...], Operator]
"""A loop, and the steps of those around it."""


def execution_of(position: tuple[Turn, ...]) -> Execution:
    return position[:-1], position[-1].loop


@dataclass(frozen=True)
class Kept:
    events: Sequence[Event]
    steps: int
    """How many a loop keeps."""
    left_out: list[str]


class Summary:
    def __init__(self, trace: History) -> None:
        self.events = list(trace)
        self.remarks = {event: found for event in trace if (found := remark(event))}
        firsts = {found.kind: event for event, found in reversed(self.remarks.items())}
        self.alarms = sorted(firsts.values(), key=lambda event: event.index)
        """The first event with each kind of remark."""
        self._vital = {*self.alarms, *(event for event in trace if event.error)}
        self._turns: dict[Execution, dict[Turn, None]] = defaultdict(dict)
        for position in dict.fromkeys(event.position for event in trace):
            for depth, turn in enumerate(position, 1):
                self._turns[execution_of(position[:depth])][turn] = None

    def ever_smaller(self, most_events: int) -> Iterator[Kept]:
        kept = Kept(self.events, max(map(len, self._turns.values()), default=0), [])
        while True:
            if len(kept.events) <= most_events:
                yield kept
            if kept.steps <= 2:
                break
            kept = self._with_steps(max(min(kept.steps * 2 // 3, most_events), 2))
        count = min(len(kept.events) * 2 // 3, most_events)
        while count:
            yield self._with_ops(kept, count)
            count = count * 2 // 3

    def _with_steps(self, count: int) -> Kept:
        last = max(count // 4, 1)
        turns = {turn for event in self._vital for turn in event.position}
        for each in map(list, self._turns.values()):
            turns.update(each[: count - last], each[-last:])
        events = [event for event in self.events if turns.issuperset(event.position)]
        sentence = (
            f"Loops of more than {count} steps show their first {count - last} and last {last}"
            f"{', and where trouble starts' if self._vital else ''}: "
            f"{len(self.events) - len(events):,} of {len(self.events):,} ops are left out."
        )
        return Kept(events, count, [sentence])

    def _with_ops(self, kept: Kept, count: int) -> Kept:
        events = [e for k, e in enumerate(kept.events) if k < count or e in self._vital]
        sentence = f"{len(kept.events) - len(events):,} ops after the first {count:,} are left out."
        return Kept(events, kept.steps, [*kept.left_out, sentence])
