"""A trace as one HTML file. `content` gives its data, and the scripts beside it draw them."""

import json
import math
import string
from dataclasses import dataclass
from importlib import resources
from typing import Any

from ...core.errors import ProgramError
from ..history import History
from .content import Content
from .summary import Summary

MEGABYTES = 8.0

_SCRIPTS = "common", "timeline", "batch", "gradients", "code", "values", "main"
_LEAST_MEGABYTES = 0.2
_BYTES_PER_EVENT = 700  # enough for a few heat maps that are worth a look
_CELLS = [int(2 ** (half / 2)) for half in range(28, 9, -1)]  # per tensor: 16,384 down to 32


@dataclass(frozen=True)
class Page:
    text: str
    """All ASCII, so its length is its size."""
    left_out: list[str]


def page(trace: History, megabytes: float) -> Page:
    """Crop the tensors until the page fits. If that is not enough, leave out steps, then ops."""
    if not _LEAST_MEGABYTES <= megabytes < math.inf:
        raise ProgramError(
            f"a page cannot be held to {megabytes:g} MB.", fix=f"allow {_LEAST_MEGABYTES} or more."
        )
    size, summary = int(megabytes * 1e6), Summary(trace)
    frame = len(_filled({}))
    for kept in summary.ever_smaller(size // _BYTES_PER_EVENT):
        content = Content(trace, summary, kept, size)
        room = size - frame - len(_as_json(content.data))
        for cells in _CELLS:
            if content.tensors.least_bytes(cells) <= room:
                left_out = content.left_out(cells)
                whole = {"crops": content.tensors.crops(cells), "leftOut": left_out}
                text = _filled(content.data | whole | {"megabytes": megabytes})
                if len(text) <= size:
                    return Page(text, left_out)
    raise ProgramError(f"this run does not fit in {megabytes:g} MB.", fix="allow a larger page.")


def _filled(data: dict[str, Any]) -> str:
    files = resources.files(__name__)
    return string.Template((files / "page.html").read_text("ascii")).substitute(
        style=(files / "page.css").read_text("ascii"),
        script="\n".join((files / f"{name}.js").read_text("ascii") for name in _SCRIPTS),
        data=_as_json(data),
    )


def _as_json(data: object) -> str:
    """Without a `<`, nothing in it can end the element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
