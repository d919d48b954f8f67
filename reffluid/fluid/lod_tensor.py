"""`fluid.lod_tensor`: make tensors to feed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import lod as lods
from ..core.conversion import has_dtype, numbers_in
from ..core.errors import LoDError
from ..core.scope import Tensor

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: object
) -> Tensor:
    """A tensor of the rows `data`, grouped by one list of lengths per level.

    `data` may also be a list of sequences. Their elements then become rows with a last axis of 1.
    """
    levels, tensor = lods.as_levels(recursive_seq_lens), Tensor()
    is_listed = isinstance(data, list | tuple) or (
        isinstance(data, np.ndarray) and data.dtype.kind == "O" and data.ndim == 1
    )
    if is_listed and levels and _lengths(data) == levels[-1]:
        rows = [row for sequence in data for row in sequence]
        tensor.set(numbers_in(rows)[..., None])
        if not (rows and has_dtype(rows[0])):
            tensor._untyped = tensor._held().data
    elif is_listed and levels and len(data) != sum(levels[-1]) and (found := _lengths(data)):
        raise LoDError(
            f"the listed sequences have lengths {lods.abridge(found)}, not the ones given.",
            fix="pass [[len(s) for s in data]], or pass the rows as a NumPy array.",
        )
    else:
        tensor.set(data)
    tensor.set_recursive_sequence_lengths(levels)
    return tensor


def _lengths(items: Any) -> tuple[int, ...] | None:
    """None if the items are not sequences."""
    try:
        return tuple(map(len, items))
    except TypeError:
        return None


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]],
    base_shape: Sequence[int],
    place: object,
    low: int,
    high: int,
) -> Tensor:
    """Rows of shape `base_shape` with int64 values from `low` to `high`, both included."""
    levels = lods.as_levels(recursive_seq_lens)
    lods.check(lods.from_lengths(levels), None)
    shape = (sum(levels[-1]), *base_shape)
    rows = np.random.randint(low, high + 1, shape).astype(np.int64)
    return create_lod_tensor(rows, levels, place)
