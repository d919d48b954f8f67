"""What every layer function does: name things as Fluid does, add ops, and make parameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import unique_name
from ..core.block import Block, Slots
from ..core.errors import DTypeError, ProgramError, ShapeError
from ..core.record import spec_of
from ..core.types import VarType, as_code, as_dtype, as_shape
from ..core.variable import Parameter, Variable
from ._weight_norm import normalised
from .framework import default_main_program, default_startup_program
from .initializer import Constant, Initializer, Xavier
from .param_attr import ParamAttr, WeightNormParamAttr


def current_block() -> Block:
    return default_main_program().current_block()


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def plain(value: Any) -> Any:
    """The number in a NumPy array of one element. Anything else stays as it is."""
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def layer_for(op_type: str, layer: Callable[..., Variable]) -> Callable[..., Variable]:
    """Give a generated layer function the name and the documentation of its op."""
    layer.__name__ = layer.__qualname__ = op_type
    layer.__doc__ = spec_of(op_type).record_class.__doc__.partition(">>>")[0].strip()
    return layer


class Builder:
    """One call of a layer. All that it makes is named after it: `fc_0.w_0`, `fc_0.tmp_1`."""

    def __init__(self, kind: str, name: str | None = None) -> None:
        self.name = name or unique_name.generate(kind)

    def temporary(self, dtype: Any = None, stop_gradient: bool = False) -> Variable:
        name = unique_name.generate(f"{self.name}.tmp")
        return current_block().create_var(name, dtype=dtype, stop_gradient=stop_gradient)

    def named(self, name: str | None) -> Variable:
        """The result of one of the few layers whose `name` is not a prefix, but the whole name."""
        return current_block().create_var(name) if name else self.temporary()

    def op(
        self, op_type: str, inputs: Slots, *, out: Variable | None = None, **attrs: Any
    ) -> Variable:
        """Add an op whose one output slot is Out, and write it to `out` or to a new variable."""
        out = self.temporary() if out is None else out
        current_block().append_op(op_type, inputs, {"Out": out}, attrs)
        return out

    def op_with_outputs(
        self, op_type: str, inputs: Slots, outputs: str, **attrs: Any
    ) -> list[Variable]:
        """Add an op, with a new variable for each slot in `outputs`, numbered in that order."""
        first = next((v for held in inputs.values() for v in as_list(held) if v is not None), None)
        slots = {slot: self.temporary(getattr(first, "dtype", None)) for slot in outputs.split()}
        current_block().append_op(op_type, inputs, slots, attrs)
        return list(slots.values())

    def tensor_or_attr(
        self, inputs: dict[str, Any], value: Any, slot: str, list_slot: str = "", unknown: Any = -1
    ) -> Any:
        """Route an argument that may be a Variable, or a list that holds some, into `inputs`.

        Returns what the attribute holds at build time: `unknown` for each part that is a tensor.
        """
        value = value.tolist() if list_slot and isinstance(value, np.ndarray) else plain(value)
        for item in as_list(value) if list_slot else ():
            if isinstance(item, Variable) and item.var_type.dtype.kind not in "iu":
                raise DTypeError(
                    f"sizes and positions must hold integers, but {item.name} is {item.var_type}.",
                    fix="convert it with layers.cast(x, 'int32').",
                )
        if isinstance(value, Variable):
            inputs[slot] = value
            return [unknown] * max((*value.shape, 1)[0], 1) if list_slot else unknown
        if not list_slot or not any(isinstance(item, Variable) for item in as_list(value)):
            return value
        inputs[list_slot] = [n if isinstance(n, Variable) else self._size(n) for n in value]
        return [unknown if isinstance(item, Variable) else item for item in value]

    def _size(self, number: int) -> Variable:
        out, attrs = self.temporary(stop_gradient=True), constant_attrs("int32", number)
        return Builder("fill_constant").op("fill_constant", {}, out=out, shape=[1], **attrs)

    def activate(self, x: Variable, act: str | None) -> Variable:
        if not isinstance(act, str | None):
            raise ProgramError(f"act cannot be {act!r}.", fix="give a name, as in act='relu'.")
        return x if act is None else self.op(act, {"X": x})

    def weight(
        self, attr: Any, shape: Sequence[int], dtype: Any, default: Initializer | None = None
    ) -> Variable:
        default = default or (Xavier() if as_dtype(dtype).kind == "f" else Constant())
        return self._trained(ParamAttr._to_attr(attr) or ParamAttr(), "w", shape, dtype, default)

    def bias(
        self, attr: Any, shape: Sequence[int], dtype: Any, default: Initializer | None = None
    ) -> Variable | None:
        """A bias, or None if `attr` is False."""
        attr = ParamAttr._to_attr(attr)
        return self._trained(attr, "b", shape, dtype, default or Constant()) if attr else None

    def add_bias(self, x: Variable, attr: Any, start: int = 1, stop: int | None = None) -> Variable:
        """Add a bias that spans the axes of `x` from `start` to `stop`, unless `attr` is False."""
        bias = self.bias(attr, x.shape[start:stop], x.dtype)
        return x if bias is None else self.op("elementwise_add", {"X": x, "Y": bias}, axis=start)

    def _trained(
        self, attr: ParamAttr, suffix: str, shape: Sequence[int], dtype: Any, default: Initializer
    ) -> Variable:
        name = attr.name or unique_name.generate(f"{self.name}.{suffix}")
        if isinstance(attr, WeightNormParamAttr):
            weight = normalised(self.parameter, self.name, attr, name, shape, dtype, default)
            WeightNormParamAttr.params_with_weight_norm.append(weight)
            return weight
        return self.parameter(attr, name, shape, dtype, default)

    def parameter(
        self, attr: ParamAttr, name: str, shape: Sequence[int], dtype: Any, default: Initializer
    ) -> Parameter:
        var_type = VarType(as_dtype(dtype), as_shape(shape))
        if not var_type.shape or min(var_type.shape) < 1:
            raise ShapeError(
                f"the parameter {name} would have shape {list(var_type.shape)}.",
                fix="give every size but the batch as a number, in the declaration or by reshape.",
            )
        if attr.initializer is not None and not callable(attr.initializer):
            raise ProgramError(
                f"the initializer of {name} is a {type(attr.initializer).__name__}.",
                fix="use one from fluid.initializer; NumpyArrayInitializer takes an array.",
            )
        top = default_main_program().global_block()
        if name in top.vars and top.var(name).var_type != var_type:
            raise ProgramError(
                f"{name} is needed as {var_type} here, "
                f"but was made as {top.var(name).var_type} at {top.var(name).site}.",
                fix="give each parameter a name of its own, unless it is meant to be shared.",
            )
        if not isinstance(parameter := top.vars.get(name), Parameter):
            top.add(parameter := Parameter(top, name, var_type))
        parameter.trainable = attr.trainable
        parameter.optimize_attr = {"learning_rate": attr.learning_rate}
        parameter.regularizer = attr.regularizer
        parameter.do_model_average = attr.do_model_average
        initialize(parameter, attr.initializer or default)
        return parameter


def initialize(variable: Variable, initializer: Initializer) -> None:
    """Have the startup program fill a variable, unless it already fills one of that name."""
    startup = default_startup_program().global_block()
    if variable.name not in startup.vars:
        if isinstance(variable, Parameter):
            startup.add(Parameter(startup, variable.name, variable.var_type))
        twin = startup.create_var(variable.name, variable.shape, variable.dtype, persistable=True)
        initializer(twin, startup)


def state_variable(name: str, shape: Sequence[int], dtype: Any, value: float) -> Variable:
    """A persistable variable that is not trained, which the startup program fills with `value`."""
    top = default_main_program().global_block()
    variable = top.create_var(name, shape, dtype, persistable=True, stop_gradient=True)
    initialize(variable, Constant(value))
    return variable


def _parsed(text: str, dtype: Any) -> float:
    try:
        return int(text) if as_dtype(dtype).kind == "i" else float(text)
    except ValueError:
        raise ProgramError(
            f"{text!r} does not spell a number of type {as_dtype(dtype)}.", fix="give a number."
        ) from None


def constant_attrs(dtype: Any, value: Any) -> Mapping[str, Any]:
    """The value goes in twice, because only its text is exact."""
    value = _parsed(value, dtype) if isinstance(value, str) else plain(value)
    if np.ndim(value) or not hasattr(value, "__float__"):
        raise ProgramError(
            f"a constant must be one number, not a {type(value).__name__}.",
            fix="use layers.assign to make a variable from an array.",
        )
    kind = as_dtype(dtype).kind
    exact = float(value) if kind == "f" else int(bool(value) if kind == "b" else value)
    return {"dtype": as_code(dtype), "value": float(value), "str_value": str(exact)}
