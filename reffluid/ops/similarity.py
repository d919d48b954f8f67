"""Ops that compare vectors, or bring them to length 1."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .broadcast import unbroadcast
from .checks import fits, positive_axis, require_float, require_same_dtype, require_shape
from .joining import resized
from .product import as_matrix

SHORTEST_LENGTH = 1e-4


@op("norm", "X", "Out Norm")
class L2Normalize:
    """X / Norm, where Norm is sqrt(epsilon + the sum of squares along `axis`). Drops the LoD."""

    axis: int = 1
    epsilon: float = 1e-10

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        axis = positive_axis(self.axis, x.rank)
        return VarType(x.dtype, x.shape), VarType(x.dtype, resized(x.shape, axis, 1))

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_float(x=x)
        norm = np.sqrt(self._dot(x.data, x.data) + self.epsilon)
        return dense(x.data / norm), dense(norm)

    def grad(self, out: LoDTensor, norm: LoDTensor, d_out: Array, d_norm: Array) -> Array:
        return (d_out - out.data * self._dot(d_out, out.data)) / norm.data + d_norm * out.data

    def _dot(self, a: Array, b: Array) -> Array:
        return (a * b).sum(self.axis, keepdims=True)


@op("cos_sim", "X Y")
class CosineSimilarity:
    """The cosine between each row of X and that of Y, or Y's only row: [rows, ...] -> [rows, 1].

    Keeps X's LoD. A row counts as at least 1e-4 long, so a row of zeros gives 0.

    >>> CosineSimilarity().forward(dense([[3.0, 4.0], [0, 0]]), dense([[1.0, 0]])).data.tolist()
    [[0.6], [0.0]]
    """

    def infer(self, x: VarType, y: VarType) -> VarType:
        if x.rank < 2 or not (fits(y.shape, x.shape) or fits(y.shape, (1, *x.shape[1:]))):
            raise ShapeError(
                f"cos_sim cannot pair the rows of shapes {list(x.shape)} and {list(y.shape)}.",
                fix="give both the shape [rows, width]; Y may also have a single row.",
            )
        return x.but(shape=(x.shape[0], 1))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, y=y)
        (a, _), (b, _) = _directions(x), _directions(y)
        return x.with_data((a * b).sum(1, keepdims=True))

    def grad(self, x: LoDTensor, y: LoDTensor, out: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        (a, x_length), (b, y_length) = _directions(x), _directions(y)
        d_x = d_out * (b - out.data * a * (x_length > SHORTEST_LENGTH)) / x_length
        d_y = d_out * (a - out.data * b * (y_length > SHORTEST_LENGTH)) / y_length
        return d_x.reshape(x.shape), unbroadcast(d_y, b.shape).reshape(y.shape)


def _directions(x: LoDTensor) -> tuple[Array, Array]:
    """Each row divided by its length, and that length."""
    rows = as_matrix(x.data, 1)
    length = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), SHORTEST_LENGTH)
    return rows / length, length


@op("bilinear_tensor_product", "X Y Weight Bias?")
class BilinearTensorProduct:
    """Out[n, k] = X[n] @ Weight[k] @ Y[n] + Bias[0, k]. Keeps X's LoD."""

    def infer(
        self, x: VarType, y: VarType, weight: VarType, bias: VarType | None = None
    ) -> VarType:
        require_shape((-1, -1, -1), "a matrix for each output", weight=weight)
        size, x_width, y_width = weight.shape
        require_shape((-1, x_width), "a column for each row of a weight matrix", x=x)
        require_shape((x.shape[0], y_width), "the rows of x, as wide as a weight matrix", y=y)
        require_shape((1, size), "one number for each output", bias=bias)
        return x.but(shape=(x.shape[0], size))

    def forward(
        self, x: LoDTensor, y: LoDTensor, weight: LoDTensor, bias: LoDTensor | None = None
    ) -> LoDTensor:
        require_same_dtype(x=x, y=y, weight=weight, bias=bias)
        out = (x.data @ weight.data * y.data).sum(-1).T
        return x.with_data(out if bias is None else out + bias.data)

    def grad(
        self, x: LoDTensor, y: LoDTensor, weight: LoDTensor, d_out: Array
    ) -> tuple[Array, Array, Array, Array]:
        d_terms = d_out.T[:, :, None]  # [size, rows, 1]
        return (
            (d_terms * y.data @ weight.data.mT).sum(0),
            (d_terms * x.data @ weight.data).sum(0),
            x.data.T @ (d_terms * y.data),
            d_out.sum(0, keepdims=True),
        )
