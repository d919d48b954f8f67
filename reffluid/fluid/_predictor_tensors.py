"""The tensors that a predictor takes and gives."""

import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ..core import lod as lods
from ..core.conversion import converted, naming, numbers_in
from ..core.errors import DTypeError, FeedError, UnsetError, UnsupportedError
from ..core.scope import Tensor
from ..core.types import FLOAT32, INT32, INT64
from ..core.values import Array

_NUMPY_DTYPES = FLOAT32, INT64, INT32
"""In PaddleDType's order. They are not matched by name, which NumPy is slow to work out."""


class PaddleDType(enum.IntEnum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2

    @property
    def _numpy(self) -> np.dtype:
        return _NUMPY_DTYPES[self]

    @classmethod
    def _of(cls, dtype: np.dtype) -> "PaddleDType":
        if dtype not in _NUMPY_DTYPES:
            raise UnsupportedError(
                f"a predictor's tensors hold float32, int64 or int32, not {dtype}.",
                fix="cast the target before saving, or run the model with load_inference_model.",
            )
        return cls(_NUMPY_DTYPES.index(dtype))

    def __str__(self) -> str:
        return f"PaddleDType.{self.name}"


def _as_supported(data: npt.ArrayLike) -> Array:
    """In one of the three dtypes. Other floats become float32, and small integers int32."""
    array = numbers_in(data)
    if array.dtype in _NUMPY_DTYPES:
        return array
    if array.dtype.kind not in "biuf":
        raise DTypeError(
            f"a predictor's tensors hold numbers, not {array.dtype}.",
            fix="pass a NumPy array of float32, int64 or int32.",
        )
    if array.dtype.kind == "f":
        return array.astype("float32")
    return converted(array, INT32 if np.can_cast(array.dtype, INT32) else INT64)


class PaddleBuf:
    """Bytes with no type of their own. It takes a size, an array, or a list, read as floats."""

    def __init__(self, source: int | Sequence[float] | Array = 0) -> None:
        self._bytes = b""
        if isinstance(source, int):
            self.resize(source)
        else:
            self.reset(source)

    def reset(self, source: Sequence[float] | Array) -> None:
        typed = source if isinstance(source, np.ndarray) else converted(numbers_in(source), FLOAT32)
        self._bytes = _as_supported(typed).tobytes()

    def resize(self, size: int) -> None:
        self._bytes = self._bytes[:size].ljust(size, b"\0")

    def length(self) -> int:
        return len(self._bytes)

    def empty(self) -> bool:
        return not self._bytes

    def tolist(self, dtype: str) -> list[Any]:
        element = PaddleDType._of(np.dtype(dtype))._numpy
        return np.frombuffer(self._bytes, element, self.length() // element.itemsize).tolist()

    def float_data(self) -> list[float]:
        return self.tolist("float32")

    def int64_data(self) -> list[int]:
        return self.tolist("int64")

    def int32_data(self) -> list[int]:
        return self.tolist("int32")


class PaddleTensor:
    """`data` read as `dtype` and `shape`, with a `lod` of offsets. Each may be assigned later."""

    def __init__(
        self,
        data: npt.ArrayLike | None = None,
        name: str = "",
        lod: Iterable[Iterable[int]] = (),
        copy: bool = True,
    ) -> None:
        array = _as_supported([] if data is None else data)
        self.name = name
        self.data = PaddleBuf(array)
        self.dtype = PaddleDType._of(array.dtype)
        self.shape = [] if data is None else list(array.shape)
        self.lod = list(map(list, lods.as_levels(lod)))

    def as_ndarray(self) -> Array:
        return self._view().copy()

    def _view(self) -> Array:
        dtype, shape = PaddleDType(self.dtype)._numpy, list(self.shape)
        if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != self.data.length():
            raise FeedError(
                f"the PaddleTensor {self.name!r} is marked as {dtype}{shape}, "
                f"but its data has {self.data.length()} bytes.",
                fix="make it from a NumPy array; a PaddleBuf made from a list holds float32.",
            )
        return np.frombuffer(self.data._bytes, dtype).reshape(shape)

    def _as_feed(self, name: str) -> Tensor:
        return _tensor(name, self._view(), self.lod)

    @classmethod
    def _fetched(cls, name: str, tensor: Tensor) -> "PaddleTensor":
        array = tensor._held().data
        PaddleDType._of(array.dtype)
        return cls(array, name, tensor.lod())


class ZeroCopyTensor:
    """A predictor's handle on one of its feeds or fetches, for `zero_copy_run`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._array: Array | None = None
        self._shape: list[int] = []
        self._lod: list[list[int]] = []

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce a shape. As in Fluid, `copy_from_cpu` replaces it with its array's."""
        self._shape = list(shape)

    def copy_from_cpu(self, data: npt.ArrayLike) -> None:
        with naming(f"the feed {self._name}"):
            self._array = _as_supported(data).copy()
        self._shape = list(self._array.shape)

    def copy_to_cpu(self) -> Array:
        return self._held().copy()

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        self._lod = list(map(list, lods.as_levels(lod)))

    def lod(self) -> list[list[int]]:
        return [list(offsets) for offsets in self._lod]

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> PaddleDType:
        return PaddleDType._of(self._held().dtype)

    def _held(self) -> Array:
        if self._array is None:
            raise UnsetError(
                f"the predictor's tensor {self._name} holds no value yet.",
                fix="fill each input with copy_from_cpu, then call zero_copy_run.",
            )
        if math.prod(self._shape) != self._array.size or min(self._shape, default=0) < 0:
            raise FeedError(
                f"{self._name} was reshaped to {self._shape}, but has size {self._array.size}.",
                fix="call copy_from_cpu after reshape.",
            )
        return self._array.reshape(self._shape)

    def _as_feed(self) -> Tensor:
        return _tensor(self._name, self._held(), self._lod)

    def _receive(self, tensor: Tensor) -> None:
        self._array, self._shape, self._lod = np.asarray(tensor), tensor.shape(), tensor.lod()


def _tensor(name: str, array: Array, lod: Iterable[Iterable[int]]) -> Tensor:
    tensor = Tensor()
    tensor.set(array)
    with naming(f"the feed {name}"):
        tensor.set_lod(lod)
    return tensor
