"""The `random_crop` op, which gives its seed a first value if the scope has none."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import ShapeError
from ..core.operator import Operator
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, dense
from ..ops.checks import require_integer, require_shape, size_of
from ..ops.engine import MODULUS, RANGE, Engine
from .frame import Frame

if TYPE_CHECKING:
    from .interpreter import Interpreter


@op("random_crop", "X Seed", "Out SeedOut", differentiable="X")
class RandomCrop:
    """Cut a block of `shape` out of the last axes, at a random place for each index of the others.

    The places follow from Seed, and SeedOut is the seed for the next run. A Seed that has no value
    yet is `startup_seed`; 0 is a seed like any other. Drops the LoD.

    >>> out, seed = RandomCrop((2,)).forward(dense(np.arange(16).reshape(2, 8)), dense([5]))
    >>> out.data.tolist(), seed.data.tolist()
    ([[0, 1], [10, 11]], [14523489])
    """

    shape: tuple[int, ...]
    startup_seed: int = 0

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        [seed] = operator.input("Seed")
        if (
            interpreter.find(frame, seed) is None
            and not operator.block._var_recursive(seed).is_data
        ):
            interpreter.write(frame, seed, dense([self.startup_seed], INT64))
        interpreter.apply(operator, frame)

    def infer(self, x: VarType, seed: VarType) -> tuple[VarType, VarType]:
        require_shape((1,), "one number", seed=seed.but(shape=(size_of(seed.shape),)))
        sizes = zip(x.shape[::-1], self.shape[::-1], strict=False)
        if not 0 < len(self.shape) <= x.rank or any(m < 1 or 0 <= n < m for n, m in sizes):
            raise ShapeError(
                f"a block of {list(self.shape)} cannot be cut out of {list(x.shape)}.",
                blame="x",
                fix="give a size for each of the last axes, from 1 to the size of that axis.",
            )
        return VarType(x.dtype, x.shape[: -len(self.shape)] + self.shape), VarType(INT64, (1,))

    def forward(self, x: LoDTensor, seed: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_integer(seed=seed)
        blocks, following = self._drawn(x, seed)
        out = np.array([x.data[block] for block in blocks], x.dtype)
        return dense(out.reshape(self.infer(x.type, seed.type)[0].shape)), dense([following], INT64)

    def grad(self, x: LoDTensor, seed: LoDTensor, d_out: Array) -> Array:
        d_x, (blocks, _) = np.zeros_like(x.data), self._drawn(x, seed)
        for block, d_block in zip(blocks, d_out.reshape(-1, *self.shape), strict=True):
            d_x[block] = d_block
        return d_x

    def _drawn(self, x: LoDTensor, seed: LoDTensor) -> tuple[list[tuple[int | slice, ...]], int]:
        """The index of each block, and the next seed."""
        count = len(self.shape)
        items = list(np.ndindex(x.shape[:-count]))
        states = Engine(seed.data.item() % 2**64 % MODULUS or 1).states(len(items) * count + 1)
        choices = np.subtract(x.shape[-count:], self.shape) + 1
        starts = (states[:-1].reshape(-1, count) - 1) // ((RANGE - 1) // choices)
        blocks = [
            (*item, *map(slice, start, start + self.shape))
            for item, start in zip(items, np.minimum(starts, choices - 1), strict=True)
        ]
        return blocks, states[-1]
