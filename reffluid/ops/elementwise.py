"""Arithmetic on two tensors, element by element."""

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.values import Array, LoDTensor
from .broadcast import Broadcasting, unbroadcast

Slopes = tuple[Array | float, Array | float]


class Arithmetic(Broadcasting):
    """Out = value(X, Y), for operands of one dtype."""

    def value(self, x: Array, y: Array) -> Array:
        raise NotImplementedError

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        return x.with_data(np.asarray(self.value(*self.operands(x, y)), x.dtype))


class Differentiable(Arithmetic):
    """Arithmetic whose `slopes` are the partial derivatives by x and by y."""

    def slopes(self, x: Array, y: Array) -> Slopes:
        raise NotImplementedError

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        a, b = self.operands(x, y)
        by_x, by_y = self.slopes(a, b)
        return (
            unbroadcast(d_out * by_x, a.shape).reshape(x.shape),
            unbroadcast(d_out * by_y, b.shape).reshape(y.shape),
        )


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


@op("elementwise_mul", "X Y")
class Multiply(Differentiable):
    """x * y."""

    def value(self, x: Array, y: Array) -> Array:
        return x * y

    def slopes(self, x: Array, y: Array) -> Slopes:
        return y, x


@op("elementwise_div", "X Y")
class Divide(Differentiable):
    """x / y. Integers round towards zero, and cannot be divided by 0."""

    def value(self, x: Array, y: Array) -> Array:
        return x / y if x.dtype.kind == "f" else _truncated_quotient(x, y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        return 1 / y, -(x / y) / y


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
            return x**y
        return np.where(y < 0, x ** y.astype(float), 0).astype(x.dtype) + (y >= 0) * x ** abs(y)

    def slopes(self, x: Array, y: Array) -> Slopes:
        by_x = np.where(y == 0, 0, y * x ** (y - 1))
        return by_x, np.where((x == 0) & (y > 0), 0, x**y * np.log(x))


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
