"""Ops that give the same elements another shape."""

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .checks import positive_axis, size_of


class Reshaping:
    """The elements keep their row-major order. The LoD is kept while the size of axis 0 is."""

    def new_shape(self, old: Shape) -> Shape:
        raise NotImplementedError

    def infer(self, x: VarType) -> VarType:
        shape = self.new_shape(x.shape)
        return VarType(x.dtype, shape, x.lod_level if shape[:1] == x.shape[:1] else 0)

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(x.data.reshape(self.new_shape(x.shape)))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return d_out.reshape(x.shape)

    def grad_grad(self, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x.reshape(out.shape)


@op("reshape2", overrides={"Shape": "shape", "ShapeTensor": "shape"})
class Reshape(Reshaping):
    """Take `shape`, where 0 copies X's size on that axis, and one -1 takes up the rest.

    >>> Reshape((0, -1, 2)).new_shape((5, 6)), Reshape((0, -1, 2)).new_shape((-1, 6))
    ((5, 3, 2), (-1, 3, 2))
    """

    shape: tuple[int, ...] = ()

    def new_shape(self, old: Shape) -> Shape:
        copied = [axis for axis, size in enumerate(self.shape[: len(old)]) if size == 0]
        new = [old[axis] if axis in copied else size for axis, size in enumerate(self.shape)]
        # Copied axes cancel out, so the rest may be known even when they are not.
        elements = size_of([size for axis, size in enumerate(old) if axis not in copied])
        listed = [size for axis, size in enumerate(self.shape) if axis not in copied]
        given = size_of([size for size in listed if size != -1])
        if elements == -1 or listed.count(-1) > 1:  # sizes that come as tensors are -1 for now
            return tuple(new)
        if -1 in listed and given > 0 and elements % given == 0:
            new[self.shape.index(-1)] = elements // given
        elif -1 in listed or given != elements or min(listed, default=0) < 0:
            raise self._misfit(old)
        return tuple(new)

    def forward(self, x: LoDTensor) -> LoDTensor:
        if self.shape.count(-1) > 1:
            raise self._misfit(x.shape)
        return super().forward(x)

    def _misfit(self, old: Shape) -> ShapeError:
        return ShapeError(
            f"a tensor of shape {list(old)} cannot be reshaped to {list(self.shape)}.",
            fix="keep the number of elements; write -1 for the one size that varies.",
        )


@op("squeeze2")
class Squeeze(Reshaping):
    """Remove `axes`, which must have size 1. With no axes given, remove every axis of size 1."""

    axes: tuple[int, ...] = ()

    def new_shape(self, old: Shape) -> Shape:
        axes = [positive_axis(axis, len(old)) for axis in self.axes]
        for axis in axes:
            if old[axis] not in (1, -1):
                raise ShapeError(
                    f"squeeze can only remove an axis of size 1, but axis {axis} has {old[axis]}.",
                    fix="leave that axis in place, or reduce it to one element first.",
                )
        axes = axes or [axis for axis, size in enumerate(old) if size == 1]
        return tuple(size for axis, size in enumerate(old) if axis not in axes)


@op("unsqueeze2", overrides={"AxesTensorList": "axes", "AxesTensor": "axes"})
class Unsqueeze(Reshaping):
    """Insert an axis of size 1 at each of `axes` in turn."""

    axes: tuple[int, ...] = ()

    def new_shape(self, old: Shape) -> Shape:
        new = list(old)
        for axis in self.axes:
            new.insert(positive_axis(axis, len(new) + 1), 1)
        return tuple(new)


@op("flatten2")
class Flatten(Reshaping):
    """A matrix whose rows run over the axes before `axis`, and whose columns over the others."""

    axis: int = 1

    def new_shape(self, old: Shape) -> Shape:
        if not 0 <= self.axis <= len(old):
            raise ShapeError(
                f"a tensor of rank {len(old)} cannot be flattened at axis {self.axis}.",
                fix=f"use an axis from 0 to {len(old)}.",
            )
        return size_of(old[: self.axis]), size_of(old[self.axis :])


@op("reshape", overrides={"Shape": "shape", "ShapeTensor": "shape"})
class OldReshape(Reshape):
    """The name that `reshape2` has in older files."""


@op("squeeze")
class OldSqueeze(Squeeze):
    """The name that `squeeze2` has in older files."""


@op("unsqueeze", overrides={"AxesTensorList": "axes", "AxesTensor": "axes"})
class OldUnsqueeze(Unsqueeze):
    """The name that `unsqueeze2` has in older files."""


@op("flatten")
class OldFlatten(Flatten):
    """The name that `flatten2` has in older files."""
