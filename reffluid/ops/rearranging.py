"""Ops that move or repeat the elements of one tensor."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_shape
from .linear import LinearInX


@op("transpose2")
class Transpose(LinearInX):
    """Axis i of the result is axis `axis[i]` of X. The LoD is always dropped."""

    axis: tuple[int, ...] = ()

    def order(self, rank: int) -> list[int]:
        order = [positive_axis(axis, rank) for axis in self.axis]
        if sorted(order) != list(range(rank)):
            raise ShapeError(
                f"{list(self.axis)} is not an order of the {rank} axes of x.",
                fix=f"list each axis from 0 to {rank - 1} once.",
            )
        return order

    def infer(self, x: VarType) -> VarType:
        return VarType(x.dtype, tuple(x.shape[axis] for axis in self.order(x.rank)))

    def forward(self, x: LoDTensor) -> LoDTensor:
        return dense(x.data.transpose(self.axis))

    def grad(self, d_out: Array) -> Array:
        return d_out.transpose(np.argsort(self.order(d_out.ndim)))


@op("transpose")
class OldTranspose(Transpose):
    """The name that `transpose2` has in older files."""


@op("reverse")
class Reverse(LinearInX):
    """Reverse the order along each of `axis`. The LoD is always dropped."""

    axis: tuple[int, ...] = ()

    def axes(self, rank: int) -> tuple[int, ...]:
        return tuple({positive_axis(axis, rank) for axis in self.axis})

    def infer(self, x: VarType) -> VarType:
        self.axes(x.rank)
        return VarType(x.dtype, x.shape)

    def forward(self, x: LoDTensor) -> LoDTensor:
        return dense(np.flip(x.data, self.axes(x.data.ndim)))

    def grad(self, d_out: Array) -> Array:
        return np.flip(d_out, self.axes(d_out.ndim))


@op("expand", overrides={"expand_times_tensor": "expand_times", "ExpandTimes": "expand_times"})
class Expand(LinearInX):
    """Tile X, `expand_times[i]` times along axis i. The LoD is kept while the size of axis 0 is.

    >>> Expand((2, 2)).forward(dense([[1, 2]])).data.tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """

    expand_times: tuple[int, ...] = ()

    def infer(self, x: VarType) -> VarType:
        times = self.expand_times or (-1,) * x.rank  # -1: the count comes as a tensor
        self._require_counts(times, x.rank, least=-1)
        shape = tuple(-1 if -1 in (n, k) else n * k for n, k in zip(x.shape, times, strict=True))
        return VarType(x.dtype, shape, x.lod_level if times[:1] in [(1,), (-1,)] else 0)

    def forward(self, x: LoDTensor) -> LoDTensor:
        self._require_counts(self.expand_times, x.data.ndim, least=0)
        return x.with_data(np.tile(x.data, self.expand_times))

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        tiles = [size for pair in zip(self.expand_times, x.shape, strict=True) for size in pair]
        return d_out.reshape(tiles).sum(tuple(range(0, len(tiles), 2)))

    def _require_counts(self, times: tuple[int, ...], rank: int, least: int) -> None:
        if len(times) != rank or min(times, default=0) < least:
            raise ShapeError(
                f"expand needs a count of 0 or more for each of {rank} axes, not {list(times)}.",
                fix="write 1 for an axis that stays as it is.",
            )


@op("diag", "Diagonal")
class Diag:
    """A square matrix of zeros, with the vector Diagonal on its diagonal. It has no LoD."""

    def infer(self, diagonal: VarType) -> VarType:
        require_shape([-1], "a vector", diagonal=diagonal)
        return VarType(diagonal.dtype, diagonal.shape * 2)

    def forward(self, diagonal: LoDTensor) -> LoDTensor:
        return dense(np.diag(diagonal.data))

    def grad(self, d_out: Array) -> Array:
        return np.diag(d_out)

    def grad_grad(self, dd_diagonal: Array) -> tuple[None, Array]:
        return None, np.diag(dd_diagonal)
