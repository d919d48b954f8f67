"""The errors of reading and writing files."""

from ..core.errors import FileError


def damaged(source: str, why: str) -> FileError:
    return FileError(
        f"{source} is damaged or of another format: {why}.",
        fix="copy or save it again, and check that the path names the right file.",
    )
