"""Which events of a trace to show."""

import difflib
import fnmatch
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.errors import ProgramError
from ..core.source import Site
from .events import Event, Seen

Names = str | Iterable[str] | None

CONDITIONS = "variable", "line", "step", "op", "sequence", "backward"


@dataclass(frozen=True)
class Selection:
    """Conditions that an event must all meet. The default selects everything."""

    variables: frozenset[str] | None = None
    """Names of values and of gradients."""
    never_written: frozenset[str] = frozenset()
    lines: tuple[str, range] | None = None
    steps: tuple[int | None, ...] | None = None
    types: frozenset[str] | None = None
    sequence: int | None = None
    backward: bool | None = None

    def admits(self, event: Event) -> bool:
        return (
            self.backward in (None, event.is_backward)
            and (self.types is None or event.type in self.types)
            and (self.lines is None or _is_among(event.site, *self.lines))
            and (self.steps is None or _starts_with(event.steps, self.steps))
            and ((self.variables is None and self.sequence is None) or bool(self.shown(event)))
        )

    def narrowed(self, other: "Selection") -> "Selection":
        """With each condition that `other` has in place of this one's."""
        given = {k: v for k, v in vars(other).items() if v != getattr(Selection, k)}
        return replace(self, **given)

    def shown(self, event: Event) -> list[Seen]:
        """Its results that were asked for, and inputs that no op makes, such as added shares."""
        sources = (
            seen
            for seen in event.inputs
            if seen.name in self.never_written or (seen.shares > 1 and seen.data is not None)
        )
        return [
            seen
            for seen in (*sources, *event.outputs)
            if (self.variables is None or seen.name in self.variables)
            and (self.sequence is None or _has_rows_of(seen, self.sequence))
        ]


def selection(
    events: Sequence[Event],
    source_names: Mapping[str, str],
    variable: object = None,
    line: int | str | None = None,
    step: int | str | Sequence[int | None] | None = None,
    op: Names = None,
    sequence: int | None = None,
    backward: bool | None = None,
) -> Selection:
    """Read conditions as users write them. A name that none of `events` has is an error."""
    variables, types, never_written = None, None, frozenset[str]()
    if variable is not None:
        spellings: dict[str, set[str]] = {}
        for name, of in {(s.name, s.variable) for e in events for s in (*e.inputs, *e.outputs)}:
            called = source_names.get(of, of)
            for spelling in name, of, called, called + name.removeprefix(of):
                spellings.setdefault(spelling, set()).add(name)
        variables = _matching(variable, spellings, "variable")
        never_written = variables - {seen.name for event in events for seen in event.outputs}
    if op is not None:
        spellings = {}
        for name, of in {(event.type, event.operator.type) for event in events}:
            for spelling in name, of:
                spellings.setdefault(spelling, set()).add(name)
        types = _matching(op, spellings, "op")
    lines, steps = None if line is None else _lines(line), None if step is None else _steps(step)
    return Selection(variables, never_written, lines, steps, types, sequence, backward)


def _matching(wanted: object, spellings: Mapping[str, set[str]], what: str) -> frozenset[str]:
    found: set[str] = set()
    for each in wanted if isinstance(wanted, list | tuple | set) else [wanted]:
        pattern = str(getattr(each, "name", each))
        matches = [pattern] if pattern in spellings else fnmatch.filter(spellings, pattern)
        if not matches:
            near = [name for name in sorted(spellings) if pattern in name][:3]
            near = near or difflib.get_close_matches(pattern, spellings)
            raise ProgramError(
                f"this run has no {what} called {pattern!r}.",
                fix=f"try {' or '.join(near)}." if near else "trace without it to see the names.",
            )
        found.update(*(spellings[match] for match in matches))
    return frozenset(found)


def _lines(line: int | str) -> tuple[str, range]:
    if not (match := re.fullmatch(r"(?:(.+):)?(\d+)(?:-(\d+))?", str(line))):
        raise ProgramError(f"{line!r} is not a line.", fix="write 12, 12-20 or model.py:12.")
    file, first, last = match.groups()
    return file or "", range(int(first), int(last or first) + 1)


def _steps(step: int | str | Sequence[int | None]) -> tuple[int | None, ...]:
    parts = step if isinstance(step, list | tuple) else str(step).split(",")
    texts = ["*" if part is None else str(part).strip() for part in parts]
    if not all(text == "*" or text.isdecimal() for text in texts):
        raise ProgramError(
            f"{step!r} is not a step.",
            fix="count from 0. In nested loops write the outer step first, as in 2,0 or *,0.",
        )
    return tuple(None if text == "*" else int(text) for text in texts)


def _is_among(site: Site, file: str, lines: range) -> bool:
    return site.line in lines and (
        not file or site.file.endswith(os.sep + file) or site.file == os.path.abspath(file)
    )


def _starts_with(steps: Sequence[int], wanted: Sequence[int | None]) -> bool:
    pairs = zip(steps, wanted, strict=False)
    return len(steps) >= len(wanted) and all(want in (None, step) for step, want in pairs)


def _has_rows_of(seen: Seen, sequence: int) -> bool:
    return seen.sequences is not None and sequence in seen.sequences
