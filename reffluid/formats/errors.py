"""The errors of reading and writing files."""

from ..core.errors import FileError


def damaged(source: str, why: str) -> FileError:
    return FileError(
        f"{source} is damaged or of another format: {printable(why[:200])}.",
        fix="copy or save it again, and check that the path names the right file.",
    )


def too_new(source: str, version: object, newest: object) -> FileError:
    return FileError(
        f"{source} has format version {version}, and this reffluid reads up to {newest}.",
        fix="upgrade reffluid, or save it again with this one.",
    )


def printable(text: str) -> str:
    r"""Text from a file, with whatever could steer a terminal spelt out.

    >>> print(printable("词\x1b[2J"))
    词\x1b[2J
    """
    return text if text.isprintable() else "".join(map(_spelt, text))


def _spelt(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
