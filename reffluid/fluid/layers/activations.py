"""Layers that apply one function to each element."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.values import Array
from ...core.variable import Variable
from .._builder import Builder, layer_for
from .creation import assign

__all__ = [
    "abs",
    "acos",
    "asin",
    "atan",
    "brelu",
    "ceil",
    "cos",
    "elu",
    "erf",
    "exp",
    "floor",
    "gelu",
    "hard_shrink",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "log",
    "log1p",
    "logsigmoid",
    "mish",
    "pow",
    "reciprocal",
    "relu",
    "relu6",
    "round",
    "rsqrt",
    "selu",
    "sigmoid",
    "sign",
    "sin",
    "soft_relu",
    "softmax",
    "softplus",
    "softshrink",
    "softsign",
    "sqrt",
    "square",
    "stanh",
    "swish",
    "tanh",
    "tanh_shrink",
    "thresholded_relu",
]


def _activation(op_type: str, x: Variable, name: str | None, **attrs: Any) -> Variable:
    """An attribute that is None is left to the op's default."""
    given = {key: value for key, value in attrs.items() if value is not None}
    return Builder(op_type, name).op(op_type, {"X": x}, **given)


def _unary(op_type: str) -> Callable[..., Variable]:
    def layer(x: Variable, name: str | None = None) -> Variable:
        return _activation(op_type, x, name)

    return layer_for(op_type, layer)


abs = _unary("abs")
acos = _unary("acos")
asin = _unary("asin")
atan = _unary("atan")
ceil = _unary("ceil")
cos = _unary("cos")
exp = _unary("exp")
floor = _unary("floor")
log = _unary("log")
logsigmoid = _unary("logsigmoid")
reciprocal = _unary("reciprocal")
relu = _unary("relu")
round = _unary("round")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sin = _unary("sin")
softplus = _unary("softplus")
softsign = _unary("softsign")
sqrt = _unary("sqrt")
square = _unary("square")
tanh = _unary("tanh")
tanh_shrink = _unary("tanh_shrink")


def softmax(
    input: Variable, use_cudnn: bool = False, name: str | None = None, axis: int = -1
) -> Variable:
    """Probabilities along `axis`, in proportion to exp(input)."""
    return Builder("softmax", name).op("softmax", {"X": input}, axis=axis)


def pow(x: Variable, factor: float | Variable = 1.0, name: str | None = None) -> Variable:
    """x to the power `factor`, which gets no gradient."""
    builder, inputs = Builder("pow", name), {"X": x}
    exponent = builder.tensor_or_attr(inputs, factor, "FactorTensor", unknown=1.0)
    return builder.op("pow", inputs, factor=exponent)


def log1p(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    """log(1 + x)."""
    return Builder("log1p", name).op("log1p", {"X": x}, out=out)


def sign(x: Variable | Array) -> Variable:
    """-1, 0 or 1 for each element of a Variable or a NumPy array."""
    return Builder("sign").op("sign", {"X": assign(x) if isinstance(x, np.ndarray) else x})


def leaky_relu(x: Variable, alpha: float = 0.02, name: str | None = None) -> Variable:
    """max(x, alpha * x)."""
    return _activation("leaky_relu", x, name, alpha=alpha)


def relu6(x: Variable, threshold: float = 6.0, name: str | None = None) -> Variable:
    """x limited to [0, threshold]."""
    return _activation("relu6", x, name, threshold=threshold)


def brelu(
    x: Variable, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None
) -> Variable:
    """x limited to [t_min, t_max]."""
    return _activation("brelu", x, name, t_min=t_min, t_max=t_max)


def thresholded_relu(x: Variable, threshold: float | None = None) -> Variable:
    """x where it is above `threshold`, by default 1, and 0 elsewhere."""
    return _activation("thresholded_relu", x, None, threshold=threshold)


def hard_shrink(x: Variable, threshold: float | None = None) -> Variable:
    """x where it is further from 0 than `threshold`, by default 0.5, and 0 elsewhere."""
    return _activation("hard_shrink", x, None, threshold=threshold)


def softshrink(x: Variable, alpha: float | None = None) -> Variable:
    """x moved towards 0 by `alpha`, by default 0.5, but not past it."""
    return _activation("softshrink", x, None, **{"lambda": 0.5 if alpha is None else float(alpha)})


def hard_sigmoid(
    x: Variable, slope: float = 0.2, offset: float = 0.5, name: str | None = None
) -> Variable:
    """slope * x + offset, limited to [0, 1]."""
    return _activation("hard_sigmoid", x, name, slope=slope, offset=offset)


def elu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    """x above 0, and alpha * (exp(x) - 1) elsewhere."""
    return _activation("elu", x, name, alpha=alpha)


def selu(
    x: Variable, scale: float | None = None, alpha: float | None = None, name: str | None = None
) -> Variable:
    """scale times `elu`; by default with the constants that make a network normalise itself."""
    return _activation("selu", x, name, scale=scale, alpha=alpha)


def soft_relu(x: Variable, threshold: float = 40.0, name: str | None = None) -> Variable:
    """`softplus` of x limited to [-threshold, threshold]."""
    return _activation("soft_relu", x, name, threshold=threshold)


def stanh(
    x: Variable, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Variable:
    """scale_b * tanh(scale_a * x)."""
    return _activation("stanh", x, name, scale_a=scale_a, scale_b=scale_b)


def swish(x: Variable, beta: float = 1.0, name: str | None = None) -> Variable:
    """x * sigmoid(beta * x)."""
    return _activation("swish", x, name, beta=beta)


def hard_swish(
    x: Variable,
    threshold: float = 6.0,
    scale: float = 6.0,
    offset: float = 3.0,
    name: str | None = None,
) -> Variable:
    """x / scale times x + offset limited to [0, threshold]."""
    return _activation("hard_swish", x, name, threshold=threshold, scale=scale, offset=offset)


def mish(x: Variable, threshold: float = 20, name: str | None = None) -> Variable:
    """x * tanh(softplus(x)), with softplus approximated beyond `threshold`."""
    return _activation("mish", x, name, threshold=threshold)


def gelu(x: Variable, approximate: bool = False) -> Variable:
    """x times the standard normal distribution function of x, or its approximation by tanh."""
    return _activation("gelu", x, None, approximate=approximate)


def erf(x: Variable) -> Variable:
    """The error function."""
    return _activation("erf", x, None)
