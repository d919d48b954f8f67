"""A region's inputs: from a first run's values, to symbolic tensors for any like them."""

from collections.abc import Sequence

from reffluid.core.types import BOOL, FLOAT32, FLOAT64, INT32, INT64
from reffluid.core.values import LoDTensor

from . import primitives as p
from . import tables
from .graph import Node
from .host import INPUTS, Dim, GuardFailed, HostProgram, host, open_size, product, value_of
from .symbolic import Level, NotLowerable, Tensor

DTYPES = (FLOAT32, FLOAT64, INT32, INT64, BOOL)


class Inputs(dict[str, Tensor]):
    """By name, in the order of their numbers."""

    def __init__(self) -> None:
        self._samples: list[LoDTensor] = []

    def add(self, name: str, value: LoDTensor, open_axes: Sequence[int]) -> Tensor:
        """The sizes along `open_axes`, and the LoD, may differ from run to run."""
        if value.dtype not in DTYPES:
            raise NotLowerable(f"{name} is {value.dtype}")
        index, shape = len(self), list[Dim](value.shape)
        for axis in open_axes:
            label = f"rows({name})" if axis == 0 else f"size({name}, {axis})"
            shape[axis] = open_size(host(tables.input_size, INPUTS, index, axis), label)
        if 0 in shape:
            raise NotLowerable(f"{name} has no elements")
        lod = []
        for level in range(len(value.lod)):
            offsets = host(tables.input_offsets, INPUTS, index, level)
            count = open_size(host(tables.count_sequences, offsets), f"sequences({name})")
            lod.append(Level(offsets, count))
        row_axes = max(open_axes[-1] + 1 if open_axes else 0, len(shape) - 1)
        width = product(shape[row_axes:])
        assert isinstance(width, int)
        node = Node(p.Input(index), (), product(shape[:row_axes]), width, value.dtype)
        self._samples.append(value)
        self[name] = Tensor(node, tuple(shape), tuple(lod))
        return self[name]

    def sample(self, dim: Dim) -> int | None:
        try:
            return HostProgram([value_of(dim)]).evaluate(self._samples, lambda sequences: 1)[0]
        except (GuardFailed, IndexError, ValueError):
            return None
