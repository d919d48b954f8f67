"""What is known of a variable without its value: element type, shape and LoD depth."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .errors import DTypeError, ShapeError

Shape = tuple[int, ...]
"""Sizes per axis. At build time, -1 is a size that only a run will tell."""


class TypeCode(enum.IntEnum):
    """Fluid's `core.VarDesc.VarType`: element types and kinds of variable, as files number them."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    LOD_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21

    def __repr__(self) -> str:
        return f"VarType.{self.name}"

    __str__ = __repr__


BOOL, INT32, INT64, FLOAT32, FLOAT64 = (
    np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64")
)

_DTYPES: dict[int, np.dtype] = {
    TypeCode.BOOL: BOOL,
    TypeCode.INT8: np.dtype("int8"),
    TypeCode.UINT8: np.dtype("uint8"),
    TypeCode.INT16: np.dtype("int16"),
    TypeCode.INT32: INT32,
    TypeCode.INT64: INT64,
    TypeCode.FP16: np.dtype("float16"),
    TypeCode.FP32: FLOAT32,
    TypeCode.FP64: FLOAT64,
}
_CODES = {dtype: TypeCode(code) for code, dtype in _DTYPES.items()}


def as_dtype(spelling: Any) -> np.dtype:
    """The NumPy dtype for a name, a NumPy or Python type, or a TypeCode."""
    try:
        dtype = _DTYPES[spelling] if isinstance(spelling, int) else np.dtype(spelling)
        return _DTYPES[_CODES[dtype.newbyteorder("=")]]
    except (KeyError, TypeError):
        raise DTypeError(
            f"{spelling!r} is not an element type that Fluid has.",
            fix=f"use one of {', '.join(map(str, _CODES))}.",
        ) from None


def as_shape(sizes: Any) -> Shape:
    """The shape for a list of sizes, in which None stands for -1."""
    if not isinstance(sizes, Iterable):
        raise ShapeError(f"{sizes!r} is not a shape.", fix="give a list of sizes, such as [3].")
    return tuple(-1 if size is None else int(size) for size in sizes)


def as_code(spelling: Any) -> TypeCode:
    return _CODES[as_dtype(spelling)]


@dataclass(frozen=True)
class VarType:
    """The type of a variable or a value. For a tensor array, it describes the elements."""

    dtype: np.dtype
    shape: Shape = ()
    lod_level: int = 0
    kind: TypeCode = TypeCode.LOD_TENSOR

    @property
    def rank(self) -> int:
        return len(self.shape)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def __str__(self) -> str:
        if self.kind == TypeCode.LOD_RANK_TABLE:
            return "a rank table"
        array = "an array of " if self.kind == TypeCode.LOD_TENSOR_ARRAY else ""
        lod = f", lod_level {self.lod_level}" if self.lod_level else ""
        return f"{array}{self.dtype}{list(self.shape)}{lod}"
