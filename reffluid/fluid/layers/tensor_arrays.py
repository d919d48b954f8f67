"""Tensor arrays, which collect values over the turns of a loop."""

from typing import Any

from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, current_block

__all__ = ["array_length", "array_read", "array_write", "create_array", "tensor_array_to_tensor"]


def create_array(dtype: Any) -> Variable:
    """An array, which is empty whenever its block starts to run."""
    return _new_array(Builder("array"), dtype)


def _new_array(builder: Builder, dtype: Any) -> Variable:
    kind = TypeCode.LOD_TENSOR_ARRAY
    return current_block().create_var(f"{builder.name}.out", dtype=dtype, type=kind)


def array_write(x: Variable, i: Variable, array: Variable | None = None) -> Variable:
    """Put `x` into slot `i` of `array`, or of a new array, and return the array."""
    builder = Builder("array_write")
    return builder.op("write_to_array", {"X": x, "I": i}, out=array or _new_array(builder, None))


def array_read(array: Variable, i: Variable) -> Variable:
    """What slot `i` holds."""
    return Builder("array_read").op("read_from_array", {"X": array, "I": i})


def array_length(array: Variable) -> Variable:
    """One more than the highest slot written."""
    builder = Builder("array_length")
    return builder.op("lod_array_length", {"X": array}, out=builder.temporary(stop_gradient=True))


def tensor_array_to_tensor(
    input: Variable, axis: int = 1, name: str | None = None, use_stack: bool = False
) -> tuple[Variable, Variable]:
    """All slots concatenated, or stacked, along `axis`; and each slot's size along it."""
    out, sizes = Builder("tensor_array_to_tensor", name).op_with_outputs(
        "tensor_array_to_tensor", {"X": input}, "Out OutIndex", axis=axis, use_stack=use_stack
    )
    return out, sizes
