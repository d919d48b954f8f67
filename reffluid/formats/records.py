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
from ..core.types import BOOL, Shape, as_code, as_dtype
from ..core.values import Array, LoDTensor
from . import mistaken, schema
from .errors import damaged, too_new
from .limits import check_read, check_written

VERSION = 0

_LATER_VERSIONS = range(VERSION + 1, 256)  # a larger number is the start of some other file
_LONGEST_DESCRIPTION = 4096


def encode(tensor: LoDTensor) -> Iterator[bytes]:
    """A tensor's record, in pieces.

    >>> record = b"".join(encode(ragged([[1, 2], [3]], "int64")))
    >>> print(RecordReader(io.BytesIO(record), "the example").read("ids"))
    int64[3], lengths [2, 1]
    """
    check_written("a tensor", len(tensor.lod), "LoD levels")
    yield struct.pack("<IQ", VERSION, len(tensor.lod))
    for offsets in tensor.lod:
        yield struct.pack(f"<Q{len(offsets)}Q", 8 * len(offsets), *offsets)
    desc = schema.new("TensorDesc", data_type=as_code(tensor.dtype), dims=tensor.shape)
    yield struct.pack("<Ii", VERSION, desc.ByteSize()) + desc.SerializeToString()
    yield tensor.data.astype(tensor.dtype.newbyteorder("<"), copy=False).tobytes()


def elements_of(data: bytes, dtype: np.dtype) -> Array:
    """Kernels count and index with booleans, so those come as 0 or 1 whatever the file holds."""
    return np.frombuffer(data, np.uint8) != 0 if dtype == BOOL else np.frombuffer(data, dtype)


class RecordReader:
    """Reads the records of one file, and believes no size that the file is too short for."""

    def __init__(self, file: BinaryIO, source: str) -> None:
        self._file, self._source = file, source
        self._left = file.seek(0, io.SEEK_END)
        self._name = ""
        file.seek(0)
        self._head = file.read(mistaken.HEAD)
        file.seek(0)

    def read(self, name: str) -> LoDTensor:
        """The next record, which holds the variable `name`."""
        self._name = name
        with mistaken.expecting(mistaken.TENSORS, self._source, self._head):
            return self._read_record()

    def _read_record(self) -> LoDTensor:
        self._read_version()
        levels = self._number("<Q")
        self._require(8 * levels)
        check_read(self._source, levels, "LoD levels")
        lod = tuple(self._read_offsets() for _ in range(levels))
        self._read_version()
        data_type, shape = self._read_description()
        try:
            dtype = as_dtype(data_type)
            lods.check(lod, (*shape, 0)[0])
        except (DTypeError, LoDError) as error:
            raise self._damaged(f"is invalid, as {error.cause.rstrip('.')}") from None
        elements = self._take(math.prod(shape) * dtype.itemsize)
        try:
            data = elements_of(elements, dtype.newbyteorder("<")).reshape(shape)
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
        if (version := self._number("<I")) in _LATER_VERSIONS:
            raise too_new(self._source, version, VERSION)
        if version != VERSION:
            raise self._damaged("does not start as a tensor does")

    def _read_description(self) -> tuple[int, Shape]:
        if (size := self._number("<I")) > _LONGEST_DESCRIPTION:
            raise self._damaged(f"takes {size} bytes to give its element type and shape")
        desc = schema.parse("TensorDesc", self._take(size), self._source)
        check_read(self._source, len(shape := tuple(desc.dims)), "axes")
        if not desc.HasField("data_type") or min(shape, default=0) < 0:
            raise self._damaged(f"has no valid element type and shape ({lods.abridge(shape)})")
        return desc.data_type, shape

    def _read_offsets(self) -> Offsets:
        size = self._number("<Q")
        if size % 8:
            raise self._damaged(f"has a LoD level of {size} bytes")
        return struct.unpack(f"<{size // 8}Q", self._take(size))

    def _number(self, layout: str) -> int:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def _take(self, size: int) -> bytes:
        self._require(size)
        data = self._file.read(size)
        if len(data) < size:
            raise self._damaged("was cut short while it was being read")
        self._left -= size
        return data

    def _require(self, size: int) -> None:
        if size > self._left:
            needed = size if size < 2**64 else "over 2**64"
            raise self._damaged(f"is cut short, with {self._left} bytes left of {needed} needed")

    def _damaged(self, why: str) -> FileError:
        return damaged(self._source, f"the record of {self._name:.80} {why}")
