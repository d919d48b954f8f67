"""`fluid.layer_helper`: what users' own layer functions are written with."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.errors import DTypeError, ProgramError
from ..core.operator import Operator
from ..core.program import Program
from ..core.types import TypeCode
from ..core.variable import Variable
from ._builder import Builder, as_list, current_block, initialize
from .framework import default_main_program, default_startup_program
from .initializer import Initializer
from .param_attr import ParamAttr

__all__ = ["LayerHelper"]


class LayerHelper:
    """One call of a layer; `kwargs` are its arguments, usually `**locals()`."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self._builder = Builder(layer_type, kwargs.get("name"))
        self.layer_type, self.name = layer_type, self._builder.name
        self.kwargs = kwargs | {"name": self.name}

    @property
    def main_program(self) -> Program:
        return default_main_program()

    @property
    def startup_program(self) -> Program:
        return default_startup_program()

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def multiple_input(self, input_param_name: str = "input") -> list[Variable]:
        return as_list(self.kwargs.get(input_param_name, []))

    def input(self, input_param_name: str = "input") -> Variable:
        inputs = self.multiple_input(input_param_name)
        if len(inputs) != 1:
            raise ProgramError(
                f"{self.layer_type} got {len(inputs)} variables for {input_param_name}.",
                fix="pass exactly one.",
            )
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> TypeCode | None:
        dtypes = {variable.dtype for variable in self.multiple_input(input_param_name)}
        if len(dtypes) > 1:
            raise DTypeError(
                f"the inputs of {self.layer_type} have different dtypes: {sorted(dtypes)}.",
                fix="convert them with layers.cast.",
            )
        return next(iter(dtypes), None)

    def multiple_param_attr(self, length: int) -> list[Any]:
        attrs = as_list(self.param_attr)
        if len(attrs) not in (1, length):
            raise ProgramError(
                f"{self.layer_type} got {len(attrs)} param_attrs for {length} inputs.",
                fix="give one for all, or one for each.",
            )
        return attrs if len(attrs) == length else [copy.copy(attrs[0]) for _ in range(length)]

    def iter_inputs_and_params(
        self, input_param_name: str = "input"
    ) -> Iterator[tuple[Variable, Any]]:
        inputs = self.multiple_input(input_param_name)
        return zip(inputs, self.multiple_param_attr(len(inputs)), strict=True)

    def append_op(self, *args: Any, **kwargs: Any) -> Operator:
        return current_block().append_op(*args, **kwargs)

    def append_bias_op(
        self, input_var: Variable, dim_start: int = 1, dim_end: int | None = None
    ) -> Variable:
        return self._builder.add_bias(input_var, self.bias_attr, dim_start, dim_end)

    def append_activation(self, input_var: Variable) -> Variable:
        return self._builder.activate(input_var, self.kwargs.get("act"))

    def create_parameter(
        self,
        attr: Any,
        shape: Sequence[int],
        dtype: Any,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
    ) -> Variable | None:
        """A parameter, or None if `attr` is False."""
        make = self._builder.bias if is_bias else self._builder.weight
        parameter = None if attr is False else make(attr, shape, dtype, default_initializer)
        if parameter is not None:
            parameter.stop_gradient = stop_gradient
        return parameter

    def get_parameter(self, name: str) -> Variable:
        return self.main_program.global_block().var(name)

    def create_variable_for_type_inference(
        self, dtype: Any, stop_gradient: bool = False
    ) -> Variable:
        return self._builder.temporary(dtype, stop_gradient)

    def create_variable(self, *args: Any, **kwargs: Any) -> Variable:
        return current_block().create_var(*args, **kwargs)

    def create_global_variable(
        self, persistable: bool = False, *args: Any, **kwargs: Any
    ) -> Variable:
        return self.main_program.global_block().create_var(*args, persistable=persistable, **kwargs)

    def create_or_get_global_variable(
        self, name: str, *args: Any, **kwargs: Any
    ) -> tuple[Variable, bool]:
        """The variable, and whether it is new."""
        is_new = not self.main_program.global_block().has_var(name)
        return self.create_global_variable(*args, name=name, **kwargs), is_new

    def set_variable_initializer(self, var: Variable, initializer: Initializer) -> None:
        initialize(var, initializer)
