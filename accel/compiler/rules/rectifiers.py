"""Activations with attributes. Each is composed so that its kinks get the reference's slopes."""

import math
from collections.abc import Callable
from typing import Any

from reffluid.core.operator import Operator

from .. import graph as g
from ..graph import Node
from ..lowering import Lowering, require_floats, rule
from ..maps import clipped, select
from ..symbolic import NotLowerable, Tensor


def _leaky_relu(x: Node, record: Any) -> Node:
    is_kept = g.apply("greater", x, 0) if record.alpha < 1 else g.apply("greater", 0, x)
    return select(is_kept, x, x * record.alpha)


def _above(size: Node, threshold: float, x: Node) -> Node:
    """x where its size is above the threshold, and elsewhere 0, or NaN if it is one."""
    return select(g.apply("greater", size, threshold), x, clipped(x, 0, 0))


def _softshrink(x: Node, record: Any) -> Node:
    if record.lambda_ < 0:
        raise NotLowerable("its lambda is negative")
    return g.apply("max", x - record.lambda_, 0) + g.apply("min", x + record.lambda_, 0)


def _elu(x: Node, record: Any) -> Node:
    is_positive = g.apply("greater", x, 0)
    return select(is_positive, x, g.apply("expm1", select(is_positive, 0, x)) * record.alpha)


def _gelu(x: Node, record: Any) -> Node:
    if record.approximate:
        step = g.apply("tanh", (x * x * 0.044715 + 1) * x * math.sqrt(2 / math.pi))
    else:
        step = g.apply("erf", x * math.sqrt(0.5))
    return x * (step * 0.5 + 0.5)


def _mish(x: Node, record: Any) -> Node:
    inner = g.apply("softplus", x)
    if record.threshold > 0:
        is_low = g.apply("greater", -record.threshold, x)
        inner = select(is_low, g.apply("exp", select(is_low, x, 0)), inner)
        inner = select(g.apply("greater", x, record.threshold), x, inner)
    return x * g.apply("tanh", inner)


RECTIFIERS: dict[str, Callable[[Node, Any], Node]] = {
    "leaky_relu": _leaky_relu,
    "relu6": lambda x, r: clipped(x, 0, r.threshold),
    "brelu": lambda x, r: clipped(x, r.t_min, r.t_max),
    "thresholded_relu": lambda x, r: _above(x, r.threshold, x),
    "hard_shrink": lambda x, r: _above(g.apply("abs", x), r.threshold, x),
    "softshrink": _softshrink,
    "hard_sigmoid": lambda x, r: clipped(x * r.slope + r.offset, 0, 1),
    "elu": _elu,
    "selu": lambda x, r: _elu(x, r) * r.scale,
    "soft_relu": lambda x, r: g.apply("softplus", clipped(x, -r.threshold, r.threshold)),
    "stanh": lambda x, r: g.apply("tanh", x * r.scale_a) * r.scale_b,
    "swish": lambda x, r: x * g.apply("sigmoid", x * r.beta),
    "hard_swish": lambda x, r: x * (clipped(x + r.offset, 0, r.threshold) / r.scale),
    "gelu": _gelu,
    "mish": _mish,
}


@rule(*RECTIFIERS)
def rectifier(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(RECTIFIERS[operator.type](x.node, record))
