"""Tensor records. A parameter file holds one, and a combined file several, back to back.

A record is little-endian:

    u32 0 | u64 LoD levels | per level: u64 byte count, u64 offsets
    u32 0 | i32 byte count | a TensorDesc message | the elements, row-major
"""

import io
import math
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..core import lod as lods
from ..core.errors import DTypeError, FileError, LoDError
from ..core.lod import Offsets
from ..core.types import as_code, as_dtype
from ..core.values import LoDTensor
from . import schema
from .errors import damaged

VERSION = 0


def encode(tensor: LoDTensor) -> Iterator[bytes]:
    """A tensor's record, in pieces.

    >>> record = b"".join(encode(ragged([[1, 2], [3]], "int64")))
    >>> print(RecordReader(io.BytesIO(record), "the example").read("ids"))
    int64[3], lengths [2, 1]
    """
    yield struct.pack("<IQ", VERSION, len(tensor.lod))
    for offsets in tensor.lod:
        yield struct.pack(f"<Q{len(offsets)}Q", 8 * len(offsets), *offsets)
    desc = schema.new("TensorDesc", data_type=as_code(tensor.dtype), dims=tensor.shape)
    yield struct.pack("<Ii", VERSION, desc.ByteSize()) + desc.SerializeToString()
    yield tensor.data.astype(tensor.dtype.newbyteorder("<"), copy=False).tobytes()


class RecordReader:
    """Reads the records of one file, and believes no size that the file is too short for."""

    def __init__(self, file: BinaryIO, source: str) -> None:
        self._file, self._source = file, source
        self._left = file.seek(0, io.SEEK_END)
        self._name = ""
        file.seek(0)

    def read(self, name: str) -> LoDTensor:
        """The next record, which holds the variable `name`."""
        self._name = name
        self._read_version()
        levels = self._number("<Q")
        self._require(8 * levels)
        lod = tuple(self._read_offsets() for _ in range(levels))
        self._read_version()
        desc = schema.parse("TensorDesc", self._take(self._number("<I")), self._source)
        shape = tuple(desc.dims)
        if not desc.HasField("data_type") or min(shape, default=0) < 0:
            raise self._damaged(f"has no valid element type and shape ({list(shape)})")
        try:
            dtype = as_dtype(desc.data_type)
            lods.check(lod, (*shape, 0)[0])
        except (DTypeError, LoDError) as error:
            raise self._damaged(f"is invalid, as {error.cause.rstrip('.')}") from None
        elements = self._take(math.prod(shape) * dtype.itemsize)
        try:
            data = np.frombuffer(elements, dtype.newbyteorder("<")).reshape(shape)
        except ValueError:
            raise self._damaged(f"has the impossible shape {lods.abridge(shape)}") from None
        return LoDTensor(data.astype(dtype, copy=False).view(dtype), lod)  # drops the "<" mark

    def require_end(self) -> None:
        if self._left:
            raise FileError(
                f"{self._source} goes on for {self._left} bytes after "
                f"{self._name or 'the variables that were asked for'}.",
                fix="a combined file holds no names: load exactly the variables that were saved.",
            )

    def _read_version(self) -> None:
        if self._number("<I") != VERSION:
            raise self._damaged("does not start as a tensor does")

    def _read_offsets(self) -> Offsets:
        size = self._number("<Q")
        if size % 8:
            raise self._damaged(f"has a LoD level of {size} bytes")
        return struct.unpack(f"<{size // 8}Q", self._take(size))

    def _number(self, layout: str) -> int:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def _take(self, size: int) -> bytes:
        self._require(size)
        self._left -= size
        return self._file.read(size)

    def _require(self, size: int) -> None:
        if size > self._left:
            needed = size if size < 2**64 else "over 2**64"
            raise self._damaged(f"is cut short, with {self._left} bytes left of {needed} needed")

    def _damaged(self, why: str) -> FileError:
        return damaged(self._source, f"the record of {self._name} {why}")
