"""Files for programs to read. They last until the process ends."""

import functools
import hashlib
import tempfile
from pathlib import Path
from typing import Any


@functools.lru_cache(None)
def _folder() -> Any:
    return tempfile.TemporaryDirectory(prefix="reffluid-")


def file_with(contents: bytes) -> str:
    path = Path(_folder().name, hashlib.sha256(contents).hexdigest())
    path.write_bytes(contents)
    return str(path)
