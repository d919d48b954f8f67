"""Ops that become maps."""

from collections.abc import Callable
from functools import partial
from typing import Any

from reffluid.core.operator import Operator
from reffluid.ops.broadcast import line_up

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import Dim, stepping
from ..lowering import Lowering, as_tensor, require_floats, rule
from ..symbolic import Sparse, Symbolic, Tensor
from . import axes
from .sparse import as_dense

_OWN_FUNCTIONS = (
    *("sigmoid", "tanh", "exp", "log", "log1p", "sqrt", "abs", "softplus", "softsign", "erf"),
    *("sin", "cos", "asin", "acos", "atan", "floor", "round", "sign"),
)

ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    **{name: partial(g.apply, name) for name in _OWN_FUNCTIONS},
    "identity": lambda x: x,
    "relu": lambda x: g.apply("max", x, 0),
    "square": lambda x: x * x,
    "ceil": lambda x: g.apply("floor", x * -1) * -1,
    "reciprocal": lambda x: g.apply("div", 1, x),
    "rsqrt": lambda x: g.apply("div", 1, g.apply("sqrt", x)),
    "logsigmoid": lambda x: g.apply("softplus", x * -1) * -1,
    "tanh_shrink": lambda x: x - g.apply("tanh", x),
}
"""Those without attributes."""


@rule(*ACTIVATIONS.keys() - {"identity"})
def activation(lowering: Lowering, operator: Operator, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(ACTIVATIONS[operator.type](x.node))


@rule("scale", as_is="x")
def scale(lowering: Lowering, record: Any, x: Symbolic) -> Symbolic:
    if isinstance(x, Sparse) and record.bias == 0:
        return _scaled_rows(x, record.scale)
    x = as_tensor(x)
    require_floats(x)
    if record.bias == 0:
        return x.with_node(x.node * record.scale)
    if record.bias_after_scale:
        return x.with_node(x.node * record.scale + record.bias)
    return x.with_node((x.node + record.bias) * record.scale)


def _scaled_rows(x: Sparse, factor: Node | float) -> Sparse:
    return Sparse(tuple((index, rows * factor) for index, rows in x.parts), x.table)


@rule("sum", as_is="x")
def sum_(lowering: Lowering, x: list[Symbolic]) -> Symbolic:
    sparse = [term for term in x if isinstance(term, Sparse)]
    if len(sparse) == len(x):
        require_floats(*(term.table for term in sparse))
        return Sparse(tuple(part for term in sparse for part in term.parts), sparse[0].table)
    first, *_ = terms = list(map(as_dense, x))
    if any(term.dtype != first.dtype or term.dtype.kind != "i" for term in terms):
        require_floats(*terms)
    return first.with_node(g.total([axes.beside(lowering, first, term) for term in terms]))


def power(base: Node, exponent: Node) -> Node:
    """The commonest exponents need no more than arithmetic."""
    source = exponent
    while source.op == p.Map("copy") or isinstance(source.op, p.Reshape):
        source = source.inputs[0]
    match source.op:
        case p.Constant(1):
            return base
        case p.Constant(2):
            return base * base
        case p.Constant(3):
            return base * base * base
        case p.Constant(-1):
            return g.apply("div", 1, base)
    return g.apply("pow", base, exponent)


@rule("pow")
def pow_(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    return x.with_node(power(x.node, g.constant(record.factor, require_floats(x))))


ARITHMETIC: dict[str, Callable[[Node, Node], Node]] = {
    **{name: partial(g.apply, name) for name in ("add", "sub", "mul", "div", "max", "min", "mod")},
    "floordiv": lambda a, b: g.apply("trunc", a / b),
    "pow": lambda a, b: g.repeated(
        power(a, b), b.rows if a.rows == 1 else a.rows, max(a.width, b.width)
    ),
}


@rule(*(f"elementwise_{name}" for name in ARITHMETIC), as_is="x")
def binary(lowering: Lowering, operator: Operator, record: Any, x: Symbolic, y: Tensor) -> Symbolic:
    name = operator.type.removeprefix("elementwise_")
    if isinstance(x, Sparse) and name == "mul" and y.shape == (1,):
        require_floats(x.table, y)
        return _scaled_rows(x, y.node)
    x = as_tensor(x)
    require_floats(x, y)
    a, b, shape = operands(lowering, x, y, record.axis)
    return axes.with_lod_of(lowering, x, Tensor(ARITHMETIC[name](a, b), shape))


def operands(lowering: Lowering, x: Tensor, y: Tensor, axis: int) -> tuple[Node, Node, axes.Shape]:
    """Two tensors that meet at `axis` as the operands of a map, and the shape of its result."""
    x_shape, y_shape, shape = meet(lowering, *line_up(x.shape, y.shape, axis))
    a, b = axes.map_operands(shape, Tensor(x.node, x_shape), Tensor(y.node, y_shape))
    return a, b, shape


def meet(lowering: Lowering, x: axes.Shape, y: axes.Shape) -> list[axes.Shape]:
    """What two shapes of one rank are taken to be, and the shape to which they broadcast."""
    met = [_meet(lowering, m, n) for m, n in zip(x, y, strict=True)]
    return [tuple(sizes[k] for sizes in met) for k in range(3)]


def _meet(lowering: Lowering, m: Dim, n: Dim) -> tuple[Dim, Dim, Dim]:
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
