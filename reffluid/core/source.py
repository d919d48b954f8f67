"""Places in the user's code."""

import linecache
import os
import sys
from dataclasses import dataclass
from types import FrameType

_LIBRARY = ("reffluid", "reffluid_accel", "contextlib", "functools", "importlib")


@dataclass(frozen=True)
class Site:
    """One line of the user's code."""

    file: str
    line: int
    function: str

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


def is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARY


def user_site() -> Site:
    """The innermost line on the call stack that is not reffluid's own."""
    frame = sys._getframe(1)
    while frame.f_back is not None and is_library(frame):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
