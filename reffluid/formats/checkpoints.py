"""Checkpoints, `.pdparams` and `.pdopt`: pickles of a dict from names to arrays.

Nothing that a file names is called. The arrays are built from the arguments that it would pass.
"""

import io
import pickle
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.conversion import as_array
from ..core.errors import FileError
from ..core.types import as_dtype
from ..core.values import Array
from . import mistaken, pickles
from .errors import damaged
from .limits import check_read, check_written
from .pickles import Call
from .records import elements_of

PROTOCOL = 2  # the newest that Fluid on Python 2 reads

MOST_COPIES = 16
"""Several names may share an array, and each gets a copy. Those may fill the file this often."""

_WITH_STATE = {
    "numpy.ndarray",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray._reconstruct",
}
_FROM_BUFFER = {"numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer"}
_FROM_TEXT = {"_codecs.encode", "__builtin__.bytes"}  # protocol 2 has no bytes
_DTYPE = "numpy.dtype"
_DYGRAPH_NAMES = "StructuredToParameterName@@"


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return NotImplemented
        # NumPy 2 would name a function in numpy._core, a module that NumPy 1 lacks.
        return np.ndarray, ((0,), "b"), (1, value.shape, value.dtype, False, value.tobytes())


def encode(arrays: Mapping[str, Array]) -> bytes:
    """
    >>> decode(encode({"w": np.array([[1, 2]])}), "the example")
    {'w': array([[1, 2]])}
    """
    check_written("this checkpoint", len(arrays), "arrays")
    file = io.BytesIO()
    try:
        _Pickler(file, PROTOCOL).dump(dict(arrays))
    except OverflowError:
        raise FileError(
            f"{max(arrays, key=lambda name: arrays[name].nbytes)} is too large for a checkpoint.",
            fix="use save_persistables, whose files have no limit.",
        ) from None
    return file.getvalue()


def decode(data: bytes, source: str) -> dict[str, Array]:
    with mistaken.expecting(mistaken.CHECKPOINT, source, data):
        entries = pickles.parse(data, source, {*_WITH_STATE, *_FROM_BUFFER, *_FROM_TEXT, _DTYPE})
    if not isinstance(entries, dict):
        raise damaged(source, "it holds no dict of arrays")
    if _DYGRAPH_NAMES in entries:
        raise FileError(
            f"{source} was saved in dygraph mode or by Paddle 2, and not by fluid.save.",
            fix="unpickle it yourself if you trust it, and pass its arrays to set_program_state.",
        )
    check_read(source, len(entries), "arrays")
    arrays, room = {}, MOST_COPIES * len(data)
    for name, entry in entries.items():
        arrays[name] = _array(name, entry, source)
        if (room := room - arrays[name].nbytes) < 0:
            raise damaged(source, f"its arrays are over {MOST_COPIES} times as large as itself")
    return arrays


def _array(name: str, entry: Any, source: str) -> Array:
    if not isinstance(entry, Call) or entry.function not in _WITH_STATE | _FROM_BUFFER:
        raise damaged(source, f"its entry {name[:80]!r} is not a named array")
    try:
        if entry.function in _FROM_BUFFER:
            data, dtype, shape, order = entry.arguments
            column_major = order == "F"
        else:
            _, shape, dtype, column_major, data = entry.state
        if not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError
        elements = elements_of(_bytes(data), _dtype(dtype))
        return as_array(elements.reshape(shape, order="F" if column_major else "C"), copy=True)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise damaged(source, f"{name:.80} is not a whole array of numbers") from None


def _bytes(data: Any) -> bytes:
    if isinstance(data, Call) and data.function in _FROM_TEXT:
        data = data.arguments[0] if data.arguments else ""
    return data.encode("latin1") if isinstance(data, str) else data


def _dtype(call: Call) -> np.dtype:
    """NumPy reads a whole language of dtypes, so only the plain numbers get that far."""
    code, byte_order = call.arguments[0], call.state[1]
    if call.function != _DTYPE or not re.fullmatch(
        "[<>|=][biuf][1248]", "".join([byte_order, code])
    ):
        raise ValueError
    return as_dtype(code).newbyteorder(byte_order)
