"""Ops that join tensors along an axis, or cut one apart."""

import numpy as np

from ..core import lod as lods
from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .checks import common_shape, fits, positive_axis, require_same_dtype


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@op("concat", "X*", overrides={"AxisTensor": "axis"})
class Concat:
    """Join tensors that differ only along `axis`.

    LoD: along axis 0, inputs of one depth have their LoDs joined. Otherwise it is the first's.
    """

    axis: int = 0

    def infer(self, x: list[VarType]) -> VarType:
        axis = positive_axis(self.axis, x[0].rank)
        others = [resized(part.shape, axis, -1) for part in x]
        if not all(part.rank == x[0].rank for part in x) or not all(
            fits(shape, others[0]) for shape in others
        ):
            raise ShapeError(
                f"tensors joined along axis {axis} must agree in every other size.",
                fix="join along the axis in which they differ, or reshape them first.",
            )
        sizes = [part.shape[axis] for part in x]
        return x[0].but(
            shape=resized(common_shape(others), axis, -1 if -1 in sizes else sum(sizes))
        )

    def forward(self, x: list[LoDTensor]) -> LoDTensor:
        require_same_dtype(x=x)
        data = np.concatenate([part.data for part in x], self.axis)
        if self.axis % data.ndim == 0 and len({len(part.lod) for part in x}) == 1:
            return LoDTensor(data, lods.join([part.lod for part in x]))
        return x[0].with_data(data)

    def grad(self, x: list[LoDTensor], d_out: Array) -> list[Array]:
        return np.split(d_out, np.cumsum([part.shape[self.axis] for part in x])[:-1], self.axis)

    def grad_grad(self, dd_x: list[Array]) -> tuple[None, Array]:
        return None, np.concatenate(dd_x, self.axis)


@op("split", "X", "Out*", overrides={"AxisTensor": "axis", "SectionsTensorList": "sections"})
class Split:
    """Cut X along `axis` into `num` equal parts, or into `sections`, where one -1 is the rest.

    The parts keep the LoD, unless they are cut along axis 0.
    """

    num: int = 0
    sections: tuple[int, ...] = ()
    axis: int = 0

    def sizes(self, whole: int) -> list[int]:
        """The size of each part, for an axis of size `whole`."""
        sizes = list(self.sections) or [whole // max(self.num, 1)] * self.num
        if whole == -1 or sizes.count(-1) > 1:
            return sizes
        rest = whole - sum(size for size in sizes if size != -1)
        sizes = [rest if size == -1 else size for size in sizes]
        if sum(sizes) != whole or min(sizes, default=-1) < 0:
            parts = (
                f"sections {list(self.sections)}" if self.sections else f"{self.num} equal parts"
            )
            raise ShapeError(
                f"axis {self.axis} has size {whole}, which cannot be split into {parts}.",
                fix="choose parts that add up to that size.",
            )
        return sizes

    def infer(self, x: VarType) -> list[VarType]:
        axis = positive_axis(self.axis, x.rank)
        return [
            VarType(x.dtype, resized(x.shape, axis, size), x.lod_level if axis else 0)
            for size in self.sizes(x.shape[axis])
        ]

    def forward(self, x: LoDTensor) -> list[LoDTensor]:
        ends = np.cumsum(self.sizes(x.shape[self.axis]))
        return [x.with_data(part) for part in np.split(x.data, ends[:-1], self.axis)]

    def grad(self, d_out: list[Array]) -> Array:
        return np.concatenate(d_out, self.axis)

    def grad_grad(self, dd_x: Array) -> tuple[None, list[Array]]:
        return None, [part.data for part in self.forward(LoDTensor(dd_x))]
