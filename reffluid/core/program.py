"""Programs: blocks of ops over named variables, in Fluid's own representation."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import dataflow, unique_name
from .display import lines_html
from .errors import ProgramError, ShapeError, UnsupportedError
from .inference import infer_outputs
from .operator import Operator, OpRole
from .pseudocode import Pseudocode
from .record import REGISTRY
from .types import FLOAT32, Shape, TypeCode, VarType, as_dtype, as_shape
from .variable import Parameter, Variable

Slots = Mapping[str, Variable | str | Sequence[Variable | str] | None]
Initializer = Callable[[Variable, "Block"], object]

TRAINING_ROLES = OpRole.Backward | OpRole.Optimize | OpRole.LRSched

DEEPEST_NESTING = 128
"""Blocks within blocks are run by recursion, for which Python has only so much room."""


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


class Program:
    """Blocks of ops. Block 0 runs; every other block is the body of an op in its parent."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0, -1)]
        self.current_block_idx = 0
        self.current_role: int = OpRole.Forward
        self.random_seed = 0
        self._is_from_file = False  # and so, unlike what the layers build, perhaps ill-formed
        self.version = 0  # rises with every change, so that backends can cache what they compile

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self.blocks[self.current_block_idx]

    def list_vars(self) -> Iterator[Variable]:
        for block in self.blocks:
            yield from block.vars.values()

    def all_parameters(self) -> list[Parameter]:
        return [parameter for block in self.blocks for parameter in block.all_parameters()]

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    def _create_block(self, parent_idx: int | None = None) -> Block:
        """Send new ops into a fresh block, by default a child of the current one."""
        parent_idx = self.current_block_idx if parent_idx is None else parent_idx
        depth, around = 0, parent_idx
        while around >= 0:
            depth, around = depth + 1, self.blocks[around].parent_idx
        if depth > DEEPEST_NESTING:
            raise UnsupportedError(
                f"loops and branches may be nested {DEEPEST_NESTING} deep, and this is one more.",
                fix="choose among many branches with case or switch_case, which take any number.",
            )
        self.current_block_idx = len(self.blocks)
        self.blocks.append(Block(self, self.current_block_idx, parent_idx))
        self.version += 1
        return self.current_block()

    def _rollback(self) -> None:
        """Send new ops to the parent of the current block again."""
        self.current_block_idx = self.current_block().parent_idx

    @contextlib.contextmanager
    def new_block(self) -> Iterator[Block]:
        """Send new ops into a fresh child of the current block."""
        block = self._create_block()
        try:
            yield block
        finally:
            self.current_block_idx = block.parent_idx

    @contextlib.contextmanager
    def with_role(self, role: int) -> Iterator[None]:
        earlier, self.current_role = self.current_role, role
        try:
            yield
        finally:
            self.current_role = earlier

    def _backward_role_guard(self) -> contextlib.AbstractContextManager[None]:
        """Mark the ops added inside the `with` as part of the backward pass."""
        return self.with_role(OpRole.Backward)

    def _optimized_guard(self, param_and_grads: Any) -> contextlib.AbstractContextManager[None]:
        """Mark new ops as part of the update. Only distributed training read the argument."""
        return self.with_role(OpRole.Optimize)

    def _lr_schedule_guard(
        self, is_with_opt: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        """Mark new ops as computing the learning rate, and with `is_with_opt` the update too."""
        return self.with_role(OpRole.LRSched | (OpRole.Optimize if is_with_opt else 0))

    def _sync_with_cpp(self) -> None:
        """Nothing to do: there is no second copy of the program."""

    def clone(self, for_test: bool = False) -> "Program":
        """An independent copy, whose variables have the same names and so the same stored values.

        `for_test` sets `is_test` on the ops that have it. If the program trains, it also leaves
        out the backward, update and learning-rate ops, the ops that need their results, and the
        blocks and variables that only those use. What `gradients` added is part of the model, and
        a program that merely has a schedule keeps all its ops.
        """
        operators = [op for block in self.blocks for op in block.ops]
        prunes = for_test and any(op.role & (OpRole.Loss | OpRole.Optimize) for op in operators)
        dropped = _only_for_training(self) if prunes else set()
        twin = Program()
        twin.random_seed, twin._is_from_file = self.random_seed, self._is_from_file
        blocks = self._copy_blocks(twin, without={op.sub_block for op in dropped})
        twins: dict[Operator | None, Operator] = {}
        for old in operators:
            if old.block in blocks and old not in dropped:
                new = twins[old] = copy_op(old, blocks)
                if for_test and _has_test_mode(old):
                    new.attrs["is_test"] = True
                new.block.ops.append(new)
        unused = _mentioned(self) - _mentioned(twin)
        for variable in self.list_vars():
            needed = variable.name not in unused or variable.is_data
            if variable.block in blocks and (needed or isinstance(variable, Parameter)):
                new_variable = copy.copy(variable)
                new_variable.block, new_variable.op = blocks[variable.block], twins.get(variable.op)
                if isinstance(new_variable, Parameter):
                    new_variable.optimize_attr = copy.copy(new_variable.optimize_attr)
                new_variable.block.add(new_variable)
        return twin

    def _copy_blocks(self, twin: "Program", without: set[Block | None]) -> dict[Block, Block]:
        """Give `twin` an empty block for each of ours, except `without` and those inside them."""
        blocks = {self.global_block(): twin.global_block()}
        for block in self.blocks[1:]:
            if block not in without and block.parent in blocks:
                blocks[block] = Block(twin, len(blocks), blocks[self.blocks[block.parent_idx]].idx)
        twin.blocks = list(blocks.values())
        return blocks

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return "\n".join(map(str, Pseudocode().of_program(self)))

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        return lines_html(Pseudocode().of_program(self))


def _sizes(shape: Sequence[int | None] | None) -> Shape:
    return () if shape is None else as_shape(shape)


def _only_for_training(program: Program) -> set[Operator]:
    dropped = {
        op
        for block in program.blocks
        for op in block.ops
        if op.role & TRAINING_ROLES and (op.type != "backward" or op.role & OpRole.Loss)
    }
    top, missing = program.global_block(), set[str]()
    present = {name for name, v in top.vars.items() if v.persistable or v.is_data}
    for operator in top.ops:
        if not missing.isdisjoint(operator.input_arg_names):
            dropped.add(operator)
        if operator in dropped:
            missing.update(set(dataflow.writes(operator)) - present)
        else:
            present.update(dataflow.writes(operator))
            missing.difference_update(dataflow.writes(operator))
    return dropped


def copy_op(old: Operator, blocks: Mapping[Block, Block]) -> Operator:
    attrs = {name: list(v) if isinstance(v, list) else v for name, v in old.attrs.items()}
    if old.sub_block is not None:
        attrs["sub_block"] = blocks[old.sub_block]
    new = Operator(blocks[old.block], old.type, old.inputs, old.outputs, attrs)
    new.site = old.site
    return new


def _has_test_mode(operator: Operator) -> bool:
    """A loaded program may hold op types that have no record. It can be cloned all the same."""
    spec = REGISTRY.get(operator.type)
    return "is_test" in operator.attrs or (
        spec is not None and hasattr(spec.record_class, "is_test")
    )


def _mentioned(program: Program) -> set[str]:
    ops = (op for block in program.blocks for op in block.ops)
    return {name for op in ops for name in op.input_arg_names + op.output_arg_names}
