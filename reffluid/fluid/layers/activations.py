"""Layers that apply one function to each element."""

from collections.abc import Callable

from ...core.variable import Variable
from .._builder import Builder, layer_for

__all__ = ["abs", "exp", "log", "relu", "sigmoid", "softmax", "sqrt", "square", "tanh"]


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


def softmax(
    input: Variable, use_cudnn: bool = False, name: str | None = None, axis: int = -1
) -> Variable:
    """Probabilities along `axis`, in proportion to exp(input)."""
    return Builder("softmax", name).op("softmax", {"X": input}, axis=axis)
