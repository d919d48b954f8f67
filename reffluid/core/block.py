"""A block: ops in order, and the variables that they use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import dataflow, unique_name
from .errors import ProgramError, ShapeError
from .inference import infer_outputs
from .operator import Operator
from .pseudocode import Pseudocode
from .types import FLOAT32, Shape, TypeCode, VarType, as_dtype, as_shape
from .variable import Parameter, Variable

if TYPE_CHECKING:
    from .program import Program

Slots = Mapping[str, Variable | str | Sequence[Variable | str] | None]
Initializer = Callable[[Variable, "Block"], object]


class Block:
    """A list of ops, and the variables that exist while it runs."""

    def __init__(self, program: "Program", idx: int, parent_idx: int) -> None:
        self.program = program
        self.idx = idx
        self.parent_idx = parent_idx
        self.vars: dict[str, Variable] = {}
        self.ops: list[Operator] = []

    @property
    def parent(self) -> "Block | None":
        return self.program.blocks[self.parent_idx] if self.parent_idx >= 0 else None

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Variable:
        if name not in self.vars:
            raise ProgramError(
                f"block {self.idx} has no variable {name!r}.",
                fix="look at program.list_vars() for the names.",
            )
        return self.vars[name]

    def _find_var_recursive(self, name: str) -> Variable | None:
        block: Block | None = self
        while block is not None and name not in block.vars:
            block = block.parent
        return None if block is None else block.vars[name]

    def _var_recursive(self, name: str) -> Variable:
        """The variable that `name` means here: this block's, or the nearest enclosing one's."""
        if (variable := self._find_var_recursive(name)) is not None:
            return variable
        if any(name in block.vars for block in self.program.blocks):
            raise ProgramError(
                f"{name} was made inside a loop or branch, and does not exist outside it.",
                fix="make a variable before the block, and assign or array_write to it inside.",
            )
        raise ProgramError(
            f"{name} is not a variable of this program.",
            fix="build a variable and its users under the same program_guard.",
        )

    def iter_parameters(self) -> Iterator[Parameter]:
        return (variable for variable in self.vars.values() if isinstance(variable, Parameter))

    def all_parameters(self) -> list[Parameter]:
        return list(self.iter_parameters())

    def create_var(
        self,
        name: str | None = None,
        shape: Sequence[int | None] | None = None,
        dtype: Any = None,
        lod_level: int | None = None,
        type: TypeCode = TypeCode.LOD_TENSOR,
        initializer: Initializer | None = None,
        error_clip: Any = None,
        belong_to_optimizer: bool = False,
        **flags: Any,
    ) -> Variable:
        """Declare a variable, or return the one that this block already has under `name`.

        `initializer` adds its op to this block. `belong_to_optimizer` changes nothing: every
        persistable variable but the parameters counts as the optimizer's.
        """
        name = name or unique_name.generate("_generated_var")
        if name not in self.vars:
            element = FLOAT32 if dtype is None else as_dtype(dtype)
            var_type = VarType(element, _sizes(shape), lod_level or 0, type)
            self.add(Variable(self, name, var_type, **flags))
        variable = self.vars[name]
        if shape is not None and variable.shape not in ((), _sizes(shape)):
            raise ProgramError(
                f"{name} is needed with shape {list(_sizes(shape))} here, "
                f"but was made as {variable.var_type} at {variable.site}.",
                fix="give each variable a name of its own.",
            )
        if (
            flags.get("is_data")
            and dtype is not None
            and variable.var_type.dtype != as_dtype(dtype)
        ):
            raise ProgramError(
                f"{name} was declared as {variable.var_type} at {variable.site}.",
                fix="give each input a name of its own.",
            )
        if error_clip is not None:
            vars(variable)["error_clip"] = error_clip
        if initializer is not None:
            initializer(variable, self)
        return variable

    def create_parameter(
        self,
        shape: Sequence[int],
        dtype: Any,
        name: str | None = None,
        initializer: Initializer | None = None,
        trainable: bool = True,
        optimize_attr: dict[str, Any] | None = None,
        regularizer: Any = None,
        do_model_average: bool | None = None,
        gradient_clip_attr: Any = None,
        **declaration: Any,
    ) -> Parameter:
        """Declare a parameter in block 0. The other arguments are those of `create_var`.

        `initializer` adds its op to this block, so pass one only to a startup program's.
        """
        top, name = self.program.global_block(), name or unique_name.generate("_generated_var")
        if min(_sizes(shape), default=0) < 1:
            raise ShapeError(
                f"the parameter {name} would have shape {list(_sizes(shape))}.",
                fix="give at least one size, and each as a positive number.",
            )
        declared = top.create_var(name, shape, dtype, **declaration)
        parameter = Parameter(
            top,
            name,
            declared.var_type,
            trainable=trainable,
            optimize_attr=optimize_attr,
            regularizer=regularizer,
            do_model_average=do_model_average,
        )
        vars(parameter).update(vars(declared) | vars(parameter), op=declared.op)
        parameter.stop_gradient = declared.stop_gradient
        parameter.gradient_clip_attr = gradient_clip_attr
        top.add(parameter)
        if initializer is not None and parameter.op is None:
            initializer(parameter, self)
        return parameter

    def _clone_variable(self, var: Variable, force_persistable: bool = True) -> Variable:
        """Declare here a variable of another program, so that both use one value in the scope."""
        twin = self.create_var(
            var.name,
            var.shape,
            var.dtype,
            var.lod_level,
            var.type,
            is_data=var.is_data,
            need_check_feed=var.need_check_feed,
        )
        twin.persistable = force_persistable or var.persistable
        return twin

    def _rename_var(self, name: str, new_name: str) -> Variable:
        """Rename a variable, also in the ops that use it."""
        variable = self.var(name)
        if new_name != name and self.has_var(new_name):
            raise ProgramError(f"there is a {new_name} already.", fix="choose another name.")
        dataflow.rename(self, name, new_name)
        return variable

    def _remove_var(self, name: str) -> None:
        del self.vars[self.var(name).name]
        self.program.version += 1

    def add(self, variable: Variable) -> None:
        self.vars[variable.name] = variable
        self.program.version += 1

    def append_op(
        self,
        type: str,
        inputs: Slots | None = None,
        outputs: Slots | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> Operator:
        """Add an op, and give its outputs the types that it infers."""
        return self._insert_op(len(self.ops), type, inputs, outputs, attrs)

    def _prepend_op(
        self,
        type: str,
        inputs: Slots | None = None,
        outputs: Slots | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operator:
        return self._insert_op(0, type, inputs, outputs, attrs)

    def _insert_op(
        self,
        index: int,
        type: str,
        inputs: Slots | None = None,
        outputs: Slots | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operator:
        attrs = {"op_role": int(self.program.current_role), **(attrs or {})}
        operator = Operator(
            self, type, self._names(type, inputs), self._names(type, outputs), attrs
        )
        infer_outputs(operator)
        for name in operator.output_arg_names:
            if operator.sub_block is None:
                self._var_recursive(name).op = operator
        self.ops.insert(index, operator)
        self.program.version += 1
        return operator

    def _remove_op(self, index: int) -> None:
        del self.ops[index]
        self.program.version += 1

    def _sync_with_cpp(self) -> None:
        """Nothing to do: there is no second copy of the block."""

    def _names(self, op_type: str, slots: Slots | None) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for slot, held in (slots or {}).items():
            for item in held if isinstance(held, list | tuple) else [] if held is None else [held]:
                if not isinstance(item, Variable | str):
                    raise ProgramError(
                        f"{op_type} needs a Variable for {slot}, not a {type(item).__name__}.",
                        fix="declare it with fluid.data and feed it, or use layers.assign(array).",
                    )
                name = item if isinstance(item, str) else item.name
                names.setdefault(slot, []).append(self._var_recursive(name).name)
        return names

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return "\n".join([f"block {self.idx}:", *map(str, Pseudocode().of_block(self, 1))])

    def __repr__(self) -> str:
        return self.to_string()


def _sizes(shape: Sequence[int | None] | None) -> Shape:
    return () if shape is None else as_shape(shape)
