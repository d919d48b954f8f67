"""Ops that combine the elements along some axes."""

from typing import Any

from reffluid import ShapeError
from reffluid.core.types import as_code
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _reduced(d: Draw, op_type: str, x: Variable, skipped: int = 0) -> Variable:
    """Along any axes but the first `skipped`, which may be listed in any order."""
    rank = len(x.shape)
    axes = [axis - d.choice(0, rank) for axis in range(skipped, rank)[::-1] if d.flag()]
    return getattr(L, op_type)(x, axes or ([-1] if skipped else None), d.flag())


@valid("reduce_sum", "reduce_mean")
def total(d: Draw, op_type: str) -> Variable:
    if d.integer(0, 9) == 7:
        x = t.tensor(d, dtype=t.number_dtype(d))
        attrs: dict[str, Any] = {"in_dtype": x.dtype, "out_dtype": as_code("float64")}
        return d.op(op_type, {"X": x}, dim=[t.axis_of(d, len(x.shape))], **attrs)[0]
    dtype = t.number_dtype(d) if op_type == "reduce_sum" else d.dtype
    return _reduced(d, op_type, t.tensor(d, dtype=dtype))


@valid("mean")
def mean(d: Draw, op_type: str) -> Variable:
    return L.mean(t.tensor(d))


@valid("reduce_max", "reduce_min")
def extreme(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d)
    has_no_rows = shape[0] == 0
    shape += [d.small()] * (shape == [0])
    return _reduced(d, op_type, t.numbers(d, shape, lengths, t.number_dtype(d)), has_no_rows)


@invalid(ShapeError, "reduce_max", "reduce_min")
def no_elements(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.floats(0, d.size()), d.choice(None, 0))


@valid("reduce_prod")
def product(d: Draw, op_type: str) -> Variable:
    """Few factors, since a long product overflows or not by the order in which it is taken."""
    lengths = d.choice((), [[2, 0, 1]])
    shape = [3 if lengths else d.integer(0, 3), *(d.small() for _ in range(d.integer(0, 2)))]
    return _reduced(d, op_type, t.numbers(d, shape, lengths, t.number_dtype(d)))


@valid("reduce_all", "reduce_any")
def quantifier(d: Draw, op_type: str) -> Variable:
    return _reduced(d, op_type, t.tensor(d, dtype="bool"))


@valid("cumsum")
def cumsum(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.number_dtype(d))
    return L.cumsum(x, t.axis_of(d, len(x.shape)), d.flag(), d.flag())


@invalid(ShapeError, *(f"reduce_{name}" for name in ("sum", "mean", "max", "min", "prod")))
@invalid(ShapeError, "cumsum")
def no_such_axis(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.declared(d.floats(d.size()), -1, 1), 1)
