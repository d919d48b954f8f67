"""Checkpoints, `.pdparams` and `.pdopt`: pickles of a dict from names to arrays.

A pickle is a program, and may call whatever it names. Here it can name only NumPy's array and
dtype, and gets stand-ins that note their arguments. The arrays are built afterwards, from those.
"""

import functools
import io
import pickle
import pickletools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..core.errors import FileError
from ..core.scope import as_array
from ..core.types import as_dtype
from ..core.values import Array
from .errors import damaged

PROTOCOL = 2  # the newest that Fluid on Python 2 reads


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
    file = io.BytesIO()
    try:
        _Pickler(file, PROTOCOL).dump(dict(arrays))
    except OverflowError:
        raise FileError(
            f"{max(arrays, key=lambda name: arrays[name].nbytes)} is too large for a checkpoint.",
            fix="use save_persistables, whose files have no limit.",
        ) from None
    return file.getvalue()


class _NotedDType:
    def __init__(self, code: str, *_: Any) -> None:
        self.code = code
        self.byte_order: Any = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]

    def build(self) -> np.dtype:
        return as_dtype(str(self.code)).newbyteorder(self.byte_order)


class _NotedArray:
    def __init__(self, *_: Any) -> None:
        self.state: tuple[Any, ...] = ()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    @classmethod
    def from_buffer(cls, data: bytes, dtype: Any, shape: Any, order: str) -> "_NotedArray":
        noted = cls()
        noted.state = (1, shape, dtype, order == "F", data)
        return noted

    def build(self) -> Array:
        _, shape, dtype, column_major, data = self.state
        data = _latin_1(data) if isinstance(data, str) else data  # as Python 2 wrote it
        elements = np.frombuffer(data, dtype.build())
        return as_array(elements.reshape(shape, order="F" if column_major else "C"), copy=True)


def _latin_1(text: str = "", encoding: str = "latin1") -> bytes:
    """Protocol 2 has no bytes, so Python 3 writes a call that makes them from text."""
    return text.encode("latin1")


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _NotedArray,
    "numpy.dtype": _NotedDType,
    "numpy.core.multiarray._reconstruct": _NotedArray,
    "numpy._core.multiarray._reconstruct": _NotedArray,
    "numpy.core.numeric._frombuffer": _NotedArray.from_buffer,
    "numpy._core.numeric._frombuffer": _NotedArray.from_buffer,
    "_codecs.encode": _latin_1,
    "__builtin__.bytes": _latin_1,
    "collections.OrderedDict": dict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _STAND_INS:
            raise ValueError(f"it refers to {module}.{name}, and only NumPy arrays are allowed")
        return functools.partial(_STAND_INS[f"{module}.{name}"])  # a pickle can alter what it gets


def decode(data: bytes, source: str) -> dict[str, Array]:
    try:
        _check_sizes(data)
        noted = _Unpickler(io.BytesIO(data), encoding="latin1").load()
    except Exception as error:  # pickle documents no limit to what a bad stream raises
        raise damaged(source, str(error).rstrip(".") or "it is no pickle") from None
    if not isinstance(noted, dict):
        raise damaged(source, "it holds no dict of arrays")
    return {name: _build(name, entry, source) for name, entry in noted.items()}


def _check_sizes(data: bytes) -> None:
    """The unpickler allocates whatever length or memo index it reads, so read them all first."""
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        limit = count if opcode.name.endswith("PUT") else len(data)
        if opcode.name.endswith(("PUT", "FRAME")) and (argument or 0) > limit:
            raise ValueError(f"it asks for room for {argument} items")


def _build(name: Any, entry: Any, source: str) -> Array:
    if not isinstance(name, str) or not isinstance(entry, _NotedArray):
        raise damaged(source, f"its entry {name!r} is not a named array")
    try:
        return entry.build()
    except Exception:  # the state is whatever the file chose
        raise damaged(source, f"{name} is not a whole array of numbers") from None
