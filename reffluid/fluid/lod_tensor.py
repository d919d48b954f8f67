"""`fluid.lod_tensor`: make tensors to feed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError
from ..core.scope import Tensor

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: object
) -> Tensor:
    """A tensor of the rows `data`, grouped by one list of lengths per level.

    `data` may also be a list of sequences. Their elements then become rows with a last axis of 1.
    """
    if isinstance(data, list):
        lengths = [len(sequence) for sequence in data]
        if [lengths] != [list(level) for level in recursive_seq_lens[-1:]]:
            raise LoDError(
                f"the listed sequences have lengths {lods.abridge(lengths)}, not the ones given.",
                fix="pass [[len(s) for s in data]], or pass the rows as a NumPy array.",
            )
        data = np.array([row for sequence in data for row in sequence])[..., None]
    tensor = Tensor()
    tensor.set(data)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]],
    base_shape: Sequence[int],
    place: object,
    low: int,
    high: int,
) -> Tensor:
    """Rows of shape `base_shape` with int64 values from `low` to `high`, both included."""
    shape = (sum(recursive_seq_lens[-1]), *base_shape)
    rows = np.random.randint(low, high + 1, shape).astype(np.int64)
    return create_lod_tensor(rows, recursive_seq_lens, place)
