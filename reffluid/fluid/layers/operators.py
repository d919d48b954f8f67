"""Python's operators on Variables. Each adds an op, and names its result `tmp_N`."""

import numbers
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...core import unique_name
from ...core.block import Slots
from ...core.errors import DTypeError
from ...core.types import Shape, as_code
from ...core.variable import Variable
from .._builder import constant_attrs, plain

Method = Callable[[Variable, Any], Any]
Affine = Callable[[float], tuple[float, float]]


def _apply(like: Variable, op_type: str, inputs: Slots, **attrs: Any) -> Variable:
    block = like.block.program.current_block()
    out = block.create_var(unique_name.generate("tmp"), stop_gradient=op_type == "fill_constant")
    block.append_op(op_type, inputs, {"Out": out}, attrs)
    return out


def astype(self: Variable, dtype: Any) -> Variable:
    """Convert to another element type."""
    return _apply(self, "cast", {"X": self}, in_dtype=self.dtype, out_dtype=as_code(dtype))


def _refuse_value(self: Variable) -> NoReturn:
    raise DTypeError(
        f"{self.name} is a Variable, which has no value while the program is being built.",
        fix="use a Python number here; to see the value, list the variable in fetch_list.",
    )


def _negative(self: Variable) -> Variable:
    return _apply(self, "scale", {"X": self}, scale=-1.0)


def _binary(op_type: str, reflected: bool = False, affine: Affine | None = None) -> Method:
    """`affine` gives the scale and bias that do the job when the other operand is a number."""

    def method(self: Variable, other: Any) -> Any:
        other = plain(other)
        if isinstance(other, np.ndarray):
            raise DTypeError(
                f"{self.name} is a Variable, which cannot be combined with a NumPy array.",
                fix="make the array a Variable with layers.assign, or feed it.",
            )
        if isinstance(other, numbers.Real):
            number, is_float = float(other), self.var_type.dtype.kind == "f"
            if not is_float and not number.is_integer():
                raise DTypeError(
                    f"{self.name} is {self.var_type.dtype}, which cannot hold {other}.",
                    fix="convert the variable first, with .astype('float32').",
                )
            divides = op_type == "elementwise_div"
            exact = not divides and float(np.float32(number)) == other
            if affine and (exact or (is_float and not (divides and number == 0))):
                scale, bias = affine(number)
                return _apply(self, "scale", {"X": self}, scale=scale, bias=bias)
            attrs = constant_attrs(self.dtype, other)
            other = _apply(self, "fill_constant", {}, shape=[1], **attrs)
        elif not isinstance(other, Variable):
            return NotImplemented
        elif other.dtype != self.dtype:
            other = astype(other, self.dtype)
        x, y = (other, self) if reflected else (self, other)
        return _apply(self, op_type, {"X": x, "Y": y}, axis=_axis(x.shape, y.shape))

    return method


def _axis(x: Shape, y: Shape) -> int:
    """Operands meet at axis 0 if y has an open batch size, unless x is plainly one row of y."""
    is_row = len(x) < len(y) and -1 not in x and x == y[len(y) - len(x) :]
    return 0 if y[:1] == (-1,) and not is_row else -1


_METHODS: dict[str, Any] = {
    "astype": astype,
    "numpy": _refuse_value,
    "__index__": _refuse_value,  # `int`, `float` and `range` all come here
    "__neg__": _negative,
    "__add__": _binary("elementwise_add", affine=lambda c: (1, c)),
    "__radd__": _binary("elementwise_add", affine=lambda c: (1, c)),
    "__sub__": _binary("elementwise_sub", affine=lambda c: (1, -c)),
    "__rsub__": _binary("elementwise_sub", reflected=True, affine=lambda c: (-1, c)),
    "__mul__": _binary("elementwise_mul", affine=lambda c: (c, 0)),
    "__rmul__": _binary("elementwise_mul", affine=lambda c: (c, 0)),
    "__truediv__": _binary("elementwise_div", affine=lambda c: (1 / c, 0)),
    "__rtruediv__": _binary("elementwise_div", reflected=True),
    "__pow__": _binary("elementwise_pow"),
    "__rpow__": _binary("elementwise_pow", reflected=True),
    "__floordiv__": _binary("elementwise_floordiv"),
    "__mod__": _binary("elementwise_mod"),
    "__eq__": _binary("equal"),
    "__ne__": _binary("not_equal"),
    "__lt__": _binary("less_than"),
    "__le__": _binary("less_equal"),
    "__gt__": _binary("greater_than"),
    "__ge__": _binary("greater_equal"),
    "__array_ufunc__": None,  # so that `np.float32(2) * x` comes here, and so does an array
}

for _name, _method in _METHODS.items():
    setattr(Variable, _name, _method)
