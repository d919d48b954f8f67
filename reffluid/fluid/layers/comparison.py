"""Layers that give booleans. `cond` and `out` name an existing variable to write to."""

from collections.abc import Callable

from ...core.variable import Variable
from .._builder import Builder, layer_for

__all__ = [
    "equal",
    "greater_equal",
    "greater_than",
    "has_inf",
    "has_nan",
    "is_empty",
    "isfinite",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]


def _test(op_type: str, cond: Variable | None, **inputs: Variable) -> Variable:
    builder = Builder(op_type)
    return builder.op(op_type, inputs, out=cond or builder.temporary(stop_gradient=True))


def _comparison(op_type: str) -> Callable[..., Variable]:
    def layer(x: Variable, y: Variable, cond: Variable | None = None) -> Variable:
        return _test(op_type, cond, X=x, Y=y)

    return layer_for(op_type, layer)


def _connective(op_type: str) -> Callable[..., Variable]:
    def layer(
        x: Variable, y: Variable, out: Variable | None = None, name: str | None = None
    ) -> Variable:
        return Builder(op_type, name).op(op_type, {"X": x, "Y": y}, out=out)

    return layer_for(op_type, layer)


less_equal = _comparison("less_equal")
greater_than = _comparison("greater_than")
greater_equal = _comparison("greater_equal")
equal = _comparison("equal")
not_equal = _comparison("not_equal")
logical_and = _connective("logical_and")
logical_or = _connective("logical_or")
logical_xor = _connective("logical_xor")


def less_than(
    x: Variable, y: Variable, force_cpu: bool | None = None, cond: Variable | None = None
) -> Variable:
    """x < y."""
    return _test("less_than", cond, X=x, Y=y)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    """not x."""
    return Builder("logical_not", name).op("logical_not", {"X": x}, out=out)


def is_empty(x: Variable, cond: Variable | None = None) -> Variable:
    """Whether `x` has no elements."""
    return _test("is_empty", cond, X=x)


def isfinite(x: Variable) -> Variable:
    """Whether no element is infinite or NaN."""
    return Builder("isfinite").op("isfinite", {"X": x})


def has_inf(x: Variable) -> Variable:
    """Whether some element is infinite."""
    return Builder("isinf").op("isinf", {"X": x})


def has_nan(x: Variable) -> Variable:
    """Whether some element is NaN."""
    return Builder("isnan").op("isnan", {"X": x})
