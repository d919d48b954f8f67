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
        if whole == -1:
            return sizes
        rest = whole - sum(size for size in sizes if size != -1)
        sizes = [rest if size == -1 else size for size in sizes]
        if sum(sizes) != whole or self.sections.count(-1) > 1 or min(sizes, default=-1) < 0:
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
        undecided = self.sections.count(-1) > 1  # sizes that come as tensors are -1 for now
        return [
            VarType(x.dtype, resized(x.shape, axis, size), x.lod_level if axis else 0)
            for size in self.sizes(-1 if undecided else x.shape[axis])
        ]

    def forward(self, x: LoDTensor) -> list[LoDTensor]:
        ends = np.cumsum(self.sizes(x.shape[self.axis]))
        return [x.with_data(part) for part in np.split(x.data, ends[:-1], self.axis)]

    def grad(self, d_out: list[Array]) -> Array:
        return np.concatenate(d_out, self.axis)

    def grad_grad(self, dd_x: Array) -> tuple[None, list[Array]]:
        return None, [part.data for part in self.forward(LoDTensor(dd_x))]


@op("stack", "X*", "Y")
class Stack:
    """Join tensors of one shape along a new axis `axis`.

    The result has the first one's LoD, unless the new axis is axis 0.
    """

    axis: int = 0

    def infer(self, x: list[VarType]) -> VarType:
        if not all(fits(part.shape, x[0].shape) for part in x):
            raise ShapeError(
                "tensors that are stacked must have one shape.",
                fix="pad them to one shape, or join them along an existing axis with concat.",
            )
        axis, shape = positive_axis(self.axis, x[0].rank + 1), common_shape(p.shape for p in x)
        return VarType(
            x[0].dtype, (*shape[:axis], len(x), *shape[axis:]), x[0].lod_level if axis else 0
        )

    def forward(self, x: list[LoDTensor]) -> LoDTensor:
        require_same_dtype(x=x)
        data = np.stack([part.data for part in x], self.axis)
        return LoDTensor(data, x[0].lod if self.axis % data.ndim else ())

    def grad(self, d_y: Array) -> list[Array]:
        return list(np.moveaxis(d_y, self.axis, 0))

    def grad_grad(self, dd_x: list[Array]) -> tuple[None, Array]:
        return None, np.stack(dd_x, self.axis)


@op("unstack", "X", "Y*")
class Unstack:
    """The `num` slices of X along `axis`, without that axis or any LoD. A vector gives [1]s."""

    num: int
    axis: int = 0

    def infer(self, x: VarType) -> list[VarType]:
        axis = positive_axis(self.axis, x.rank)
        if self.num < 1 or x.shape[axis] not in (-1, self.num):
            raise ShapeError(
                f"axis {axis} has size {x.shape[axis]}, and cannot give {self.num} tensors.",
                fix="pass that size as num; it must be at least 1, and the same on every run.",
            )
        return [VarType(x.dtype, x.shape[:axis] + x.shape[axis + 1 :] or (1,))] * self.num

    def forward(self, x: LoDTensor) -> list[LoDTensor]:
        return [LoDTensor(np.atleast_1d(part)) for part in np.moveaxis(x.data, self.axis, 0)]

    def grad(self, x: LoDTensor, d_y: list[Array]) -> Array:
        return np.stack(d_y, self.axis % x.data.ndim).reshape(x.shape)

    def grad_grad(self, dd_x: Array) -> tuple[None, list[Array]]:
        return None, [part.data for part in self.forward(LoDTensor(dd_x))]
