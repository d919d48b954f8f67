"""Ops that move the elements of images between channels, pixels and frames."""

import numpy as np

from ..core.errors import ProgramError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .checks import size_of
from .windows import OnImages, divided, picked, put_back


class Shuffle(OnImages):
    """Each image is reshaped, has its axes put into `order`, and is reshaped again."""

    order: Shape
    keeps_lod = False

    def shapes(self, channels: int, height: int, width: int) -> tuple[Shape, Shape]:
        """An image's shape before its axes move, and at the end."""
        raise NotImplementedError

    def infer(self, x: VarType) -> VarType:
        batch, channels, sizes = self.split_shape(x=x)
        shape = (batch, *self.shapes(channels, *sizes)[1])
        return VarType(x.dtype, shape, x.lod_level if self.keeps_lod else 0)

    def forward(self, x: LoDTensor) -> LoDTensor:
        split, joined = self.shapes(*x.shape[1:])
        moved = x.data.reshape(len(x.data), *split).transpose(self.order)
        return LoDTensor(moved.reshape(len(x.data), *joined), x.lod if self.keeps_lod else ())

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        split = (len(x.data), *self.shapes(*x.shape[1:])[0])
        d_moved = d_out.reshape([split[axis] for axis in self.order])
        return d_moved.transpose(np.argsort(self.order)).reshape(x.shape)


@op("shuffle_channel")
class ShuffleChannel(Shuffle):
    """Cut the channels into `group` runs, and take one from each run in turn. Drops the LoD.

    >>> ShuffleChannel(2).forward(dense(np.arange(6).reshape(1, 6, 1, 1))).data.ravel().tolist()
    [0, 3, 1, 4, 2, 5]
    """

    order = (0, 2, 1, 3, 4)

    group: int = 1

    def shapes(self, channels: int, height: int, width: int) -> tuple[Shape, Shape]:
        run = divided(channels, self.group, "channels", "group")
        return (self.group, run, height, width), (channels, height, width)


@op("pixel_shuffle")
class PixelShuffle(Shuffle):
    """Make each run of r * r channels into one, in which each pixel is a square of r by r.

    r is `upscale_factor`, and the channels fill the square in reading order. Drops the LoD.

    >>> PixelShuffle(2).forward(dense(np.arange(8).reshape(1, 4, 1, 2))).data.tolist()
    [[[[0, 2, 1, 3], [4, 6, 5, 7]]]]
    """

    order = (0, 1, 4, 2, 5, 3)

    upscale_factor: int = 1

    def shapes(self, channels: int, height: int, width: int) -> tuple[Shape, Shape]:
        r = self.upscale_factor
        left = divided(channels, r * abs(r), "channels", "the square of upscale_factor")
        return (left, r, r, height, width), (left, size_of([height, r]), size_of([width, r]))


@op("space_to_depth")
class SpaceToDepth(Shuffle):
    """Darknet's "reorg": [batch, c, h, w] -> [batch, c * b * b, h / b, w / b]. Keeps the LoD.

    b is `blocksize`. The order of the elements is not that of other libraries' op of this name.
    The channels are cut into b * b runs, and run k fills element k of a square of b by b for each
    pixel. That gives [batch, c / (b * b), h * b, w * b], which is then only reshaped.

    >>> SpaceToDepth(2).forward(dense(np.arange(16).reshape(1, 4, 2, 2))).data.ravel().tolist()
    [0, 4, 1, 5, 8, 12, 9, 13, 2, 6, 3, 7, 10, 14, 11, 15]
    """

    order = (0, 3, 4, 1, 5, 2)
    keeps_lod = True

    blocksize: int = 2

    def shapes(self, channels: int, height: int, width: int) -> tuple[Shape, Shape]:
        b = self.blocksize
        sizes = divided(height, b, "rows", "blocksize"), divided(width, b, "columns", "blocksize")
        run = divided(channels, b * b, "channels", "the square of blocksize")
        return (b, b, run, height, width), (size_of([channels, b, b]), *sizes)


@op("temporal_shift")
class TemporalShift(OnImages):
    """Mix the frames of clips, where each run of `seg_num` images is a clip. Keeps the LoD.

    The first `shift_ratio` of the channels come from the frame before, and as many after those
    from the next frame; both limits are rounded down. Beyond its ends a clip is zero.

    >>> clip = dense(np.arange(1, 9).reshape(2, 4, 1, 1))
    >>> TemporalShift(2).forward(clip).data.reshape(2, 4).tolist()
    [[0, 6, 3, 4], [1, 0, 7, 8]]
    """

    seg_num: int
    shift_ratio: float = 0.25

    def infer(self, x: VarType) -> VarType:
        divided(self.split_shape(x=x)[0], self.seg_num, "images", "seg_num")
        if not 0 <= self.shift_ratio <= 0.5:
            raise ProgramError(
                f"shift_ratio cannot be {self.shift_ratio}.", fix="choose it from 0 to 0.5."
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        out = picked(self._clips(x.data), self.sources(x.shape[1]), 1)
        return x.with_data(out.reshape(x.shape))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        sources = self.sources(x.shape[1])
        return put_back(self._clips(d_out), sources, 1, len(sources)).reshape(x.shape)

    def sources(self, channels: int) -> Array:
        """For each plane of a clip, the plane that it comes from, or -1."""
        shifted = np.float32(self.shift_ratio) * channels
        steps = np.zeros(channels, int)
        steps[: int(2 * shifted)] = 1
        steps[: int(shifted)] = -1
        frames = np.arange(self.seg_num)[:, None] + steps
        is_inside = (frames >= 0) & (frames < self.seg_num)
        return np.where(is_inside, frames * channels + np.arange(channels), -1).ravel()

    def _clips(self, images: Array) -> Array:
        batch, channels, *sizes = images.shape
        return images.reshape(batch // self.seg_num, self.seg_num * channels, *sizes)
