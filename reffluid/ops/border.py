"""Put a border around a tensor, or cut one off."""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import INT64, Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_integer, require_shape, size_of
from .engine import MODULUS, RANGE, Engine
from .windows import Layout, OnImages, as_planes, picked, put_back

if TYPE_CHECKING:
    from ..core.operator import Operator
    from ..reference.frame import Frame
    from ..reference.interpreter import Interpreter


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


@op("pad2d", overrides={"Paddings": "paddings"})
class Pad2d(OnImages):
    """Give each image a border: `paddings` is top, bottom, left, right. Keeps the LoD.

    The border is `pad_value`, or repeats the `edge`, or has the image `reflect`ed in its outermost
    pixels, as often as it takes. A negative padding cuts pixels off instead.

    >>> image = dense([[[[1, 2, 3]]]])
    >>> modes = "constant", "reflect", "edge"
    >>> [Pad2d((0, 0, 2, 1), mode).forward(image).data.ravel().tolist() for mode in modes]
    [[0, 0, 1, 2, 3, 0], [3, 2, 1, 2, 3, 2], [1, 1, 1, 2, 3, 3]]
    """

    paddings: tuple[int, ...] = ()
    mode: Literal["constant", "reflect", "edge"] = "constant"
    pad_value: float = 0.0
    data_format: Layout = "NCHW"

    @property
    def channels_last(self) -> bool:
        return self.data_format == "NHWC"

    def infer(self, x: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(x=x)
        padded = self._padded(sizes) if self.paddings else (-1, -1)
        return x.but(shape=self.joined_shape(batch, channels, padded))

    def forward(self, x: LoDTensor) -> LoDTensor:
        image = self.channels_first(x.data)
        out = picked(as_planes(image), self.positions(image.shape[2:]), 2, self.pad_value)
        return x.with_data(self.in_data_format(out))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        shape = self.channels_first(x.data).shape
        positions, plane = self.positions(shape[2:]), math.prod(shape[2:])
        d_planes = put_back(self.channels_first(d_out), positions, 2, plane)
        return self.in_data_format(d_planes.reshape(shape))

    def positions(self, sizes: Shape) -> Array:
        """Where in its plane each pixel of the result comes from, or -1 for `pad_value`."""
        (height, width), (top, _, left, _) = self._padded(sizes), self.paddings
        plane = np.arange(math.prod(sizes)).reshape(sizes)
        rows = picked(plane, self._inside(np.arange(height) - top, sizes[0]), 0, -1)
        return picked(rows, self._inside(np.arange(width) - left, sizes[1]), 1, -1)

    def _inside(self, places: Array, size: int) -> Array:
        if self.mode == "constant":
            return np.where((places >= 0) & (places < size), places, -1)
        if self.mode == "edge" or size == 1:
            return places.clip(0, size - 1)
        return size - 1 - abs(places % (2 * size - 2) - (size - 1))

    def _padded(self, sizes: Shape) -> Shape:
        growth = sum(self.paddings[:2]), sum(self.paddings[2:])
        pairs = list(zip(sizes, growth, strict=True))
        if len(self.paddings) != 4 or any(n == 0 or 0 < n <= -more for n, more in pairs):
            raise ShapeError(
                f"images of size {list(sizes)} cannot be padded by {list(self.paddings)}.",
                fix="give four paddings, top, bottom, left and right, that leave some pixels.",
            )
        return tuple(-1 if size == -1 else size + more for size, more in pairs)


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

    def run(self, interpreter: "Interpreter", operator: "Operator", frame: "Frame") -> None:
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
