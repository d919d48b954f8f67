"""Layers that make, copy or convert a tensor."""

from collections.abc import Sequence
from typing import Any

from ...core import unique_name
from ...core.conversion import as_array
from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder, constant_attrs, current_block, state_variable
from ..initializer import _listed

__all__ = [
    "assign",
    "cast",
    "create_global_var",
    "create_tensor",
    "diag",
    "fill_constant",
    "fill_constant_batch_size_like",
    "one_hot",
    "ones",
    "ones_like",
    "range",
    "zeros",
    "zeros_like",
]

Sizes = Sequence[int | Variable] | Variable


def create_tensor(dtype: Any, name: str | None = None, persistable: bool = False) -> Variable:
    """A variable with no value yet, to `assign` to."""
    name = Builder("create_tensor", name).name
    return current_block().create_var(name, dtype=dtype, persistable=persistable)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """A variable of block 0 that the startup program fills with `value`."""
    variable = state_variable(name or unique_name.generate("_generated_var"), shape, dtype, value)
    variable.persistable = persistable
    return variable


def cast(x: Variable, dtype: Any) -> Variable:
    """Convert to another element type."""
    in_dtype = getattr(x, "dtype", None)
    return Builder("cast").op("cast", {"X": x}, in_dtype=in_dtype, out_dtype=as_code(dtype))


def assign(input: Any, output: Variable | None = None) -> Variable:
    """Give `output`, or a new variable, the value of a Variable or of a NumPy array."""
    builder = Builder("assign")
    if isinstance(input, Variable):
        return builder.op("assign", {"X": input}, out=output)
    return builder.op("assign_value", {}, out=output, **_listed(as_array(input)))


def fill_constant(
    shape: Sizes,
    dtype: Any,
    value: float | str | Variable,
    force_cpu: bool = False,
    out: Variable | None = None,
) -> Variable:
    """A tensor with one value everywhere. No gradient passes through the variable, ever."""
    builder = Builder("fill_constant")
    out = out or builder.temporary()
    inputs: dict[str, Any] = {}
    attrs = dict(
        constant_attrs(dtype, builder.tensor_or_attr(inputs, value, "ValueTensor", unknown=0))
    )
    if inputs:
        del attrs["str_value"]
    shape = builder.tensor_or_attr(inputs, shape, "ShapeTensor", "ShapeTensorList")
    out = builder.op("fill_constant", inputs, out=out, shape=shape, force_cpu=force_cpu, **attrs)
    out.stop_gradient = True
    return out


def fill_constant_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Variable:
    """`fill_constant` with the batch size of `input`, and its size wherever else `shape` has -1."""
    op_type = "fill_constant_batch_size_like"
    axes = {"input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    attrs: dict[str, Any] = {"shape": shape, **axes, **constant_attrs(dtype, value)}
    out = Builder(op_type).op(op_type, {"Input": input}, **attrs)
    out.stop_gradient = True
    return out


def zeros(shape: Sizes, dtype: Any, force_cpu: bool = False) -> Variable:
    """`fill_constant` with 0."""
    return fill_constant(shape, dtype, 0.0, force_cpu)


def ones(shape: Sizes, dtype: Any, force_cpu: bool = False) -> Variable:
    """`fill_constant` with 1."""
    return fill_constant(shape, dtype, 1.0, force_cpu)


def zeros_like(x: Variable, out: Variable | None = None) -> Variable:
    """Zeros with the shape, dtype and LoD of `x`."""
    out = Builder("zeros_like").op("fill_zeros_like", {"X": x}, out=out)
    out.stop_gradient = True
    return out


def ones_like(x: Variable, out: Variable | None = None) -> Variable:
    """Ones with the shape, dtype and LoD of `x`."""
    return Builder("ones_like").op("fill_any_like", {"X": x}, out=out, value=1.0)


def range(
    start: float | Variable, end: float | Variable, step: float | Variable, dtype: Any
) -> Variable:
    """start, start + step, ... up to but without `end`."""
    return _range(Builder("range"), start, end, step, dtype)


def _range(builder: Builder, start: Any, end: Any, step: Any, dtype: Any) -> Variable:
    bounds = {"Start": start, "End": end, "Step": step}
    inputs = {slot: _as_scalar(bound, dtype) for slot, bound in bounds.items()}
    return builder.op("range", inputs, out=builder.temporary(stop_gradient=True))


def _as_scalar(number: float | Variable, dtype: Any) -> Variable:
    if not isinstance(number, Variable):
        return fill_constant([1], dtype, number)
    return number if number.dtype == as_code(dtype) else cast(number, dtype)


def one_hot(input: Variable, depth: int | Variable, allow_out_of_range: bool = False) -> Variable:
    """float32 zeros with a 1 at each id: [..., 1] -> [..., depth]."""
    out = _one_hot("one_hot", input, depth, allow_out_of_range)
    out.stop_gradient = True
    return out


def _one_hot(op_type: str, ids: Variable, depth: int | Variable, allow: bool) -> Variable:
    builder, inputs = Builder(op_type), {"X": ids}
    classes = builder.tensor_or_attr(inputs, depth, "depth_tensor")
    return builder.op(op_type, inputs, depth=classes, allow_out_of_range=allow)


def diag(diagonal: Any) -> Variable:
    """A square matrix with this vector, a Variable or a NumPy array, on its diagonal."""
    builder = Builder("diag")
    inputs = {"Diagonal": diagonal if isinstance(diagonal, Variable) else assign(diagonal)}
    return builder.op("diag", inputs, out=builder.temporary(stop_gradient=True))
