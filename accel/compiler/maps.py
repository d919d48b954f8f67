"""The functions that a Map may apply to floats, and their derivatives."""

from collections.abc import Callable, Sequence

from . import graph as g
from .graph import Node

Cotangents = Sequence[Node | None]

FUNCTIONS = (
    *("copy", "exp", "log", "sqrt", "abs", "tanh", "sigmoid"),
    "bounded_log",  # log, but -1e20 at 0, as cross_entropy has it
    *("add", "sub", "mul", "div", "max", "min"),
    *("greater", "greater_equal"),  # 1 or 0
    *("tanh_grad", "sigmoid_grad"),  # (result, its gradient)
    "multiply_add",
)


def _sign(x: Node) -> Node:
    return g.apply("greater", x, 0) - g.apply("greater", 0, x)


def _to_winner(d: Node, larger: Node, smaller: Node) -> Cotangents:
    """The first operand wins where `larger` > `smaller`, and ties go to the second."""
    return d * g.apply("greater", larger, smaller), d * g.apply("greater_equal", smaller, larger)


DERIVATIVES: dict[str, Callable[..., Cotangents]] = {
    "copy": lambda d, y, x: [d],
    "exp": lambda d, y, x: [d * y],
    "log": lambda d, y, x: [d / x],
    "bounded_log": lambda d, y, x: [d / x],
    "sqrt": lambda d, y, x: [d * 0.5 / y],
    "abs": lambda d, y, x: [d * _sign(x)],
    "tanh": lambda d, y, x: [g.apply("tanh_grad", y, d)],
    "sigmoid": lambda d, y, x: [g.apply("sigmoid_grad", y, d)],
    "add": lambda d, y, a, b: [d, d],
    "sub": lambda d, y, a, b: [d, d * -1],
    "mul": lambda d, y, a, b: [d * b, d * a],
    "div": lambda d, y, a, b: [d / b, d / b * y * -1],
    "max": lambda d, y, a, b: _to_winner(d, a, b),
    "min": lambda d, y, a, b: _to_winner(d, b, a),
    "greater": lambda d, y, a, b: [None, None],
    "greater_equal": lambda d, y, a, b: [None, None],
}
"""Given the result's gradient, the result and the operands: the gradient of each operand."""
