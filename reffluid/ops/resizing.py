"""Resize images, one axis after another."""

from typing import Any, Literal

import numpy as np

from ..core.errors import ProgramError, ShapeError
from ..core.record import op, with_attributes
from ..core.types import FLOAT32, Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_float
from .windows import Layout, OnImages, picked, put_back

_SIZES_FROM_TENSORS: dict[str, Any] = {
    "overrides": {"Scale": "scale", "OutSize": "out_size", "SizeTensor": "out_size"}
}


@with_attributes
class Resizing(OnImages):
    """The attributes that say how large the result is, and where its pixels lie in the image.

    Its sizes come from the first that is given of: SizeTensor, OutSize, the image's sizes times
    Scale or `scale`, rounded down, and `out_d`, `out_h` and `out_w`.
    From n pixels to m, pixel k lies at k * (n - 1) / (m - 1) with `align_corners`, and else at
    k * n / m. Without `align_corners`, bicubic resizing and linear resizing with `align_mode` 0
    line up the pixels' centres instead: (k + 0.5) * n / m - 0.5. Where m is 1, either ratio is 0.
    These places are rounded to float32. Beyond its edge, the image repeats its outermost pixels.
    """

    interp_method: Literal["bilinear", "nearest", "trilinear", "bicubic"] = "bilinear"
    out_d: int = 0
    out_h: int = 0
    out_w: int = 0
    out_size: tuple[int, ...] = ()
    scale: float = 0.0
    align_corners: bool = True
    align_mode: int = 1
    data_layout: Layout = "NCHW"

    @property
    def channels_last(self) -> bool:
        return self.data_layout == "NHWC"

    def infer(self, x: VarType) -> VarType:
        if self.align_mode not in (0, 1):
            raise ProgramError(f"align_mode cannot be {self.align_mode}.", fix="use 0 or 1.")
        batch, channels, sizes = self.split_shape(x=x)
        wanted = [size if size > 0 else -1 for size in self._wanted(sizes)]
        return VarType(x.dtype, self.joined_shape(batch, channels, wanted))

    def forward(self, x: LoDTensor) -> LoDTensor:
        is_linear = self.interp_method.endswith("linear")
        if self.interp_method != "nearest" and not (is_linear and x.dtype == np.uint8):
            require_float(x=x)
        image = x.data
        for axis, size, wanted in self.changes(x.type):
            positions, weights = self.taps(size, wanted)
            if weights is None:
                image = image.take(positions[0], axis)
            else:
                image = (picked(image, positions, axis) * _along(axis, weights, x)).sum(axis)
        return dense(image, x.dtype)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        for axis, size, wanted in self.changes(x.type)[::-1]:
            positions, weights = self.taps(size, wanted)
            shares = 1 if weights is None else _along(axis, weights, x)
            d_out = put_back(np.expand_dims(d_out, axis) * shares, positions, axis, size)
        return d_out

    def changes(self, x: VarType) -> list[tuple[int, int, int]]:
        """Each axis that is resized, with its old and its new size."""
        sizes = self.split_shape(x=x)[2]
        if min(*sizes, *(wanted := self._wanted(sizes))) < 1:
            raise ShapeError(
                f"images of size {list(sizes)} cannot be resized to {list(wanted)}.",
                fix="give an out_shape or a scale that leaves at least one pixel on each axis.",
            )
        pairs = enumerate(zip(sizes, wanted, strict=True), 1 if self.channels_last else 2)
        return [(axis, old, new) for axis, (old, new) in pairs if old != new]

    def taps(self, size: int, wanted: int) -> tuple[Array, Array | None]:
        """The old pixels behind each new one, and their weights if several: [taps, wanted]."""
        corners, k = int(self.align_corners), np.arange(wanted, dtype=FLOAT32)
        ratio = np.float32((size - corners) / (wanted - corners) if wanted > 1 else 0)
        places = (ratio * k).astype(float)
        if self.interp_method == "nearest":
            return np.minimum(places + 0.5 * corners, size - 1).astype(int)[None], None
        is_cubic = self.interp_method == "bicubic"
        if not corners and (is_cubic or self.align_mode == 0):
            places = (float(ratio) * (np.arange(wanted) + 0.5) - 0.5).astype(FLOAT32).astype(float)
        places = places if is_cubic else np.maximum(places, 0)
        positions = np.floor(places) + np.array([[-1], [0], [1], [2]] if is_cubic else [[0], [1]])
        distances = abs(positions - places)
        weights = _cubic(distances) if is_cubic else 1 - distances
        return positions.clip(0, size - 1).astype(int), weights

    def _wanted(self, sizes: Shape) -> Shape:
        if len(self.out_size) not in (0, len(sizes)):
            raise ShapeError(
                f"images cannot be resized to {list(self.out_size)}.",
                fix=f"give out_shape as {len(sizes)} sizes, without the batch and the channels.",
            )
        if self.out_size:
            return self.out_size
        if 0 < self.scale < np.inf:
            return tuple(-1 if n == -1 else int(np.float32(self.scale) * n) for n in sizes)
        return (self.out_d, self.out_h, self.out_w)[-len(sizes) :]


def _cubic(distances: Array, a: float = -0.75) -> Array:
    """Keys' kernel for cubic convolution."""
    near = ((a + 2) * distances - (a + 3)) * distances**2 + 1
    far = a * (distances - 1) * (distances - 2) ** 2
    return np.where(distances <= 1, near, far)


def _along(axis: int, weights: Array, x: LoDTensor) -> Array:
    """The weights, shaped to multiply what is picked along that axis."""
    dtype = np.result_type(x.dtype, FLOAT32)
    return weights.astype(dtype).reshape(weights.shape + (1,) * (x.data.ndim - 1 - axis))


@op("bilinear_interp", **_SIZES_FROM_TENSORS)
class BilinearInterp(Resizing):
    """Resize images: along each axis, a new pixel lies on the line between its two neighbours.

    `Resizing` gives the size and the places. Drops the LoD. uint8 images are resized in float32,
    and rounded down. The four resizing ops differ only in their rank: `interp_method` decides.

    >>> BilinearInterp(out_h=1, out_w=5).forward(dense([[[[0.0, 8.0]]]])).data.tolist()
    [[[[0.0, 2.0, 4.0, 6.0, 8.0]]]]
    """


@op("trilinear_interp", **_SIZES_FROM_TENSORS)
class TrilinearInterp(Resizing):
    """`bilinear_interp` over depth, height and width."""

    dimensions = 3


@op("nearest_interp", **_SIZES_FROM_TENSORS)
class NearestInterp(Resizing):
    """`bilinear_interp`, under the name that it has when `interp_method` is "nearest".

    A new pixel is then a copy of an old one. Its place is rounded down, or with `align_corners`
    to the nearest, with halves upward.

    >>> NearestInterp("nearest", out_h=1, out_w=5).forward(dense([[[[0, 8]]]])).data.tolist()
    [[[[0, 0, 8, 8, 8]]]]
    """


@op("bicubic_interp", **_SIZES_FROM_TENSORS)
class BicubicInterp(Resizing):
    """`bilinear_interp`, under the name that it has when `interp_method` is "bicubic".

    Along each axis, a new pixel then weighs its four neighbours by Keys' kernel, with a = -0.75.
    """
