"""Layers that pick parts of a tensor, and `variable[...]`."""

import builtins
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from ...core import unique_name
from ...core.errors import ProgramError, ShapeError, UnsupportedError
from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, as_list, constant_attrs
from .creation import Sizes

__all__ = ["gather_nd", "slice", "strided_slice", "where"]

FAR = 10**9
"""Stands for an open bound; small enough for Fluid's 32-bit arithmetic."""


def slice(input: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes) -> Variable:
    """input[start:end] along each of `axes`."""
    return _cut("slice", input, axes, starts=starts, ends=ends)


def strided_slice(
    input: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes, strides: Sizes
) -> Variable:
    """input[start:end:stride] along each of `axes`. Going backwards, an end of -1 is open."""
    return _cut("strided_slice", input, axes, starts=starts, ends=ends, strides=strides)


def _cut(op_type: str, input: Variable, axes: Sequence[int], **bounds: Sizes) -> Variable:
    builder, inputs = Builder(op_type), {"Input": input}
    attrs: dict[str, Any] = {"axes": as_list(axes)}
    for name, listed in bounds.items():
        slot = f"{name.title()}Tensor"
        held = builder.tensor_or_attr(inputs, listed, slot, f"{slot}List")
        attrs[name] = [] if isinstance(listed, Variable) else held
        if not isinstance(listed, Variable) and len(as_list(listed)) != len(attrs["axes"]):
            raise ShapeError(
                f"{op_type} got {len(attrs['axes'])} axes, but {len(as_list(listed))} {name}.",
                fix=f"give one entry of {name} for each axis.",
            )
    flags = _infer_flags(len(attrs["axes"]), list(bounds.values()))
    return builder.op(op_type, inputs, infer_flags=flags, **attrs)


def _infer_flags(count: int, bounds: Sequence[Sizes]) -> list[int]:
    def is_tensor(listed: Sizes, k: int) -> bool:
        return isinstance(listed, Variable) or isinstance(as_list(listed)[k], Variable)

    return [-1 if any(is_tensor(listed, k) for listed in bounds) else 1 for k in range(count)]


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    """The parts of `input` whose leading coordinates lie along the last axis of `index`."""
    return Builder("gather_nd", name).op("gather_nd", {"X": input, "Index": index})


def where(condition: Variable) -> Variable:
    """The coordinates of the true elements, one row each."""
    return Builder("where_index").op("where_index", {"Condition": condition})


def _subscript(self: Variable, key: Any) -> Variable:
    """NumPy's basic indexing, where an index or a bound may also be a Variable of one integer."""
    parts = _one_part_per_axis(self, key)
    cuts: dict[int, tuple[Any, Any, Any]] = {}
    indexed, backwards = [], []
    for axis, part in enumerate(parts):
        if not isinstance(part, builtins.slice):
            indexed.append(axis)
            index = _bound(part)
            cuts[axis] = index, _successor(index), 1
            continue
        step = 1 if part.step is None else _bound(part.step)
        if part.start is None and part.stop is None and isinstance(step, int) and abs(step) == 1:
            backwards += [axis - len(indexed)] if step == -1 else []
        else:
            cuts[axis] = (*_closed(part, step), step)
    out = _cut_by_subscript(self, cuts, indexed) if cuts else self
    if backwards:
        out = _append(self, f"{self.name}_slice_reverse", "reverse", {"X": out}, axis=backwards)
    return out


def _one_part_per_axis(variable: Variable, key: Any) -> list[Any]:
    if variable.type == TypeCode.LOD_TENSOR_ARRAY:
        raise UnsupportedError(
            f"{variable.name} is a tensor array, which cannot be subscripted.",
            fix="read one slot with layers.array_read.",
        )
    parts = list(key) if isinstance(key, tuple) else [key]
    dots = [position for position, part in enumerate(parts) if part is Ellipsis]
    spare = len(variable.shape) - len(parts) + len(dots[:1])
    if spare < 0:
        raise ShapeError(
            f"{variable.name} has shape {list(variable.shape)}, too few axes for this subscript.",
            fix="give at most one index or slice for each axis.",
        )
    if dots:
        parts[dots[0] : dots[0] + 1] = [builtins.slice(None)] * spare
    return parts


def _bound(value: Any) -> int | Variable:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    is_integer = isinstance(value, Variable) and value.var_type.dtype.kind == "i"
    if is_integer and set(value.shape) <= {1, -1}:
        return value
    raise ProgramError(
        f"a Variable is indexed by integers, or Variables of one integer, not by {value!r}.",
        fix="pick several rows with layers.gather, and add an axis with layers.unsqueeze.",
    )


def _successor(index: int | Variable) -> int | Variable:
    if isinstance(index, int):
        return index + 1 or FAR
    inputs = {"X": index, "Y": _constant(index, 1, index.dtype)}
    return _append(index, "_generated_var", "elementwise_add", inputs, axis=-1)


def _closed(part: builtins.slice, step: int | Variable) -> tuple[int | Variable, int | Variable]:
    """The start and the end, with an open one made explicit."""
    if isinstance(step, Variable) and (part.start is None or part.stop is None):
        raise ProgramError(
            "a slice whose step is a Variable has no known direction, so it needs both bounds.",
            fix="write the start and the end.",
        )
    first, beyond = (-1, -FAR) if isinstance(step, int) and step < 0 else (0, FAR)
    return (
        first if part.start is None else _bound(part.start),
        beyond if part.stop is None else _bound(part.stop),
    )


def _cut_by_subscript(
    variable: Variable, cuts: dict[int, tuple[Any, Any, Any]], indexed: list[int]
) -> Variable:
    starts, ends, strides = zip(*cuts.values(), strict=True)
    bounds = {"starts": starts, "ends": ends}
    if any(isinstance(stride, Variable) or stride != 1 for stride in strides):
        bounds["strides"] = strides
    inputs: dict[str, Any] = {"Input": variable}
    attrs: dict[str, Any] = {"axes": list(cuts), "decrease_axis": indexed}
    for name, listed in bounds.items():
        attrs[name] = [-1 if isinstance(n, Variable) else n for n in listed]
        if any(isinstance(n, Variable) for n in listed):
            inputs[f"{name.title()}TensorList"] = [
                n if isinstance(n, Variable) else _constant(variable, n, "int32") for n in listed
            ]
    op_type = "strided_slice" if "strides" in bounds else "slice"
    flags = _infer_flags(len(cuts), list(bounds.values()))
    prefix = f"{variable.name}_{op_type}"
    return _append(variable, prefix, op_type, inputs, infer_flags=flags, **attrs)


def _constant(like: Variable, number: int, dtype: Any) -> Variable:
    attrs = constant_attrs(dtype, number)
    out = _append(like, "_generated_var", "fill_constant", {}, shape=[1], **attrs)
    out.stop_gradient = True
    return out


def _append(like: Variable, prefix: str, op_type: str, inputs: Any, **attrs: Any) -> Variable:
    block = like.block.program.current_block()
    out = block.create_var(unique_name.generate(prefix))
    block.append_op(op_type, inputs, {"Out": out}, attrs)
    return out


def _refuse_iteration(self: Variable) -> Iterator[Variable]:
    """Without this, Python would subscript with 0, 1, 2, ... for ever."""
    raise ProgramError(
        f"{self.name} is a Variable, which cannot be iterated over or unpacked.",
        fix="put it in a list if a list is wanted; layers.unstack gives its rows.",
    )


for _name, _method in {"__getitem__": _subscript, "__iter__": _refuse_iteration}.items():
    setattr(Variable, _name, _method)
