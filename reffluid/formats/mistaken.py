"""Files that end up in the place of a model's by mistake, and how to tell them."""

import contextlib
import re
from collections.abc import Iterator

from ..core.errors import FileError

HEAD = 512
"""How many of a file's first bytes tell what it is."""

PROGRAM, TENSORS, CHECKPOINT = "a program", "a file of tensors", "a checkpoint"

_AGAIN = "copy or save it again; the disk may have been full, or the copy cut off."
_DOWNLOAD = "download it again by its direct link; a server sent this in its place."
_UNPACK = "unpack it, and give the path of the model inside."
_OTHER = "load it with the library that saved it, and pass its arrays to set_program_state."
_TEXT = rb"(\xef\xbb\xbf)?\s*"

_KINDS = [
    (rb"\Z", "empty", _AGAIN),
    (rb"\0{20,}\Z", "filled with zeros", _AGAIN),
    (rb"version https://\S*(git-lfs|hawser)", "a Git LFS pointer", "fetch it with git lfs pull."),
    (rb"[./]*(git/)?annex/objects/", "a git-annex pointer", "fetch it with git annex get."),
    (_TEXT + rb"<(?i:!doctype|!--|html|head|body|\?xml|error)", "a web page", _DOWNLOAD),
    (_TEXT + rb'\{\s*"base_code"', "a program of Paddle 3", "load it with Paddle 3."),
    (_TEXT + rb'\{\s*"[ -~]*"\s*:', "JSON text", _DOWNLOAD),
    (rb"PK\x03\x04.{26}[^\0]{0,200}data\.pkl", "a PyTorch checkpoint", _OTHER),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!", "compressed", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"\x93NUMPY", "a NumPy array file", _OTHER),
    (rb"\x89HDF", "an HDF5 file", _OTHER),
    (rb'.{4}\0{4}\{"', "a safetensors file", _OTHER),
    (rb"\x80[\x02-\x05][}c\x95]|\(dp\d", CHECKPOINT, "load a checkpoint with fluid.load."),
    (
        rb"\0{4}(\0{12}.\0{3}\x08|[\x01-\x09]\0{7})",
        TENSORS,
        "check the order of the file names, and load tensors with io.load_params.",
    ),
    (
        rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0\x10\xff{9}\x01",
        PROGRAM,
        "check the order of the file names, and load a program with io.load_inference_model.",
    ),
]


def recognised(head: bytes) -> tuple[str, str] | None:
    """What a file that starts so is, and what to do about that.

    >>> recognised(b"<!DOCTYPE html><title>404</title>")[0]
    'a web page'
    """
    return next(((kind, fix) for mark, kind, fix in _KINDS if re.match(mark, head, re.S)), None)


@contextlib.contextmanager
def expecting(wanted: str, source: str, head: bytes) -> Iterator[None]:
    """If the file is refused inside the `with`, and is plainly something else, say that instead."""
    try:
        yield
    except FileError:
        if (found := recognised(head[:HEAD])) is None or found[0] == wanted:
            raise
        raise FileError(f"{source} is {found[0]}, and not {wanted}.", fix=found[1]) from None
