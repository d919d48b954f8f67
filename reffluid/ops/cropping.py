"""Ops that cut a tensor down, or fill it up, to a given shape."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense

REST = -1
"""As a size: all that follows the offset."""


@with_attributes
class Cropping:
    """The box of `shape` that starts at `offsets`, or else at 0.

    A size of -1 takes the rest of its axis. Until a run, a size that comes as a tensor is 0, such
    an offset is -1, and a whole list that comes as one is empty.
    """

    shape: tuple[int, ...] = ()
    offsets: tuple[int, ...] = ()

    def infer(self, x: VarType, y: VarType | None = None) -> VarType:
        wanted = y.shape if y else self.shape or (0,) * x.rank
        starts = self.offsets or (-1,) * x.rank
        self._require_one_per_axis(x.shape, wanted, starts)
        shape = []
        for whole, size, start in zip(x.shape, wanted, starts, strict=True):
            if min(whole, start) >= 0 and y is None and size == REST:
                size = whole - start
            if size < REST or start < -1 or 0 <= whole < max(start, 0) + max(size, 0):
                raise self._outside(x.shape, wanted)
            shape.append(size or -1)
        return VarType(x.dtype, tuple(shape))

    def forward(self, x: LoDTensor, y: LoDTensor | None = None) -> LoDTensor:
        return dense(x.data[self.box(x.shape, y.shape if y else self.shape)])

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        d_x[self.box(x.shape, d_out.shape)] = d_out
        return d_x

    def grad_grad(self, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x[self.box(dd_x.shape, out.shape)]

    def box(self, whole: Shape, wanted: Shape) -> tuple[slice, ...]:
        """The slice along each axis."""
        starts = self.offsets or (0,) * len(whole)
        self._require_one_per_axis(whole, wanted, starts)
        box = []
        for end, size, start in zip(whole, wanted, starts, strict=True):
            box.append(slice(start, end if size == REST else start + size))
            if not 0 <= start <= box[-1].stop <= end:
                raise self._outside(whole, wanted)
        return tuple(box)

    def _require_one_per_axis(self, whole: Shape, wanted: Shape, starts: Shape) -> None:
        if not len(whole) == len(wanted) == len(starts):
            raise ShapeError(
                f"x has {len(whole)} axes, but is cropped by {len(wanted)} sizes "
                f"and {len(starts)} offsets.",
                fix="give one size and one offset for each axis.",
            )

    def _outside(self, whole: Shape, wanted: Shape) -> ShapeError:
        at = f" at {list(self.offsets)}" if self.offsets else ""
        return ShapeError(
            f"a box of {list(wanted)}{at} does not lie within x, of shape {list(whole)}.",
            fix="keep each offset from 0 on, and each offset plus its size within the axis.",
        )


@op("crop", "X Y?", differentiable="X", overrides={"Offsets": "offsets"})
class Crop(Cropping):
    """A box of X, which has the shape of Y if that is given. The result has no LoD.

    >>> Crop((1, 2), (1, 1)).forward(dense([[1, 2, 3], [4, 5, 6]])).data.tolist()
    [[5, 6]]
    """


@op(
    "crop_tensor",
    "X Shape?",
    differentiable="X",
    overrides={
        **dict.fromkeys(("Shape", "ShapeTensor"), "shape"),
        **dict.fromkeys(("Offsets", "OffsetsTensor"), "offsets"),
    },
)
class CropTensor(Cropping):
    """A box of X, whose sizes and offsets may be the elements of tensors.

    The LoD is dropped, unless all sizes come as the one tensor Shape and axis 0 is left whole.
    """

    def forward(self, x: LoDTensor, shape: LoDTensor | None = None) -> LoDTensor:
        box = super().forward(x)
        return box if shape is None else x.with_data(box.data)


@op("pad_constant_like", "X Y", differentiable="Y")
class PadLike:
    """Y, followed along each axis by as much `pad_value` as gives it X's shape. Keeps X's LoD.

    >>> PadLike(9).forward(dense([[0, 0], [0, 0]]), dense([[1]])).data.tolist()
    [[1, 9], [9, 9]]
    """

    pad_value: float = 0.0

    def infer(self, x: VarType, y: VarType) -> VarType:
        if x.rank != y.rank or any(0 <= m < n for m, n in zip(x.shape, y.shape, strict=True)):
            raise ShapeError(
                "y is padded to the shape of x, so it must have x's axes and be larger along none.",
                fix="pass the larger tensor first.",
            )
        return x.but(dtype=y.dtype)

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        out = np.full(x.shape, self.pad_value).astype(y.dtype)
        out[tuple(map(slice, y.shape))] = y.data
        return x.with_data(out)

    def grad(self, y: LoDTensor, d_out: Array) -> Array:
        return d_out[tuple(map(slice, y.shape))]

    def grad_grad(self, x: LoDTensor, dd_y: Array) -> tuple[None, Array]:
        return None, PadLike().forward(x, dense(dd_y)).data
