"""From a user's data to the arrays that backends expect. No number changes in silence."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from .errors import DTypeError, FeedError, ReffluidError
from .types import as_dtype
from .values import Array

MOST_AXES = 64
"""NumPy's limit."""


def as_array(data: npt.ArrayLike, copy: bool | None = None) -> Array:
    """`data` as every backend expects it: row-major, aligned, in the machine's byte order."""
    array = data if type(data) is np.ndarray and data.dtype.kind != "O" else numbers_in(data)
    array = np.array(array, as_dtype(array.dtype), copy=copy, order="C")
    return array if array.flags.aligned else array.copy()


def has_dtype(data: Any) -> bool:
    """Plain Python numbers have none of their own, also when an array of objects holds them."""
    return hasattr(data, "dtype") and getattr(data.dtype, "kind", "") != "O"


def numbers_in(data: Any) -> Array:
    """Any array or nested lists as a plain array, in the dtype that NumPy finds for it."""
    _require_unmasked(data)
    try:
        array = np.asarray(data)
        if array.dtype.kind == "O":
            array = np.array(array.tolist()) if array.size else array.astype(np.float64)
    except ValueError as error:
        raise FeedError(
            f"the data is not rectangular: {_first_misfit(data) or error}.",
            fix="pad the items to one length; or feed sequences, with lod_level=1 and "
            "create_lod_tensor.",
        ) from None
    if array.dtype.kind == "O":  # such as fractions, and integers beyond 64 bits
        return np.array([_as_float(item) for item in array.flat]).reshape(array.shape)
    return array


def converted(array: Array, dtype: np.dtype) -> Array:
    """`array` as `dtype`, which may round a float, but must hold any other number exactly."""
    if array.dtype.kind not in "biuf":
        held = "text" if array.dtype.kind in "SU" else array.dtype
        raise DTypeError(f"the data is {held}, not {dtype}.", fix="convert it to numbers first.")
    if dtype.kind == "f" or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    with np.errstate(invalid="ignore"):
        result = array.astype(dtype)
    changed = result != array
    if array.dtype.kind == "f":
        changed |= abs(array) >= np.float64(2**53)  # NumPy may have rounded an integer to this
    if changed.any():
        raise FeedError(
            f"the data holds {array[changed][0]}, which {dtype} cannot hold.",
            fix="correct the data, or declare a dtype that has room for it.",
        )
    return result


@contextlib.contextmanager
def naming(subject: str) -> Iterator[None]:
    """Says in any error whose data it was about."""
    try:
        yield
    except ReffluidError as error:
        error.cause = f"in {subject}, {error.cause}"
        raise


def _require_unmasked(data: Any) -> None:
    """NumPy drops a mask without a word, and what lies under it is arbitrary."""
    level = [data]
    while level and isinstance(level[0], list | tuple) and _holds_arrays(level[0]):
        level = [part for item in level if _is_nested(item) for part in item]
    kinds = set(map(type, level))
    if any(hasattr(kind, "mask") for kind in kinds) and any(map(np.ma.is_masked, level)):
        raise FeedError(
            "the data has masked elements, and a tensor has no mask.",
            fix="say what stands in for them, as with array.filled(0).",
        )


def _holds_arrays(lists: Any) -> bool:
    """Judged by the first item, so that long lists of numbers are not gone through twice."""
    for _ in range(MOST_AXES):
        if isinstance(lists, list | tuple) and lists:
            lists = lists[0]
        else:
            break
    return isinstance(lists, np.ndarray | np.generic)


def _as_float(item: Any) -> float:
    try:
        return float(item)
    except (TypeError, ValueError, OverflowError):
        raise FeedError(
            f"the data holds {'None' if item is None else f'a {type(item).__name__}'} "
            "in place of a number.",
            fix="give a NumPy array, or nested lists of numbers.",
        ) from None


def _first_misfit(data: Any) -> str:
    """Where nested lists first differ in length."""
    level = [data]
    for depth in range(MOST_AXES):
        sizes = list(dict.fromkeys(len(item) if _is_nested(item) else None for item in level))
        if len(sizes) > 1:
            first, other = ("is a number" if n is None else f"has length {n}" for n in sizes[:2])
            return f"at depth {depth}, one item {first} and another {other}"
        if sizes == [None]:
            break
        level = [part for item in level for part in item]
    return ""


def _is_nested(item: Any) -> bool:
    return isinstance(item, list | tuple | range) or getattr(item, "ndim", 0) > 0
