"""Functions of one tensor, applied to each element."""

import math

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .checks import require_float, require_numbers


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def softplus(x: Array) -> Array:
    return np.logaddexp(x, 0)


def power(x: Array, y: Array | float) -> Array:
    """NumPy sometimes takes a square root for this, which differs only at minus infinity."""
    return np.where(np.isneginf(x) & (y == 0.5), np.inf, x**y)


def erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


class Activation:
    """Out = value(X), with X's shape and LoD. Both derivatives are given `x` and `y = value(x)`.

    X must hold floats, except for abs, square, pow, floor, ceil, round and sign.
    """

    takes_integers = False

    def value(self, x: Array) -> Array:
        raise NotImplementedError

    def slope(self, x: Array, y: Array) -> Array | float:
        raise NotImplementedError

    def curvature(self, x: Array, y: Array) -> Array | float:
        raise NotImplementedError

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        (require_numbers if self.takes_integers else require_float)(x=x)
        return x.with_data(np.asarray(self.value(x.data), x.dtype))

    def grad(self, x: LoDTensor, out: LoDTensor, d_out: Array) -> Array:
        return d_out * self.slope(x.data, out.data)

    def grad_grad(
        self, x: LoDTensor, out: LoDTensor, d_out: Array, dd_x: Array
    ) -> tuple[Array, Array]:
        return dd_x * d_out * self.curvature(x.data, out.data), dd_x * self.slope(x.data, out.data)


class Identity(Activation):
    """x. Not an op, but recurrent cells accept it as an activation."""

    def value(self, x: Array) -> Array:
        return x

    def slope(self, x: Array, y: Array) -> float:
        return 1.0


@op("sigmoid")
class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    def value(self, x: Array) -> Array:
        return sigmoid(x)

    def slope(self, x: Array, y: Array) -> Array:
        return y * (1 - y)

    def curvature(self, x: Array, y: Array) -> Array:
        return y * (1 - y) * (1 - 2 * y)


@op("tanh")
class Tanh(Activation):
    """The hyperbolic tangent."""

    def value(self, x: Array) -> Array:
        return np.tanh(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 1 - y * y

    def curvature(self, x: Array, y: Array) -> Array:
        return -2 * y * (1 - y * y)


@op("relu")
class Relu(Activation):
    """max(x, 0). The gradient at 0 is 0."""

    def value(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def slope(self, x: Array, y: Array) -> Array:
        return x > 0

    def curvature(self, x: Array, y: Array) -> float:
        return 0.0


@op("exp")
class Exp(Activation):
    """e to the power x."""

    def value(self, x: Array) -> Array:
        return np.exp(x)

    def slope(self, x: Array, y: Array) -> Array:
        return y

    def curvature(self, x: Array, y: Array) -> Array:
        return y


@op("log")
class Log(Activation):
    """The natural logarithm."""

    def value(self, x: Array) -> Array:
        return np.log(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 1 / x

    def curvature(self, x: Array, y: Array) -> Array:
        return -1 / (x * x)


@op("sqrt")
class Sqrt(Activation):
    """The square root. The gradient at 0 is infinite."""

    def value(self, x: Array) -> Array:
        return np.sqrt(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 0.5 / y

    def curvature(self, x: Array, y: Array) -> Array:
        return -0.25 / (x * y)


@op("square")
class Square(Activation):
    """x * x."""

    takes_integers = True

    def value(self, x: Array) -> Array:
        return x * x

    def slope(self, x: Array, y: Array) -> Array:
        return 2 * x

    def curvature(self, x: Array, y: Array) -> float:
        return 2.0


@op("abs")
class Abs(Activation):
    """The absolute value. The gradient at 0 is 0."""

    takes_integers = True

    def value(self, x: Array) -> Array:
        return np.abs(x)

    def slope(self, x: Array, y: Array) -> Array:
        return np.sign(x)

    def curvature(self, x: Array, y: Array) -> float:
        return 0.0


@op("erf")
class Erf(Activation):
    """The error function."""

    def value(self, x: Array) -> Array:
        return erf(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 2 / math.sqrt(math.pi) * np.exp(-x * x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -2 * x * self.slope(x, y)


@op("log1p")
class Log1p(Activation):
    """log(1 + x)."""

    def value(self, x: Array) -> Array:
        return np.log1p(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 1 / (1 + x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -1 / (1 + x) ** 2


@op("rsqrt")
class Rsqrt(Activation):
    """1 / sqrt(x)."""

    def value(self, x: Array) -> Array:
        return 1 / np.sqrt(x)

    def slope(self, x: Array, y: Array) -> Array:
        return -0.5 * y**3

    def curvature(self, x: Array, y: Array) -> Array:
        return 0.75 * y**5


@op("reciprocal")
class Reciprocal(Activation):
    """1 / x."""

    def value(self, x: Array) -> Array:
        return 1 / x

    def slope(self, x: Array, y: Array) -> Array:
        return -y * y

    def curvature(self, x: Array, y: Array) -> Array:
        return 2 * y**3


@op("softplus")
class Softplus(Activation):
    """log(1 + exp(x))."""

    def value(self, x: Array) -> Array:
        return softplus(x)

    def slope(self, x: Array, y: Array) -> Array:
        return sigmoid(x)

    def curvature(self, x: Array, y: Array) -> Array:
        return sigmoid(x) * sigmoid(-x)


@op("logsigmoid")
class LogSigmoid(Activation):
    """log(sigmoid(x))."""

    def value(self, x: Array) -> Array:
        return -softplus(-x)

    def slope(self, x: Array, y: Array) -> Array:
        return sigmoid(-x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -sigmoid(x) * sigmoid(-x)


@op("softsign")
class Softsign(Activation):
    """x / (1 + abs(x))."""

    def value(self, x: Array) -> Array:
        return x / (1 + abs(x))

    def slope(self, x: Array, y: Array) -> Array:
        return 1 / (1 + abs(x)) ** 2

    def curvature(self, x: Array, y: Array) -> Array:
        return -2 * np.sign(x) / (1 + abs(x)) ** 3


@op("tanh_shrink")
class TanhShrink(Activation):
    """x - tanh(x)."""

    def value(self, x: Array) -> Array:
        return x - np.tanh(x)

    def slope(self, x: Array, y: Array) -> Array:
        return np.tanh(x) ** 2

    def curvature(self, x: Array, y: Array) -> Array:
        return 2 * np.tanh(x) * (1 - np.tanh(x) ** 2)


@op("stanh")
class ScaledTanh(Activation):
    """scale_b * tanh(scale_a * x)."""

    scale_a: float = 0.67
    scale_b: float = 1.7159

    def value(self, x: Array) -> Array:
        return self.scale_b * np.tanh(self.scale_a * x)

    def slope(self, x: Array, y: Array) -> Array:
        return self.scale_a * self.scale_b * (1 - np.tanh(self.scale_a * x) ** 2)

    def curvature(self, x: Array, y: Array) -> Array:
        return -2 * self.scale_a * np.tanh(self.scale_a * x) * self.slope(x, y)


@op("pow", overrides={"FactorTensor": "factor"})
class Pow(Activation):
    """x to the power `factor`. For integers, the factor's fraction is dropped."""

    takes_integers = True
    factor: float = 1.0

    def value(self, x: Array) -> Array:
        if x.dtype.kind == "f":
            return power(x, self.factor)
        return x ** int(self.factor) if self.factor >= 0 else x ** float(int(self.factor))

    def slope(self, x: Array, y: Array) -> Array | float:
        return self.factor * power(x, self.factor - 1) if self.factor else 0.0

    def curvature(self, x: Array, y: Array) -> Array | float:
        coefficient = self.factor * (self.factor - 1)
        return coefficient * x ** (self.factor - 2) if coefficient else 0.0


class PiecewiseLinear(Activation):
    """Made of straight pieces."""

    def curvature(self, x: Array, y: Array) -> float:
        return 0.0
