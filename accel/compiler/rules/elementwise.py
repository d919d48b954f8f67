"""Ops that become maps."""

from collections.abc import Callable
from typing import Any

from reffluid.core.operator import Operator
from reffluid.ops.broadcast import line_up

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import Dim, product, stepping
from ..lowering import Lowering, require_floats, rule
from ..symbolic import NotLowerable, Tensor

ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "identity": lambda x: x,
    "sigmoid": lambda x: g.apply("sigmoid", x),
    "tanh": lambda x: g.apply("tanh", x),
    "exp": lambda x: g.apply("exp", x),
    "log": lambda x: g.apply("log", x),
    "sqrt": lambda x: g.apply("sqrt", x),
    "abs": lambda x: g.apply("abs", x),
    "relu": lambda x: g.apply("max", x, 0),
    "square": lambda x: x * x,
}


@rule(*ACTIVATIONS)
def activation(lowering: Lowering, operator: Operator, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(ACTIVATIONS[operator.type](x.node))


@rule("scale")
def scale(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    if record.bias == 0:
        return x.with_node(x.node * record.scale)
    if record.bias_after_scale:
        return x.with_node(x.node * record.scale + record.bias)
    return x.with_node((x.node + record.bias) * record.scale)


@rule("sum")
def sum_(lowering: Lowering, x: list[Tensor]) -> Tensor:
    require_floats(*x)
    first = x[0]
    for term in x[1:]:
        for ours, theirs in zip(first.shape, term.shape, strict=True):
            lowering.require_equal(ours, theirs)
    terms = [g.reshape(term.node, first.node.rows, first.node.width) for term in x]
    return first.with_node(g.total(terms))


@rule(*(f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "max", "min")))
def binary(lowering: Lowering, operator: Operator, record: Any, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    x_shape, y_shape = line_up(x.shape, y.shape, record.axis)
    met = [_meet(lowering, m, n) for m, n in zip(x_shape, y_shape, strict=True)]
    x_shape, y_shape, shape = (tuple(sizes[k] for sizes in met) for k in range(3))
    splits = sorted(range(len(shape) + 1), key=lambda at: product(shape[at:]) != x.node.width)
    for at in splits:
        a, b = _operand(x.node, x_shape, shape, at), _operand(y.node, y_shape, shape, at)
        if a and b:
            return x.with_node(g.apply(operator.type.removeprefix("elementwise_"), a, b), shape)
    raise NotLowerable("it repeats an operand along an axis in the middle")


def _meet(lowering: Lowering, m: Dim, n: Dim) -> tuple[Dim, Dim, Dim]:
    """What two sizes on one axis are taken to be, and the result's size."""
    if m == n or 1 in (m, n):
        return m, n, n if m == 1 else m
    if not stepping(m) and lowering.sample(m) == 1 and lowering.sample(n) != 1:
        lowering.require_equal(m, 1)
        return 1, n, n
    if not stepping(n) and lowering.sample(n) == 1 and lowering.sample(m) != 1:
        lowering.require_equal(n, 1)
        return m, 1, m
    lowering.require_equal(m, n)
    return m, m, m


def _operand(node: Node, own: tuple[Dim, ...], shape: tuple[Dim, ...], at: int) -> Node | None:
    """The node as a map's operand, if cutting `shape` at axis `at` into rows and columns allows."""
    rows, width = product(own[:at]), product(own[at:])
    fits = rows in (1, product(shape[:at])) and width in (1, product(shape[at:]))
    return g.reshape(node, rows, width) if fits and isinstance(width, int) else None


@rule("elementwise_pow")
def power(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    if y.node.op != p.Constant(2.0) or len(y.shape) > len(x.shape):
        raise NotLowerable("its exponent is not the constant 2")
    return x.with_node(x.node * x.node)
