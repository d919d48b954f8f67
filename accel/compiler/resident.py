"""Tensors in a device's memory, which come to the host only if someone reads their data."""

from typing import Any

import numpy as np

from reffluid.core.lod import LoD
from reffluid.core.types import Shape
from reffluid.core.values import Array, LoDTensor

Memory = Any
"""The elements of a tensor: an array, or a runtime's own object that `np.asarray` downloads."""


class Resident(LoDTensor):
    def __init__(self, memory: Memory, shape: Shape, lod: LoD) -> None:
        self.memory, self._shape = memory, shape
        self.is_stored = False
        """Whether a scope has it, and so may update its memory in place."""
        object.__setattr__(self, "lod", lod)

    @property
    def data(self) -> Array:
        return np.asarray(self.memory).reshape(self._shape)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self.memory.dtype


def memory_of(value: LoDTensor) -> Memory:
    return value.memory if isinstance(value, Resident) else value.data


def tensor_in(memory: Memory, shape: Shape, lod: LoD) -> LoDTensor:
    if isinstance(memory, np.ndarray):
        return LoDTensor(memory.reshape(shape), lod)
    return Resident(memory, shape, lod)
