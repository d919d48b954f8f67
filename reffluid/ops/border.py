"""Surround a tensor with a constant."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor


@op("pad")
class Pad:
    """Along axis k, put `paddings[2k]` of `pad_value` before X and `paddings[2k + 1]` after it.

    The LoD is kept while axis 0 is untouched.

    >>> Pad((0, 0, 1, 2), 9).forward(dense([[1, 2]])).data.tolist()
    [[9, 1, 2, 9, 9]]
    """

    paddings: tuple[int, ...] = ()
    pad_value: float = 0.0

    def infer(self, x: VarType) -> VarType:
        if len(self.paddings) != 2 * x.rank or min(self.paddings, default=0) < 0:
            raise ShapeError(
                f"a tensor of rank {x.rank} cannot be padded by {list(self.paddings)}.",
                fix="give two numbers of 0 or more for each axis: before it, and after it.",
            )
        sizes = zip(x.shape, self._pairs(), strict=True)
        return x.but(shape=tuple(-1 if size < 0 else size + sum(pair) for size, pair in sizes))

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.pad(x.data, self._pairs(), constant_values=self.pad_value))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        starts = zip(self.paddings[::2], x.shape, strict=True)
        return d_out[tuple(slice(start, start + size) for start, size in starts)]

    def _pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.paddings[::2], self.paddings[1::2], strict=True))
