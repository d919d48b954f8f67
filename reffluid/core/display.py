"""How tensors and pseudo-code look in a terminal and in a notebook. Large ones are abridged."""

import html
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from .lod import LoD
from .values import Array, LoDTensor

if TYPE_CHECKING:
    from .pseudocode import Line

_MOST_SEQUENCES, _MOST_ROWS, _MOST_COLUMNS = 8, 8, 8
_MOST_LOD_ROWS = 4
"""In each sequence, once a tensor has too many rows to show them all."""
_ALL_ROWS = 24


def tensor_text(tensor: LoDTensor) -> str:
    rows = list(_rows(tensor))
    label_width = max((len(label) for label, _, _ in rows), default=0)
    width = max((len(cell) for _, _, cells in rows for cell in cells), default=0)
    lines = [f"LoDTensor({tensor})"]
    for label, _, cells in rows:
        margin = f"  {label:{label_width}}  " if label_width else "  "
        lines.append((margin + " ".join(cell.rjust(width) for cell in cells)).rstrip())
    return "\n".join(lines)


def tensor_html(tensor: LoDTensor) -> str:
    """Each outermost sequence has a tint, which is translucent so that it suits any theme."""
    rows = []
    for label, sequence, cells in _rows(tensor):
        hue = None if sequence is None else (210 + 137 * sequence) % 360
        tint = "" if hue is None else f' style="background:hsla({hue},70%,55%,.2)"'
        head = f'<th style="text-align:left">{html.escape(label)}</th>' if tensor.lod else ""
        numbers = "".join(f"<td>{html.escape(cell)}</td>" for cell in cells)
        rows.append(f"<tr{tint}>{head}{numbers}</tr>")
    return (
        f"<div><code>LoDTensor({html.escape(str(tensor))})</code>"
        f'<table style="font-family:monospace;text-align:right">{"".join(rows)}</table></div>'
    )


def lines_html(lines: "Iterable[Line]") -> str:
    shown = (
        f'{html.escape(line.lead)}<span style="opacity:.6">{html.escape(line.note)}</span>'
        for line in lines
    )
    return '<pre style="white-space:pre;overflow-x:auto">' + "\n".join(shown) + "</pre>"


def _rows(tensor: LoDTensor) -> Iterator[tuple[str, int | None, list[str]]]:
    """Each row's label, which only a sequence's first has, its outermost sequence, its cells."""
    data = np.atleast_1d(tensor.data)
    if not tensor.lod or tensor.lod[-1][-1] != len(data):  # `set` may have replaced the rows
        matrix = data[None] if data.ndim == 1 and data.size else data
        yield from (("", None, cells) for cells in _cells(matrix, _MOST_ROWS))
        return
    most = _ALL_ROWS if len(data) <= _ALL_ROWS else _MOST_LOD_ROWS
    for path, span in _sequences(tensor.lod, range(len(tensor.lod[0]) - 1), ()):
        if span is None:
            yield "...", None, []
            continue
        label = "sequence " + ".".join(map(str, path))
        for cells in list(_cells(data[span.start : span.stop], most)) or [["empty"]]:
            yield label, path[0], cells
            label = ""


def _sequences(
    lod: LoD, items: range, path: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], range | None]]:
    """The innermost sequences, with their numbers at each level and their rows. None is a gap."""
    for position in _ends(len(items), _MOST_SEQUENCES if not path else _MOST_LOD_ROWS):
        if position is None:
            yield path, None
            continue
        inside = range(lod[0][items[position]], lod[0][items[position] + 1])
        if lod[1:] and inside:
            yield from _sequences(lod[1:], inside, (*path, position))
        else:
            yield (*path, position), inside


def _cells(rows: Array, most: int) -> Iterator[list[str]]:
    """Further axes are flattened into the row."""
    for index in _ends(len(rows), most):
        if index is None:
            yield ["..."]
        else:
            row = np.ravel(rows[index])
            yield ["..." if k is None else _number(row[k]) for k in _ends(row.size, _MOST_COLUMNS)]


def _ends(count: int, most: int) -> list[int | None]:
    """All the positions, or if they are too many, those at either end with None between."""
    return (
        [*range(count)] if count <= most else [*range(most // 2), None, *range(count)[-most // 2 :]]
    )


def _number(element: np.generic) -> str:
    return f"{element:.5g}" if element.dtype.kind == "f" else str(element)
