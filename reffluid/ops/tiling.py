"""Ops that mirror, rotate or repeat a tensor along its axes."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .broadcast import unbroadcast
from .checks import positive_axis, require_same_dtype, require_shape
from .linear import LinearInX
from .rearranging import Expand, Reverse


@op("flip")
class Flip(LinearInX):
    """`reverse` along each of `dims`, but X's LoD is kept as it is."""

    dims: tuple[int, ...]

    def infer(self, x: VarType) -> VarType:
        if len(Reverse(self.dims).axes(x.rank)) != len(self.dims):
            raise ShapeError(
                f"the axes {list(self.dims)} name one axis twice.", fix="list each axis once."
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.flip(x.data, self.dims))

    def grad(self, d_out: Array) -> Array:
        return np.flip(d_out, self.dims)


@op("roll")
class Roll(LinearInX):
    """Move the elements `shifts[k]` places on along axis `dims[k]`. Keeps the LoD as it is.

    What passes the end comes back in at the start.

    >>> Roll(shifts=(1,), dims=(0,)).forward(dense([1, 2, 3])).data.tolist()
    [3, 1, 2]
    """

    shifts: tuple[int, ...] = ()
    dims: tuple[int, ...] = ()

    def infer(self, x: VarType) -> VarType:
        if len(self.shifts) != len(self.dims) or not self.dims:
            raise ShapeError(
                f"roll got {len(self.shifts)} shifts for {len(self.dims)} axes.",
                fix="give one shift for each of dims, or a single shift without dims.",
            )
        for axis in self.dims:
            positive_axis(axis, x.rank)
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.roll(x.data, self.shifts, self.dims))

    def grad(self, d_out: Array) -> Array:
        return np.roll(d_out, np.negative(self.shifts), self.dims)


@op("expand_as", "X target_tensor", differentiable="X")
class ExpandAs:
    """Tile X until it has the shape of `target_tensor`. The result has no LoD.

    >>> ExpandAs().forward(dense([[1, 2]]), dense([[0, 0, 0, 0], [0, 0, 0, 0]])).data.tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """

    def infer(self, x: VarType, target_tensor: VarType) -> VarType:
        sizes = zip(x.shape, target_tensor.shape, strict=False)
        leftovers = [n % m if m else n for m, n in sizes if -1 not in (m, n)]
        if x.rank != target_tensor.rank or any(leftovers):
            raise ShapeError(
                f"shape {list(x.shape)} cannot be tiled to {list(target_tensor.shape)}.",
                fix="give both as many axes, with each size of x dividing that of the target.",
            )
        return VarType(x.dtype, target_tensor.shape)

    def forward(self, x: LoDTensor, target_tensor: LoDTensor) -> LoDTensor:
        return dense(self._expand(x, target_tensor).forward(x).data)

    def grad(self, x: LoDTensor, target_tensor: LoDTensor, d_out: Array) -> Array:
        return self._expand(x, target_tensor).grad(x, d_out)

    def grad_grad(self, target_tensor: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x), target_tensor).data

    def _expand(self, x: LoDTensor, target: LoDTensor) -> Expand:
        return Expand(tuple(n // max(m, 1) for m, n in zip(x.shape, target.shape, strict=True)))


@op("meshgrid", "X*", "Out*")
class MeshGrid:
    """For vectors of sizes n0, n1, ..., grids of shape [n0, n1, ...], without LoD.

    Grid k has vector k along axis k, and repeats it along the others.

    >>> [grid.data.tolist() for grid in MeshGrid().forward([dense([1, 2]), dense([3, 4])])]
    [[[1, 1], [2, 2]], [[3, 4], [3, 4]]]
    """

    def infer(self, x: list[VarType]) -> list[VarType]:
        for vector in x:
            require_shape([-1], "a vector", x=vector)
        return [VarType(x[0].dtype, tuple(vector.shape[0] for vector in x))] * len(x)

    def forward(self, x: list[LoDTensor]) -> list[LoDTensor]:
        require_same_dtype(x=x)
        return list(map(dense, np.meshgrid(*(vector.data for vector in x), indexing="ij")))

    def grad(self, d_out: list[Array]) -> list[Array]:
        along_last = (np.moveaxis(d_grid, axis, -1) for axis, d_grid in enumerate(d_out))
        return [unbroadcast(d_grid, d_grid.shape[-1:]) for d_grid in along_last]

    def grad_grad(self, dd_x: list[Array]) -> tuple[None, list[Array]]:
        return None, [grid.data for grid in self.forward(list(map(dense, dd_x)))]
