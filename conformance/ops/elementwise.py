"""Arithmetic on two tensors, element by element."""

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t

Range = tuple[float, float]
ON_ANY = tuple(f"elementwise_{name}" for name in ("add", "sub", "mul", "max", "min"))
DIVISIONS = tuple(f"elementwise_{name}" for name in ("div", "floordiv", "mod"))
ALL = (*ON_ANY, *DIVISIONS, "elementwise_pow")


def operands(
    d: Draw, dtype: str, x_range: Range = (-2, 2), y_range: Range = (-2, 2), aligns: bool = True
) -> tuple[Variable, Variable, int]:
    """Two inputs that broadcast, and the axis at which they meet, which is -1 unless `aligns`."""
    whole, lengths = t.layout(d)
    shapes, axis = [whole, whole], -1
    form = d.choice("equal", "part", "ones", "part", "ones on both")
    if form != "equal":
        start = d.integer(0, len(whole) - 1) if form == "part" else 0
        stop = d.integer(start + 1, len(whole)) if form == "part" and aligns else len(whole)
        axis = start if stop < len(whole) or (form == "part" and aligns and d.flag()) else -1
        shapes[1] = [n if form == "part" or d.flag() else 1 for n in whole[start:stop]]
        if form == "ones on both":
            shapes[0] = [n if d.flag() else 1 for n in whole]
        if d.integer(0, 3) == 2:
            shapes.reverse()
    x, y = (
        t.numbers(d, shape, lengths if shape[0] == whole[0] else (), dtype, *bounds)
        for shape, bounds in zip(shapes, (x_range, y_range), strict=True)
    )
    return x, y, axis


@valid(*ON_ANY)
def arithmetic(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*operands(d, t.number_dtype(d)))


@valid(*DIVISIONS)
def division(d: Draw, op_type: str) -> Variable:
    """Divisors keep clear of 0, near which a quotient is ill-conditioned."""
    dtype = t.number_dtype(d) if op_type == "elementwise_div" or d.flag() else t.integer_dtype(d)
    return getattr(L, op_type)(*operands(d, dtype, (-4, 4), d.choice((0.5, 2.5), (-2.5, -0.5))))


@valid("elementwise_pow")
def power(d: Draw, op_type: str) -> Variable:
    if d.integer(0, 2) == 1:  # `x ** number` makes this, and a whole number takes any base
        exponent = d.choice(2, 3, 0.5, -1, 0, 1)
        return t.tensor(d, low=-2 if exponent in (0, 1, 2, 3) else 0.25) ** exponent
    return L.elementwise_pow(*operands(d, t.number_dtype(d), (0.25, 2.25)))


@invalid(ShapeError, *ALL)
def sizes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_wider(d))


@invalid(ShapeError, *ALL)
def batches_differ(d: Draw, op_type: str) -> Variable:
    rows, width = 1 + d.size(), d.size()
    x, y = (t.declared(d.floats(n, width), -1, width) for n in (rows, rows + 1))
    return getattr(L, op_type)(x, y)


@invalid(DTypeError, *ALL)
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(*t.matrix_and_other_dtype(d))


@invalid(RangeError, *DIVISIONS)
def integer_divided_by_zero(d: Draw, op_type: str) -> Variable:
    size, dtype = d.size(), t.integer_dtype(d)
    return getattr(L, op_type)(
        d.ints(9, size, dtype=dtype), d.given(d.rng.permutation(size), dtype)
    )
