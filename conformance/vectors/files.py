"""The two kinds of file that vectors are made of: versioned JSON, and tensor records."""

import contextlib
import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reffluid import FileError
from reffluid.core.types import FLOAT32, VarType
from reffluid.core.values import LoDTensor, TensorArray, Value
from reffluid.formats import records
from reffluid.formats.errors import damaged

FORMAT, VERSION = "reffluid-vectors", 1


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FileError(
            f"{path} cannot be read: {error.strerror}.", fix="check the path, or write it again."
        ) from None


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder that `path` is in, and words whatever goes wrong inside."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise FileError(
            f"{path} cannot be written: {error.strerror}.", fix="choose another path."
        ) from None


def write_document(path: Path, fields: Mapping[str, Any]) -> None:
    with writing(path):
        text = json.dumps({"format": FORMAT, "version": VERSION, **fields}, indent=1)
        path.write_text(text + "\n")


@contextlib.contextmanager
def reading_document(path: Path) -> Iterator[dict[str, Any]]:
    """Inside, a field that is missing or of the wrong type is blamed on the file."""
    try:
        document = json.loads(read_bytes(path))
        if document["format"] != FORMAT or document["version"] < 1:
            raise ValueError(f"it is not of the format {FORMAT}")
        if document["version"] > VERSION:
            raise FileError(
                f"{path} has format version {document['version']}, "
                f"and this reffluid reads up to {VERSION}.",
                fix="upgrade reffluid, or export the vectors again with this one.",
            )
        yield document
    except FileError:
        raise
    except KeyError as error:
        raise damaged(str(path), f"it has no field {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(str(path), str(error).partition("\n")[0]) from None


def strings(field: Any) -> list[str]:
    if not isinstance(field, list) or not all(isinstance(item, str) for item in field):
        raise TypeError(f"{field!r:.60} is no list of strings")
    return field


def write_values(path: Path, values: Collection[Value]) -> None:
    """One record after another. Without values there is no file."""
    with writing(path):
        path.unlink(missing_ok=True)
        if values:
            tensors = (tensor for value in values for tensor in _tensors(value))
            path.write_bytes(b"".join(piece for each in tensors for piece in records.encode(each)))


def _tensors(value: Value) -> Iterable[LoDTensor]:
    """A tensor array is a boolean for each slot, and then the slots for which that is true."""
    if isinstance(value, TensorArray):
        slots = dict(value.items())
        return [LoDTensor(np.array([n in slots for n in range(len(value))], bool)), *slots.values()]
    if not isinstance(value, LoDTensor):
        raise FileError(f"a vector cannot hold {value}.", fix="fetch tensors and arrays only.")
    return [value]


def read_values(path: Path, names: Sequence[str], arrays: Collection[str] = ()) -> dict[str, Any]:
    if not names:
        return {}
    reader = records.RecordReader(io.BytesIO(read_bytes(path)), str(path))
    values = {name: _array(reader, name) if name in arrays else reader.read(name) for name in names}
    reader.require_end()
    return values


def _array(reader: records.RecordReader, name: str) -> TensorArray[LoDTensor]:
    array: TensorArray[LoDTensor] = TensorArray(VarType(FLOAT32))
    for slot, is_written in enumerate(reader.read(name).data.ravel()):
        array = array.write(slot, reader.read(f"{name}[{slot}]") if is_written else None)
    return array
