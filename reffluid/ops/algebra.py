"""Further products of vectors and matrices, and the distance between two tensors."""

import math

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, dense
from .broadcast import Broadcasting, line_up, unbroadcast
from .checks import (
    common_shape,
    fits,
    positive_axis,
    require_float,
    require_numbers,
    require_same_dtype,
    require_shape,
    size_of,
)
from .product import Bilinear, MatMul


@op("addmm", "Input X Y")
class AddMatMul:
    """Beta * Input + Alpha * X @ Y, for matrices X and Y. Input's sizes of 1 repeat.

    Input's LoD is kept while the size of axis 0 is.
    """

    Alpha: float = 1.0
    Beta: float = 1.0

    @property
    def product(self) -> MatMul:
        return MatMul(alpha=self.Alpha)

    def infer(self, input: VarType, x: VarType, y: VarType) -> VarType:
        require_shape((-1, -1), "a matrix", x=x, y=y)
        shape = self.product.infer(x, y).shape
        spread = [n if m == 1 else m for m, n in zip((1, 1, *input.shape)[-2:], shape, strict=True)]
        if input.rank > 2 or not fits(spread, shape):
            raise ShapeError(
                f"input has shape {list(input.shape)}, and cannot be added to a product "
                f"of shape {list(shape)}.",
                fix="make each size of input that of the product, or 1.",
            )
        return input.but(shape=shape)

    def forward(self, input: LoDTensor, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(input=input, x=x, y=y)
        require_float(x=x)
        return input.with_data(self.Beta * input.data + self.product.forward(x, y).data)

    def grad(
        self, input: LoDTensor, x: LoDTensor, y: LoDTensor, d_out: Array
    ) -> tuple[Array, Array, Array]:
        return self.Beta * unbroadcast(d_out, input.shape), *self.product.grad(x, y, d_out)

    def grad_grad(
        self, x: LoDTensor, y: LoDTensor, d_out: Array, dd_input: Array, dd_x: Array, dd_y: Array
    ) -> tuple[None, Array, Array, Array]:
        by_x, by_y, by_d_out = self.product.grad_grad(x, y, d_out, dd_x, dd_y)
        return None, by_x, by_y, by_d_out + self.Beta * dd_input


@op("bmm", "X Y")
class BatchMatMul(Bilinear):
    """A matrix product for each item: [batch, m, k] and [batch, k, n] give [batch, m, n].

    Keeps X's LoD.
    """

    def infer(self, x: VarType, y: VarType) -> VarType:
        require_shape((-1, -1, -1), "a batch of matrices", x=x)
        require_shape((x.shape[0], -1, -1), "a matrix for each one in x", y=y)
        return MatMul().infer(x, y)

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        return MatMul().forward(x, y)

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        return MatMul().grad(x, y, d_out)


@op("dot", "X Y")
class Dot(Bilinear):
    """The inner product of two vectors, as [1], or of each pair of rows, as [rows, 1]. No LoD."""

    def infer(self, x: VarType, y: VarType) -> VarType:
        require_shape((-1,) if x.rank < 2 else (-1, -1), "a vector, or rows of them", x=x)
        require_shape(x.shape, "that of x", y=y)
        return VarType(x.dtype, (*common_shape([x.shape, y.shape])[:-1], 1))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        return dense((x.data * y.data).sum(-1, keepdims=True), x.dtype)

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        return d_out * y.data, d_out * x.data


FIRST_OF_THREE = 9
"""The `dim` by which Fluid says that no axis was named."""


@op("cross", "X Y")
class Cross(Bilinear):
    """The cross product of the vectors along axis `dim`, which has size 3. Keeps X's LoD.

    A `dim` of 9 means the first axis of size 3. That is axis 0 in a batch of three.

    >>> Cross().forward(dense([1, 0, 0]), dense([0, 1, 0])).data.tolist()
    [0, 0, 1]
    """

    dim: int = FIRST_OF_THREE

    def candidates(self, shape: Shape) -> list[int]:
        """The axes that may hold the vectors. The first that has size 3 does."""
        is_named = self.dim != FIRST_OF_THREE
        axes = [positive_axis(self.dim, len(shape))] if is_named else range(len(shape))
        if not (possible := [axis for axis in axes if shape[axis] in (3, -1)]):
            which = f"axis {self.dim} does not have" if is_named else "no axis has"
            raise ShapeError(
                f"cross needs vectors of three elements, but in {list(shape)} {which} size 3.",
                fix="give as dim an axis of size 3.",
            )
        return possible

    def infer(self, x: VarType, y: VarType) -> VarType:
        require_shape(x.shape, "that of x", y=y)
        self.candidates(shape := common_shape([x.shape, y.shape]))
        return x.but(shape=shape)

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        require_numbers(x=x)
        return x.with_data(self._cross(x.data, y.data))

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        return self._cross(y.data, d_out), self._cross(d_out, x.data)

    def _cross(self, a: Array, b: Array) -> Array:
        return np.cross(a, b, axis=self.candidates(a.shape)[0])


@op("kron", "X Y")
class Kronecker(Bilinear):
    """Replace each element of X by that multiple of Y, so that the sizes multiply. No LoD.

    The shorter shape gets leading 1s.

    >>> Kronecker().forward(dense([[1], [2]]), dense([1, 10])).data.tolist()
    [[1, 10], [2, 20]]
    """

    def infer(self, x: VarType, y: VarType) -> VarType:
        pairs = zip(*line_up(x.shape, y.shape, -1), strict=True)
        return VarType(x.dtype, tuple(map(size_of, pairs)))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        a, b = self._interleaved(x, y)
        return dense((a * b).reshape(self.infer(x.type, y.type).shape))

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        a, b = self._interleaved(x, y)
        d_product = d_out.reshape(np.broadcast_shapes(a.shape, b.shape))
        d_a, d_b = unbroadcast(d_product * b, a.shape), unbroadcast(d_product * a, b.shape)
        return d_a.reshape(x.shape), d_b.reshape(y.shape)

    def _interleaved(self, x: LoDTensor, y: LoDTensor) -> tuple[Array, Array]:
        """As [x0, 1, x1, 1, ...] and [1, y0, 1, y1, ...]."""
        ours, theirs = line_up(x.shape, y.shape, -1)
        return (
            x.data.reshape([size for m in ours for size in (m, 1)]),
            y.data.reshape([size for n in theirs for size in (1, n)]),
        )


@op("dist", "X Y")
class Distance:
    """The `p`-norm of all of X - Y, with shape [1]. They broadcast as in NumPy.

    p = 0 counts the elements that differ, and p = inf or -inf gives the largest or smallest gap.
    Gradient: none where the elements are equal. On a tie for an extreme, each gets all of it.

    >>> Distance().forward(dense([3.0, 5.0]), dense([0.0, 1.0])).data.tolist()
    [5.0]
    """

    p: float = 2.0

    def infer(self, x: VarType, y: VarType) -> VarType:
        return VarType(Broadcasting().infer(x, y).dtype, (1,))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, y=y)
        require_float(x=x)
        gaps = abs(x.data - y.data)
        if self.p == 0:
            norm = np.count_nonzero(gaps)
        elif math.isinf(self.p):
            norm = gaps.max(initial=0) if self.p > 0 else gaps.min(initial=math.inf)
        else:
            norm = (gaps**self.p).sum() ** (1 / self.p)
        return dense([norm], x.dtype)

    def grad(self, x: LoDTensor, y: LoDTensor, out: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        difference = x.data - y.data
        gaps, [norm] = abs(difference), out.data
        shares = gaps == norm if math.isinf(self.p) else (gaps / norm) ** (self.p - 1)
        slopes = np.where((gaps != 0) & (self.p != 0), np.sign(difference) * shares, 0)
        d_difference = d_out[0] * slopes
        return unbroadcast(d_difference, x.shape), -unbroadcast(d_difference, y.shape)
