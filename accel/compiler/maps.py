"""The functions that a Map may apply to floats, and their derivatives."""

import math
from collections.abc import Callable, Sequence

from . import graph as g
from . import primitives as p
from .graph import Node

Cotangents = Sequence[Node | None]


def select(condition: Node, yes: Node | float, no: Node | float) -> Node:
    """`yes` where the condition is not 0. Unlike a product with it, this drops NaN and infinity."""
    return g.apply("select", condition, yes, no)


def stopped(x: Node) -> Node:
    """x, but no gradient passes."""
    return x.like(p.Stop(), x)


def clipped(x: Node, low: float, high: float) -> Node:
    """The gradient at either bound is 0."""
    return g.apply("min", g.apply("max", x, low), high)


def _to_winner(d: Node, larger: Node, smaller: Node) -> Cotangents:
    """The first operand wins where `larger` > `smaller`, and ties go to the second."""
    return d * g.apply("greater", larger, smaller), d * g.apply("greater_equal", smaller, larger)


def _of_power(d: Node, y: Node, base: Node, exponent: Node) -> Cotangents:
    by_base = select(exponent, exponent * g.apply("pow", base, exponent - 1), 0)
    is_flat = g.apply("equal", base, 0) * g.apply("greater", exponent, 0)
    return d * by_base, d * select(is_flat, 0, y * g.apply("log", base))


def _of_remainder(d: Node, y: Node, a: Node, b: Node) -> Cotangents:
    times = select(b, g.apply("round", (y - a) / b), a / b * -1)
    # A remainder is as large as the divisor if that swallowed a dividend of the other sign.
    return d, d * select(g.apply("equal", y, b), 1, times)


def _square(x: Node) -> Node:
    return x * x


def _level(d: Node, y: Node, *operands: Node) -> Cotangents:
    return [None] * len(operands)


DERIVATIVES: dict[str, Callable[..., Cotangents]] = {
    "copy": lambda d, y, x: [d],
    "abs": lambda d, y, x: [d * g.apply("sign", x)],
    **dict.fromkeys(("sign", "floor", "trunc", "round"), _level),  # halves round away from 0
    "exp": lambda d, y, x: [d * y],
    "expm1": lambda d, y, x: [d * g.apply("exp", x)],
    "log": lambda d, y, x: [d / x],
    "log1p": lambda d, y, x: [d / (x + 1)],
    "bounded_log": lambda d, y, x: [d / x],  # -1e20 at 0, as cross_entropy has it
    "sqrt": lambda d, y, x: [d * 0.5 / y],
    "tanh": lambda d, y, x: [g.apply("tanh_grad", y, d)],
    "sigmoid": lambda d, y, x: [g.apply("sigmoid_grad", y, d)],
    "softplus": lambda d, y, x: [d * g.apply("sigmoid", x)],
    "softsign": lambda d, y, x: [d / _square(g.apply("abs", x) + 1)],
    "erf": lambda d, y, x: [d * (2 / math.sqrt(math.pi)) * g.apply("exp", 0 - x * x)],
    "sin": lambda d, y, x: [d * g.apply("cos", x)],
    "cos": lambda d, y, x: [d * g.apply("sin", x) * -1],
    "asin": lambda d, y, x: [d / g.apply("sqrt", 1 - x * x)],
    "acos": lambda d, y, x: [d / g.apply("sqrt", 1 - x * x) * -1],
    "atan": lambda d, y, x: [d / (x * x + 1)],
    "add": lambda d, y, a, b: [d, d],
    "sub": lambda d, y, a, b: [d, d * -1],
    "mul": lambda d, y, a, b: [d * b, d * a],
    "div": lambda d, y, a, b: [d / b, d / b * y * -1],
    "mod": _of_remainder,  # with the sign of the divisor
    "pow": _of_power,
    "max": lambda d, y, a, b: _to_winner(d, a, b),
    "min": lambda d, y, a, b: _to_winner(d, b, a),
    "raised_to": lambda d, y, x, bound: [d, None],  # max, but the gradient ignores the bound
    **dict.fromkeys(("greater", "greater_equal", "equal"), _level),  # 1 or 0
    # softplus(x) - x * label, without cancellation
    "logistic_loss": lambda d, y, x, label: [d * (g.apply("sigmoid", x) - label), d * x * -1],
    # (1 - share) * a + share * b. Its terms' own gradients would cancel, to NaN if d is infinite.
    "blend": lambda d, y, share, a, b: [d * (b - a), d * (1 - share), d * share],
    "select": lambda d, y, where, yes, no: [None, select(where, d, 0), select(where, 0, d)],
}
"""Given the result's gradient, the result and the operands: the gradient of each operand."""

FUNCTIONS = (
    *DERIVATIVES,
    *("tanh_grad", "sigmoid_grad"),  # (result, its gradient)
    "multiply_add",
)
