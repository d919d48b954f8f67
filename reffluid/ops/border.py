"""Put a border around a tensor, or cut one off."""

import math
from typing import Literal

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .windows import Layout, OnImages, as_planes, picked, put_back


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
