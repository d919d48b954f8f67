"""A trace as text."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core import lod as lods
from ..core.values import Array
from .events import Event, Part, Seen, Turn
from .history import History
from .remarks import described, parts_to_show, remark

MOST_ROWS, MOST_COLUMNS, MOST_SLOTS = 6, 6, 4


def transcript(trace: History, full: bool) -> Iterator[str]:
    yield str(trace.chosen)
    writer = _Writer(trace, full)
    if not trace.is_filtered:
        for seen in trace.feeds:
            yield from writer.value(seen, list(seen.parts()), "  ")
    earlier = None
    for event in trace:
        indent = "  " * len(event.position)
        place = event.is_backward, event.position
        if earlier is None or place != (earlier.is_backward, earlier.position):
            yield ""
            yield _heading(event)
            earlier = None
        if earlier is None or event.site != earlier.site:
            yield f"{indent}{event.site}  {event.site.text}"
        yield from writer.event(event, indent + "  ")
        earlier = event
    if not len(trace):
        yield "\nNo op matches." if trace.is_filtered else "\nNo op ran."


def _heading(event: Event) -> str:
    direction = "Backward" if event.is_backward else "Forward"
    return f"== {direction}, {', '.join(map(_turn, event.position)) or 'outside any loop'}"


def _turn(turn: Turn) -> str:
    return f"{turn} (sequences {lods.abridge(turn.running)})" if turn.table else str(turn)


class _Writer:
    def __init__(self, trace: History, full: bool) -> None:
        self.trace, self.full = trace, full

    def event(self, event: Event, indent: str) -> Iterator[str]:
        found = remark(event)
        note = "fails" if event.error else found and found.text
        call = f"#{event.index} {event.type}({', '.join(seen.name for seen in event.inputs)})"
        yield f"{indent}{call}  <-- {note}" if note else indent + call
        for seen in event.inputs if event.error else self.trace.selection.shown(event):
            yield from self.value(seen, parts_to_show(event, seen), indent + "  ")

    def value(self, seen: Seen, parts: Sequence[Part], indent: str) -> Iterator[str]:
        called = self.trace.source_names.get(seen.variable)
        name = f"{seen.name} ({called})" if called else seen.name
        head = f"{indent}{name}: {described(seen)}"
        if seen.shares > 1:
            head += f", the sum of {seen.shares} shares"
        elif seen.gradient is not None and parts:
            whole = self.trace.gradient(seen)
            head += ", one share" if whole and whole.gradient is not seen.gradient else ""
        if seen.stopped:
            yield f"{head}; not kept, as no gradient goes through {seen.variable}"
            return
        if len(parts) == 1 and parts[0].tensor.data.size == 1 and parts[0].sequences is None:
            yield f"{head} = {_number(parts[0].tensor.data.ravel()[0], self.full)}"
            return
        yield head
        shown = parts if self.full else parts[:MOST_SLOTS]
        for part in shown:
            if part.slot is not None:
                yield f"{indent}  slot {part.slot}: {str(part.tensor).removesuffix(', no LoD')}"
            yield from self._rows(part, indent + ("  " if part.slot is None else "    "))
        if len(shown) < len(parts):
            yield f"{indent}  ... {len(parts) - len(shown)} more slots"

    def _rows(self, part: Part, indent: str) -> Iterator[str]:
        matrix, owners = part.matrix(), part.sequences
        if not matrix.size:
            return
        wanted = self.trace.selection.sequence
        if wanted is not None and owners is not None:
            matrix, owners = matrix[owners == wanted], owners[owners == wanted]
        most = matrix.shape if self.full else (MOST_ROWS, MOST_COLUMNS)
        rows, columns = telling(matrix, *most)
        texts = [[_number(n, self.full) for n in row] for row in matrix[np.ix_(rows, columns)]]
        labels = ["" if owners is None else f"seq {owners[row]} |" for row in rows]
        width = max((len(text) for row in texts for text in row), default=0)
        for k, (label, row) in enumerate(zip(labels, texts, strict=True)):
            if rows[k] != (rows[k - 1] + 1 if k else 0):
                yield f"{indent}..."
            cells = _with_gaps([text.rjust(width) for text in row], columns, matrix.shape[1])
            yield f"{indent}{label.rjust(max(map(len, labels)))} {' '.join(cells)}"
        if len(rows) and rows[-1] + 1 < len(matrix):
            yield f"{indent}... {len(matrix) - rows[-1] - 1} more rows"


def telling(matrix: Array, most_rows: int, most_columns: int) -> tuple[Array, Array]:
    """The first rows and columns; but up to half of them make way for any that are not finite."""
    rows, columns = np.arange(len(matrix))[:most_rows], np.arange(matrix.shape[1])[:most_columns]
    if matrix.dtype.kind == "f" and not (finite := np.isfinite(matrix)).all():
        rows = _favouring(~np.all(finite, 1), len(rows))
        columns = _favouring(~np.all(finite[rows], 0), len(columns))
    return rows, columns


def _favouring(marked: Array, count: int) -> Array:
    favoured = np.flatnonzero(marked)[: (count + 1) // 2]
    return np.union1d(favoured, np.setdiff1d(np.arange(count), favoured)[: count - len(favoured)])


def _with_gaps(cells: Sequence[str], columns: Array, count: int) -> Iterator[str]:
    following = 0
    for cell, column in zip(cells, columns, strict=True):
        yield from ["...", cell] if column != following else [cell]
        following = column + 1
    if following < count:
        yield "..."


def _number(number: np.generic, exactly: bool) -> str:
    return f"{number:.3g}" if isinstance(number, np.floating) and not exactly else str(number)
