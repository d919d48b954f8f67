"""Layers that apply one function to each element."""

from collections.abc import Callable

import numpy as np

from ...core.values import Array
from ...core.variable import Variable
from .._builder import Builder, layer_for
from .creation import assign

__all__ = [
    "abs",
    "ceil",
    "cos",
    "exp",
    "floor",
    "log",
    "pow",
    "relu",
    "round",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "tanh",
]


def _unary(op_type: str) -> Callable[..., Variable]:
    def layer(x: Variable, name: str | None = None) -> Variable:
        return Builder(op_type, name).op(op_type, {"X": x})

    return layer_for(op_type, layer)


abs = _unary("abs")
exp = _unary("exp")
log = _unary("log")
relu = _unary("relu")
sigmoid = _unary("sigmoid")
sqrt = _unary("sqrt")
square = _unary("square")
tanh = _unary("tanh")
sin = _unary("sin")
cos = _unary("cos")
floor = _unary("floor")
ceil = _unary("ceil")
round = _unary("round")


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


def sign(x: Variable | Array) -> Variable:
    """-1, 0 or 1 for each element of a Variable or a NumPy array."""
    return Builder("sign").op("sign", {"X": assign(x) if isinstance(x, np.ndarray) else x})
