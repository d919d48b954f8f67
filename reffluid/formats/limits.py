"""How much a file may hold. Each limit is far above real use, and holds for saving too."""

from ..core.errors import FileError, UnsupportedError

LIMITS = {
    "blocks": 100_000,
    "ops": 1_000_000,
    "variables": 1_000_000,
    "axes": 64,
    "LoD levels": 64,
    "arrays": 100_000,
}


def check_read(source: str, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise FileError(
            f"{source} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}.",
            fix="the file is most likely damaged: copy or save it again.",
        )


def check_written(subject: str, count: int, unit: str) -> None:
    """So that nothing is saved that could not be loaded."""
    if count > LIMITS[unit]:
        raise UnsupportedError(
            f"{subject} has {count:,} {unit}, and a file may hold {LIMITS[unit]:,}.",
            fix="save it in smaller parts.",
        )
