"""Programs: blocks of ops over named variables, in Fluid's own representation."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import unique_name
from .errors import ProgramError
from .inference import infer_outputs
from .operator import Operator, OpRole
from .types import FLOAT32, TypeCode, VarType, as_dtype
from .variable import Parameter, Variable

Slots = Mapping[str, Variable | str | Sequence[Variable | str] | None]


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

    def all_parameters(self) -> list[Parameter]:
        return [variable for variable in self.vars.values() if isinstance(variable, Parameter)]

    def create_var(
        self,
        name: str | None = None,
        shape: Sequence[int | None] | None = None,
        dtype: Any = None,
        lod_level: int | None = None,
        type: TypeCode = TypeCode.LOD_TENSOR,
        **flags: Any,
    ) -> Variable:
        """Declare a variable, or return the one that this block already has under `name`."""
        name = name or unique_name.generate("_generated_var")
        if name not in self.vars:
            sizes = tuple(-1 if size is None else int(size) for size in shape or ())
            element = FLOAT32 if dtype is None else as_dtype(dtype)
            self.add(Variable(self, name, VarType(element, sizes, lod_level or 0, type), **flags))
        return self.vars[name]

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
        lines = [f"var {variable}" for variable in self.vars.values()] + list(map(str, self.ops))
        return "\n  ".join([f"block {self.idx}:", *lines])

    def __repr__(self) -> str:
        return self.to_string()


class Program:
    """Blocks of ops. Block 0 runs; every other block is the body of an op in its parent."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0, -1)]
        self.current_block_idx = 0
        self.current_role: int = OpRole.Forward
        self.random_seed = 0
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

    @contextlib.contextmanager
    def new_block(self) -> Iterator[Block]:
        """Send new ops into a fresh child of the current block."""
        block = Block(self, len(self.blocks), self.current_block_idx)
        self.blocks.append(block)
        self.current_block_idx = block.idx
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

    def clone(self, for_test: bool = False) -> "Program":
        """An independent copy. `for_test` sets `is_test` and leaves out the ops that train."""
        twin = Program()
        twin.random_seed = self.random_seed
        twin.blocks = [Block(twin, block.idx, block.parent_idx) for block in self.blocks]
        training = OpRole.Backward | OpRole.Optimize | OpRole.LRSched
        twins: dict[Operator | None, Operator] = {}
        for block, new_block in zip(self.blocks, twin.blocks, strict=True):
            for old in block.ops:
                if for_test and old.role & training:
                    continue
                new = twins[old] = Operator(new_block, old.type, old.inputs, old.outputs, old.attrs)
                new.site = old.site
                if old.sub_block is not None:
                    new.attrs["sub_block"] = twin.blocks[old.sub_block.idx]
                if for_test and old.has_attr("is_test"):
                    new.attrs["is_test"] = True
                new_block.ops.append(new)
        dropped = _mentioned(self) - _mentioned(twin)
        for variable in self.list_vars():
            if variable.name not in dropped or variable.is_data or isinstance(variable, Parameter):
                new_variable = copy.copy(variable)
                new_variable.block = twin.blocks[variable.block.idx]
                new_variable.op = twins.get(variable.op)
                new_variable.block.add(new_variable)
        return twin

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return "\n".join(map(str, self.blocks))

    def __repr__(self) -> str:
        return self.to_string()


def _mentioned(program: Program) -> set[str]:
    ops = (op for block in program.blocks for op in block.ops)
    return {name for op in ops for name in op.input_arg_names + op.output_arg_names}
