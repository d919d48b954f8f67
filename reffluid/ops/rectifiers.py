"""The relatives of `relu`, and other activations with a threshold or a gate."""

import math

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .activation import Activation, PiecewiseLinear, erf, sigmoid, softplus
from .checks import require_float


@op("leaky_relu")
class LeakyRelu(PiecewiseLinear):
    """max(x, alpha * x). The gradient at 0 is alpha."""

    alpha: float = 0.02

    def value(self, x: Array) -> Array:
        return np.where(x * (1 - self.alpha) > 0, x, self.alpha * x)

    def slope(self, x: Array, y: Array) -> Array:
        return np.where(x * (1 - self.alpha) > 0, x.dtype.type(1), self.alpha)


@op("relu6")
class Relu6(PiecewiseLinear):
    """x limited to [0, threshold]. The gradient at either bound is 0."""

    threshold: float = 6.0

    def value(self, x: Array) -> Array:
        return np.clip(x, 0, self.threshold)

    def slope(self, x: Array, y: Array) -> Array:
        return (x > 0) & (x < self.threshold)


@op("brelu")
class BoundedRelu(PiecewiseLinear):
    """x limited to [t_min, t_max]. The gradient at either bound is 0."""

    t_min: float = 0.0
    t_max: float = 24.0

    def value(self, x: Array) -> Array:
        return np.clip(x, self.t_min, self.t_max)

    def slope(self, x: Array, y: Array) -> Array:
        return (self.t_min < x) & (x < self.t_max)


@op("thresholded_relu")
class ThresholdedRelu(PiecewiseLinear):
    """x where it is above `threshold`, and 0 elsewhere."""

    threshold: float = 1.0

    def value(self, x: Array) -> Array:
        return np.where(x <= self.threshold, 0, x)

    def slope(self, x: Array, y: Array) -> Array:
        return x > self.threshold


@op("hard_shrink")
class HardShrink(PiecewiseLinear):
    """x where it is further than `threshold` from 0, and 0 elsewhere."""

    threshold: float = 0.5

    def value(self, x: Array) -> Array:
        return np.where(abs(x) <= self.threshold, 0, x)

    def slope(self, x: Array, y: Array) -> Array:
        return abs(x) > self.threshold


@op("softshrink")
class SoftShrink(PiecewiseLinear):
    """x moved towards 0 by the attribute `lambda`, but not past it."""

    lambda_: float = 0.5

    def value(self, x: Array) -> Array:
        return x - np.clip(x, -self.lambda_, self.lambda_)

    def slope(self, x: Array, y: Array) -> Array:
        return abs(x) > self.lambda_


@op("hard_sigmoid")
class HardSigmoid:
    """slope * x + offset, limited to [0, 1]. Keeps the LoD. The gradient at either bound is 0."""

    slope: float = 0.2  # this name keeps it from being an Activation
    offset: float = 0.5

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        return x.with_data(np.clip(self.slope * x.data + self.offset, 0, 1))

    def grad(self, out: LoDTensor, d_out: Array) -> Array:
        return self.slope * d_out * ((out.data > 0) & (out.data < 1))

    def grad_grad(self, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.grad(out, dd_x)


@op("elu")
class Elu(Activation):
    """x above 0, and alpha * (exp(x) - 1) elsewhere."""

    alpha: float = 1.0

    def value(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * np.expm1(x))

    def slope(self, x: Array, y: Array) -> Array:
        return np.where(x > 0, 1, self.alpha * np.exp(x))

    def curvature(self, x: Array, y: Array) -> Array:
        return np.where(x > 0, 0, self.alpha * np.exp(x))


@op("selu")
class Selu(Elu):
    """scale times `elu`. The defaults keep mean 0 and variance 1 from layer to layer."""

    alpha: float = 1.6732632423543772
    scale: float = 1.0507009873554805

    def value(self, x: Array) -> Array:
        return self.scale * super().value(x)

    def slope(self, x: Array, y: Array) -> Array:
        return self.scale * super().slope(x, y)

    def curvature(self, x: Array, y: Array) -> Array:
        return self.scale * super().curvature(x, y)


@op("soft_relu")
class SoftRelu(Activation):
    """`softplus` of x limited to [-threshold, threshold]."""

    threshold: float = 40.0

    def value(self, x: Array) -> Array:
        return softplus(np.clip(x, -self.threshold, self.threshold))

    def slope(self, x: Array, y: Array) -> Array:
        return sigmoid(x) * (abs(x) < self.threshold)

    def curvature(self, x: Array, y: Array) -> Array:
        return self.slope(x, y) * sigmoid(-x)


class Gated(Activation):
    """x times a gate that depends on x."""

    def gate(self, x: Array) -> tuple[Array, Array, Array | float]:
        """The gate, and its first two derivatives."""
        raise NotImplementedError

    def value(self, x: Array) -> Array:
        return x * self.gate(x)[0]

    def slope(self, x: Array, y: Array) -> Array:
        gate, first, _ = self.gate(x)
        return gate + x * first

    def curvature(self, x: Array, y: Array) -> Array:
        _, first, second = self.gate(x)
        return 2 * first + x * second


@op("swish")
class Swish(Gated):
    """x * sigmoid(beta * x)."""

    beta: float = 1.0

    def gate(self, x: Array) -> tuple[Array, Array, Array]:
        gate = sigmoid(self.beta * x)
        first = self.beta * gate * (1 - gate)
        return gate, first, self.beta * first * (1 - 2 * gate)


@op("hard_swish")
class HardSwish(Gated):
    """x / scale times x + offset limited to [0, threshold]. A kink counts as outside the bounds."""

    threshold: float = 6.0
    scale: float = 6.0
    offset: float = 3.0

    def gate(self, x: Array) -> tuple[Array, Array, float]:
        shifted = x + self.offset
        inside = ((shifted > 0) & (shifted < self.threshold)).astype(x.dtype)
        return np.clip(shifted, 0, self.threshold) / self.scale, inside / self.scale, 0.0


@op("gelu")
class Gelu(Gated):
    """x times the standard normal distribution function of x.

    With `approximate`, that function is (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2.
    """

    approximate: bool = False

    def gate(self, x: Array) -> tuple[Array, Array, Array]:
        if not self.approximate:
            density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
            return (1 + erf(x / math.sqrt(2))) / 2, density, -x * density
        a, b = math.sqrt(2 / math.pi), math.sqrt(2 / math.pi) * 0.044715
        t, first, second = _tanh_of(a * x + b * x * x * x, a + 3 * b * x * x, 6 * b * x)
        return (1 + t) / 2, first / 2, second / 2


@op("mish")
class Mish(Gated):
    """x * tanh(softplus(x)).

    With a `threshold` above 0, softplus(x) counts as x above it, and as exp(x) below its negative.
    """

    threshold: float = 20.0

    def gate(self, x: Array) -> tuple[Array, Array, Array]:
        limit = self.threshold if self.threshold > 0 else math.inf
        tails, power, s = [x > limit, x < -limit], np.exp(x), sigmoid(x)
        return _tanh_of(
            np.select(tails, [x, power], softplus(x)),
            np.select(tails, [np.ones_like(x), power], s),
            np.select(tails, [np.zeros_like(x), power], s * (1 - s)),
        )


def _tanh_of(inner: Array, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """tanh of a function, with two derivatives, given the function's own."""
    t = np.tanh(inner)
    return t, (1 - t * t) * first, (1 - t * t) * (second - 2 * t * first * first)
