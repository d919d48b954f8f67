"""Arithmetic on two tensors, element by element."""

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.types import TypeCode, VarType
from ..core.values import Array, LoDTensor, SparseRows, densified
from .activation import power
from .broadcast import Broadcasting, unbroadcast
from .checks import require_numbers
from .linear import Table

Slopes = tuple[Array | float, Array | float]
Curvatures = tuple[Array | float, Array | float, Array | float]


class Arithmetic(Broadcasting):
    """Out = value(X, Y), for operands of one dtype."""

    def value(self, x: Array, y: Array) -> Array:
        raise NotImplementedError

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        operands = self.operands(x, y)
        require_numbers(x=x)
        return x.with_data(np.asarray(self.value(*operands), x.dtype))


class Differentiable(Arithmetic):
    """Arithmetic whose `slopes` are the partial derivatives by x and by y."""

    def slopes(self, x: Array, y: Array) -> Slopes:
        raise NotImplementedError

    def curvatures(self, x: Array, y: Array) -> Curvatures:
        """The second derivatives: by x twice, by x and y, and by y twice."""
        return 0.0, 0.0, 0.0

    def grad(self, x: Table, y: Table, d_out: Array) -> tuple[Array, Array]:
        a, b = self.operands(densified(x), densified(y))
        by_x, by_y = self.slopes(a, b)
        return (
            unbroadcast(d_out * by_x, a.shape).reshape(x.type.shape),
            unbroadcast(d_out * by_y, b.shape).reshape(y.type.shape),
        )

    def grad_grad(
        self, x: Table, y: Table, d_out: Array, dd_x: Array, dd_y: Array
    ) -> tuple[Array, Array, Array]:
        a, b = self.operands(densified(x), densified(y))
        (by_x, by_y), (by_xx, by_xy, by_yy) = self.slopes(a, b), self.curvatures(a, b)

        def along(by_a: Array | float, by_b: Array | float) -> Array:
            return _times(dd_x.reshape(a.shape), by_a) + _times(dd_y.reshape(b.shape), by_b)

        return (
            unbroadcast(d_out * along(by_xx, by_xy), a.shape).reshape(x.type.shape),
            unbroadcast(d_out * along(by_xy, by_yy), b.shape).reshape(y.type.shape),
            along(by_x, by_y),
        )


def _times(weight: Array, derivative: Array | float) -> Array:
    """An unused derivative counts as 0 even where it does not exist, as that of (-1) ** y."""
    return np.where(weight == 0, 0, weight * derivative)


@op("elementwise_add", "X Y")
class Add(Differentiable):
    """x + y.

    >>> Add(axis=0).forward(dense([[1, 2], [3, 4]]), dense([10, 20])).data.tolist()
    [[11, 12], [23, 24]]
    """

    def value(self, x: Array, y: Array) -> Array:
        return x + y

    def slopes(self, x: Array, y: Array) -> Slopes:
        return 1.0, 1.0


@op("elementwise_sub", "X Y")
class Subtract(Differentiable):
    """x - y."""

    def value(self, x: Array, y: Array) -> Array:
        return x - y

    def slopes(self, x: Array, y: Array) -> Slopes:
        return 1.0, -1.0


@op("elementwise_mul", "X~ Y")
class Multiply(Differentiable):
    """x * y. A sparse X stays sparse if Y has shape [1]."""

    def infer(self, x: VarType, y: VarType) -> VarType:
        out = super().infer(x, y)
        return out if y.shape == (1,) else out.but(kind=TypeCode.LOD_TENSOR)

    def forward(self, x: Table, y: Table) -> Table:  # type: ignore[override]
        if isinstance(x, SparseRows) and y.type.shape == (1,):
            return SparseRows(
                x.ids, super().forward(LoDTensor(x.rows), densified(y)).data, x.height
            )
        return super().forward(densified(x), densified(y))

    def value(self, x: Array, y: Array) -> Array:
        return x * y

    def slopes(self, x: Array, y: Array) -> Slopes:
        return y, x

    def curvatures(self, x: Array, y: Array) -> Curvatures:
        return 0.0, 1.0, 0.0


@op("elementwise_div", "X Y")
class Divide(Differentiable):
    """x / y. Integers round towards zero, and cannot be divided by 0."""

    def value(self, x: Array, y: Array) -> Array:
        return x / y if x.dtype.kind == "f" else _truncated_quotient(x, y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        return 1 / y, -(x / y) / y

    def curvatures(self, x: Array, y: Array) -> Curvatures:
        return 0.0, -1 / (y * y), 2 * (x / y) / (y * y)


@op("elementwise_max", "X Y")
class Maximum(Differentiable):
    """The larger of x and y. On a tie, y gets all the gradient."""

    def value(self, x: Array, y: Array) -> Array:
        return np.maximum(x, y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        return x > y, x <= y


@op("elementwise_min", "X Y")
class Minimum(Differentiable):
    """The smaller of x and y. On a tie, y gets all the gradient."""

    def value(self, x: Array, y: Array) -> Array:
        return np.minimum(x, y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        return x < y, x >= y


@op("elementwise_pow", "X Y")
class Power(Differentiable):
    """x to the power y. Where x is 0 and y is positive, the gradient by y is 0."""

    def value(self, x: Array, y: Array) -> Array:
        if x.dtype.kind == "f":
            return power(x, y)
        return np.where(y < 0, x ** y.astype(float), 0).astype(x.dtype) + (y >= 0) * x ** abs(y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        by_x = np.where(y == 0, 0, y * power(x, y - 1))
        return by_x, np.where((x == 0) & (y > 0), 0, x**y * np.log(x))

    def curvatures(self, x: Array, y: Array) -> Curvatures:
        return (
            np.where((y == 0) | (y == 1), 0, y * (y - 1) * x ** (y - 2)),
            np.where((x == 0) & (y > 1), 0, x ** (y - 1) * (1 + y * np.log(x))),
            np.where((x == 0) & (y > 0), 0, x**y * np.log(x) ** 2),
        )


@op("elementwise_floordiv", "X Y")
class FloorDivide(Arithmetic):
    """x / y rounded towards zero, despite the name: -7 // 2 is -3."""

    def value(self, x: Array, y: Array) -> Array:
        return np.trunc(x / y) if x.dtype.kind == "f" else _truncated_quotient(x, y)


@op("elementwise_mod", "X Y")
class Remainder(Differentiable):
    """The remainder of x / y. For integers it has the sign of x, and for floats that of y."""

    def value(self, x: Array, y: Array) -> Array:
        return x % y if x.dtype.kind == "f" else x - y * _truncated_quotient(x, y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        return 1.0, -(x // y)


def _truncated_quotient(x: Array, y: Array) -> Array:
    if not y.all():
        raise RangeError(
            "an integer is divided by zero.",
            blame="y",
            fix="keep the divisor from being 0, or cast both sides to float32.",
        )
    return (x - np.fmod(x, y)) // y
