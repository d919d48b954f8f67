"""Which checks run, and which of them are expected to fail."""

import difflib
import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reffluid import FileError, ReffluidError

from .results import Result


def select(names: Sequence[str], only: Sequence[str], exclude: Sequence[str] = ()) -> list[str]:
    """The names that fit some pattern of `only`, if it has any, and none of `exclude`."""
    wanted = _fitting(names, only) if only else set(names)
    wanted -= _fitting(names, exclude)
    if not wanted:
        raise ReffluidError("every check is excluded.", fix="exclude fewer of them.")
    return [name for name in names if name in wanted]


def _fitting(names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    """A pattern is a whole name, or else a glob, or else any part of a name."""
    found: set[str] = set()
    for pattern in patterns:
        fits = _globbed(names, pattern) or [name for name in names if pattern in name]
        if not fits:
            raise ReffluidError(f"no check matches {pattern!r}.", fix=_remedy(names, pattern))
        found.update(fits)
    return found


def _globbed(names: Sequence[str], pattern: str) -> list[str]:
    return [pattern] if pattern in names else fnmatch.filter(names, pattern)


def _remedy(names: Sequence[str], pattern: str) -> str:
    near = "".join(f"did you mean {n}? " for n in difflib.get_close_matches(pattern, names, 1))
    return f"{near}`reffluid conform --list` shows the names."


def read_expected_failures(path: Path, names: Sequence[str]) -> dict[str, str]:
    """Each check that the file lists, with its reason. A line is `NAME-OR-GLOB  # reason`."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise FileError(
            f"{path} cannot be read: {why}.", fix="give a text file with one check on each line."
        ) from None
    reasons: dict[str, str] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        pattern, _, comment = map(str.strip, line.partition("#"))
        fits = _globbed(names, pattern)
        if pattern and not fits:
            raise FileError(
                f"{path}, line {number}: no check matches {pattern!r}.",
                fix=_remedy(names, pattern),
            )
        for name in fits:
            reasons.setdefault(name, comment or f"{path.name}, line {number}")
    return reasons


def as_expected(result: Result, reason: str) -> Result:
    """The result of a check that is listed as failing."""
    if result.status == "failed":
        message = f"expected failure ({reason})\n{result.message}"
        return replace(result, status="skipped", message=message, expected_to_fail=True)
    if result.status == "passed":
        return replace(result, message=reason, expected_to_fail=True)
    return result
