"""Ops on the diagonals of matrices. Diagonal k holds the elements [i, i + k]."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import TypeCode, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis
from .linear import LinearInX


@op("eye", "")
class Eye:
    """Zeros, with ones on diagonal 0. It is square if `num_columns` is -1."""

    num_rows: int
    num_columns: int = -1
    dtype: int = TypeCode.FP32

    def infer(self) -> VarType:
        shape = self.num_rows, self.num_rows if self.num_columns == -1 else self.num_columns
        if min(shape) < 0:
            raise ShapeError(
                f"eye cannot have shape {list(shape)}.", fix="give sizes of 0 or more."
            )
        return VarType(as_dtype(self.dtype), shape)

    def forward(self) -> LoDTensor:
        rows, columns = self.infer().shape
        return dense(np.eye(rows, columns), as_dtype(self.dtype))


@op("tril_triu")
class Triangle(LinearInX):
    """In each matrix of the last two axes, zero all that lies above `diagonal` if `lower`.

    Otherwise zero all that lies below it. Keeps the LoD.

    >>> Triangle(lower=False, diagonal=1).forward(dense([[1, 2], [3, 4]])).data.tolist()
    [[0, 2], [0, 0]]
    """

    lower: bool
    diagonal: int = 0

    def infer(self, x: VarType) -> VarType:
        if x.rank < 2:
            raise ShapeError(
                "a triangle is cut from a matrix, but x has fewer than two axes.",
                fix="add an axis with unsqueeze.",
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data((np.tril if self.lower else np.triu)(x.data, self.diagonal))

    def grad(self, d_out: Array) -> Array:
        return self.forward(dense(d_out)).data


@with_attributes
class OnDiagonal:
    """Works on diagonal `offset` of the matrices that the axes `dim1` and `dim2` span."""

    offset: int = 0
    dim1: int = -2
    dim2: int = -1

    def plane(self, rank: int) -> tuple[int, int]:
        """The axis that counts the matrices' rows, and the one that counts their columns."""
        rows, columns = positive_axis(self.dim1, rank), positive_axis(self.dim2, rank)
        if rows == columns:
            raise ShapeError(
                f"dim1={self.dim1} and dim2={self.dim2} are the same axis.",
                fix="name two different axes.",
            )
        return rows, columns

    def diagonals(self, x: Array) -> Array:
        """They lie along a new last axis, in place of the plane."""
        return x.diagonal(self.offset, *self.plane(x.ndim))

    def placed(self, diagonals: Array, shape: tuple[int, ...]) -> Array:
        """Zeros of this shape, but for the diagonals."""
        out = np.zeros(shape, diagonals.dtype)
        steps = np.arange(self.diagonals(out).shape[-1])
        matrices = np.moveaxis(out, self.plane(out.ndim), (-2, -1))
        matrices[..., steps + max(-self.offset, 0), steps + max(self.offset, 0)] = diagonals
        return out


@op("diag_embed", "Input")
class DiagEmbed(OnDiagonal):
    """Make each vector along the last axis into diagonal `offset` of a square matrix of zeros.

    Axis `dim1` of the result counts the matrices' rows, and `dim2` their columns. It has no LoD.

    >>> DiagEmbed(offset=1).forward(dense([1, 2])).data.tolist()
    [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
    """

    def infer(self, input: VarType) -> VarType:
        plane = self.plane(input.rank + 1)
        *shape, length = input.shape
        for axis in sorted(plane):
            shape.insert(axis, -1 if length == -1 else length + abs(self.offset))
        return VarType(input.dtype, tuple(shape))

    def forward(self, input: LoDTensor) -> LoDTensor:
        return dense(self.placed(input.data, self.infer(input.type).shape))

    def grad(self, d_out: Array) -> Array:
        return self.diagonals(d_out).copy()

    def grad_grad(self, dd_input: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_input)).data


@op("trace", "Input")
class Trace(OnDiagonal):
    """The sum of diagonal `offset` of each matrix that the axes `dim1` and `dim2` span.

    The earlier of those axes counts the rows, whichever is named first. Both are removed, and
    removing all gives shape [1]. The result has no LoD.

    >>> Trace(offset=1).forward(dense([[1, 2, 3], [4, 5, 6]])).data.tolist()
    [8]
    """

    def plane(self, rank: int) -> tuple[int, int]:
        plane = super().plane(rank)
        return min(plane), max(plane)

    def infer(self, input: VarType) -> VarType:
        plane = self.plane(input.rank)
        kept = tuple(size for axis, size in enumerate(input.shape) if axis not in plane)
        return VarType(input.dtype, kept or (1,))

    def forward(self, input: LoDTensor) -> LoDTensor:
        return dense(np.atleast_1d(self.diagonals(input.data).sum(-1)), input.dtype)

    def grad(self, input: LoDTensor, d_out: Array) -> Array:
        return self.placed(d_out[..., None], input.shape)

    def grad_grad(self, dd_input: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_input)).data
