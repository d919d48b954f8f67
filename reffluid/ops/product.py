"""Matrix products."""

import math

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .broadcast import Broadcasting, unbroadcast
from .checks import fits, require_same_dtype, size_of


def _require_inner_sizes(columns: int, rows: int) -> None:
    if not fits([columns], [rows]):
        raise ShapeError(
            f"a matrix product needs one row of y per column of x, "
            f"but x has {columns} columns and y has {rows} rows.",
            fix="give x the width that y was made for.",
        )


class Bilinear:
    """For ops that are linear in X and in Y, so that `forward` and `grad` give `grad_grad`."""

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        raise NotImplementedError

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def grad_grad(
        self, x: LoDTensor, y: LoDTensor, d_out: Array, dd_x: Array, dd_y: Array
    ) -> tuple[Array, Array, Array]:
        u, v = LoDTensor(dd_x), LoDTensor(dd_y)
        return *self.grad(u, v, d_out), self.forward(u, y).data + self.forward(x, v).data


@op("mul", "X Y")
class Mul(Bilinear):
    """The matrix product behind `fc`. Keeps X's LoD.

    X is read as a matrix whose rows run over its first `x_num_col_dims` axes, and Y likewise.
    The result has those axes of X, then the remaining axes of Y.
    """

    x_num_col_dims: int = 1
    y_num_col_dims: int = 1

    def infer(self, x: VarType, y: VarType) -> VarType:
        i, j = self.x_num_col_dims, self.y_num_col_dims
        if not (0 < i < x.rank and 0 < j < y.rank):
            raise ShapeError(
                f"mul splits x after axis {i - 1} and y after axis {j - 1}, "
                "which must leave each of them some rows and some columns.",
                fix="give both at least two axes, for example with reshape.",
            )
        _require_inner_sizes(size_of(x.shape[i:]), size_of(y.shape[:j]))
        return x.but(shape=x.shape[:i] + y.shape[j:])

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        a, b = self._matrices(x, y)
        return x.with_data((a @ b).reshape(self.infer(x.type, y.type).shape))

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        a, b = self._matrices(x, y)
        d_product = d_out.reshape(len(a), b.shape[1])
        return (d_product @ b.T).reshape(x.shape), (a.T @ d_product).reshape(y.shape)

    def _matrices(self, x: LoDTensor, y: LoDTensor) -> tuple[Array, Array]:
        return as_matrix(x.data, self.x_num_col_dims), as_matrix(y.data, self.y_num_col_dims)


def as_matrix(data: Array, row_axes: int) -> Array:
    return data.reshape(math.prod(data.shape[:row_axes]), math.prod(data.shape[row_axes:]))


@op("matmul", "X Y")
class MatMul(Bilinear):
    """alpha * X @ Y over the last two axes, each transposed first if asked. Keeps X's LoD.

    Leading axes broadcast. A vector counts as a row in X and as a column in Y, and the axis that
    this adds is left out of the result. Two vectors give shape [1].
    """

    transpose_X: bool = False
    transpose_Y: bool = False
    alpha: float = 1.0

    def infer(self, x: VarType, y: VarType) -> VarType:
        a, b = self._lifted(x.shape, y.shape)
        rows, columns = a[:-3:-1] if self.transpose_X else a[-2:]
        depth, width = b[:-3:-1] if self.transpose_Y else b[-2:]
        _require_inner_sizes(columns, depth)
        batch = Broadcasting().infer(x.but(shape=a[:-2]), y.but(shape=b[:-2])).shape
        kept = [n for n, rank in [(rows, x.rank), (width, y.rank)] if rank > 1 or n != 1]
        return x.but(shape=(*batch, *kept) or (1,))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        a, b = self._matrices(x, y)
        product = x.dtype.type(self.alpha) * (a @ b)
        return x.with_data(product.reshape(self.infer(x.type, y.type).shape))

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        a, b = self._matrices(x, y)
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        d_product = self.alpha * d_out.reshape(*batch, a.shape[-2], b.shape[-1])
        d_a, d_b = unbroadcast(d_product @ b.mT, a.shape), unbroadcast(a.mT @ d_product, b.shape)
        d_x, d_y = self._transposed(d_a, d_b)
        return d_x.reshape(x.shape), d_y.reshape(y.shape)

    def _lifted(self, x: Shape, y: Shape) -> tuple[Shape, Shape]:
        return (1, 1, *x)[-max(len(x), 2) :], (*y, 1, 1)[: max(len(y), 2)]

    def _matrices(self, x: LoDTensor, y: LoDTensor) -> tuple[Array, Array]:
        a, b = self._lifted(x.shape, y.shape)
        return self._transposed(x.data.reshape(a), y.data.reshape(b))

    def _transposed(self, a: Array, b: Array) -> tuple[Array, Array]:
        return a.mT if self.transpose_X else a, b.mT if self.transpose_Y else b
