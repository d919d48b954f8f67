"""Functions of one tensor, applied to each element."""

from reffluid import DTypeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t

ON_FLOATS = {
    **dict.fromkeys(("sigmoid", "tanh", "softplus", "logsigmoid", "sin", "cos"), (-8, 8)),
    **dict.fromkeys(("relu", "exp", "atan", "erf", "softsign", "tanh_shrink"), (-4, 4)),
    # Where the slope grows without bound, only the ties and the special values come to the edge.
    **dict.fromkeys(("log", "sqrt", "rsqrt", "reciprocal"), (0.125, 8.125)),
    **dict.fromkeys(("asin", "acos"), (-0.875, 0.875)),
    "log1p": (-0.75, 5.25),
}
"""The range from which each draws."""


@valid(*ON_FLOATS)
def on_floats(d: Draw, op_type: str) -> Variable:
    low, high = ON_FLOATS[op_type]
    return getattr(L, op_type)(t.tensor(d, low=low, high=high))


@valid("square", "abs", "floor", "ceil", "round", "sign")
def on_any_numbers(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.tensor(d, dtype=t.number_dtype(d)))


@valid("stanh")
def stanh(d: Draw, op_type: str) -> Variable:
    return L.stanh(t.tensor(d), d.choice(0.67, -2.0), d.choice(1.7159, 0.5))


@valid("pow")
def power(d: Draw, op_type: str) -> Variable:
    factor = d.choice(2.0, 3.0, 0.5, 1.0, 0.0, -1.0, -0.5, 1.5, -2.0, 7.0)
    takes_any = factor >= 0 and factor % 1 == 0
    x = t.tensor(d, 1, t.number_dtype(d), *((-2, 2) if takes_any else (0.25, 2.25)))
    return L.pow(x, t.maybe_scalar(d, factor, "float32"))


@invalid(DTypeError, *ON_FLOATS, "stanh")
def integers(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.integers_declared_as_floats(d, d.rows(1), d.size()))
