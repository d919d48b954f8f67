"""Ops that compare vectors, or bring them to length 1."""

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _clear_of_zero(d: Draw) -> dict[str, float]:
    """The direction of a vector is ill-conditioned near 0, but a tie may be exactly there."""
    return {"low": -2, "high": 2} if d.flavour == "ties" else {"low": 0.25, "high": 2}


@valid("norm")
def norm(d: Draw, op_type: str) -> list[Variable]:
    x = t.tensor(d, 1, d.dtype, **_clear_of_zero(d))
    axis, epsilon = t.axis_of(d, len(x.shape)), d.choice(1e-12, 0.5)
    if d.flag():
        return d.op(op_type, {"X": x}, "Out Norm", axis=axis, epsilon=epsilon)
    return [L.l2_normalize(x, axis, epsilon)]


@valid("cos_sim")
def cos_sim(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, 2, d.dtype, **_clear_of_zero(d))
    rows, *others = t.shape_of(d, x)
    sign = d.rng.choice([-1, 1], others)
    y = d.values([d.choice(rows, 1), *others], **_clear_of_zero(d)) * sign
    return L.cos_sim(x, d.given(y))


@invalid(ShapeError, "cos_sim")
def widths_differ(d: Draw, op_type: str) -> Variable:
    return L.cos_sim(*t.matrix_and_wider(d))


@valid("bilinear_tensor_product")
def bilinear(d: Draw, op_type: str) -> Variable:
    (rows, width), lengths = t.layout(d, 2, 2)
    x = d.given(d.values([rows, width]), lengths=lengths)
    y = d.floats(rows, d.choice(d.small(), 17))
    return L.bilinear_tensor_product(x, y, d.small(), bias_attr=d.choice(None, False))


@invalid(ShapeError, "cos_sim", "bilinear_tensor_product")
def batches_differ(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    x, y = (t.declared(d.floats(n, 2), -1, 2) for n in (rows, rows + 1))
    return L.cos_sim(x, y) if op_type == "cos_sim" else L.bilinear_tensor_product(x, y, 2)


@invalid(DTypeError, "cos_sim", "bilinear_tensor_product")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    x, y = t.matrix_and_other_dtype(d)
    return L.cos_sim(x, y) if op_type == "cos_sim" else L.bilinear_tensor_product(x, y, 2)
