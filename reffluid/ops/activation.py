"""Functions of one tensor, applied to each element."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .checks import require_float


class Activation:
    """Out = value(X), with X's shape and LoD. Both derivatives are given `x` and `y = value(x)`."""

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
        if not self.takes_integers:
            require_float(x=x)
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
        return 1 / (1 + np.exp(-x))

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
