"""The `desc` of a program, block, op or variable.

In Fluid that is the object's C++ half. Here it is a view, with the methods through which scripts
read and edit programs.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

from ..core.block import Block
from ..core.operator import Operator
from ..core.program import Program
from ..core.types import TypeCode, as_dtype
from ..core.variable import Variable
from ..formats import programs
from ._absent import NotProvided


class _Desc:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        provided = ", ".join(known for known in vars(type(self)) if not known.startswith("__"))
        raise NotProvided(
            f"{type(self).__name__}.{name} is not provided.",
            fix=f"use the methods of the object whose desc this is, or one of: {provided}.",
        )


class VarDesc(_Desc):
    """Through it, scripts correct a shape or LoD level that was inferred."""

    def __init__(self, variable: Variable) -> None:
        self._variable = variable

    def name(self) -> str:
        return self._variable.name

    def type(self) -> TypeCode:
        return self._variable.type

    def dtype(self) -> TypeCode:
        return self._variable.dtype

    def shape(self) -> list[int]:
        return list(self._variable.shape)

    def lod_level(self) -> int:
        return self._variable.lod_level

    def persistable(self) -> bool:
        return self._variable.persistable

    def need_check_feed(self) -> bool:
        return self._variable.need_check_feed

    def set_dtype(self, dtype: TypeCode) -> None:
        _redeclare(self._variable, dtype=as_dtype(dtype))

    def set_shape(self, shape: Sequence[int]) -> None:
        _redeclare(self._variable, shape=tuple(map(int, shape)))

    def set_lod_level(self, lod_level: int) -> None:
        _redeclare(self._variable, lod_level=lod_level)

    def set_persistable(self, persistable: bool) -> None:
        self._variable.persistable = persistable

    def set_need_check_feed(self, need_check_feed: bool) -> None:
        self._variable.need_check_feed = need_check_feed


def _redeclare(variable: Variable, **changes: Any) -> None:
    variable.var_type = variable.var_type.but(**changes)
    variable.block.program.version += 1


class OpDesc(_Desc):
    """As in Fluid, an edit leaves the declared types of the op's outputs as they were."""

    def __init__(self, operator: Operator) -> None:
        self._op = operator

    def type(self) -> str:
        return self._op.type

    def input(self, name: str) -> list[str]:
        return list(self._op.input(name))

    def output(self, name: str) -> list[str]:
        return list(self._op.output(name))

    def input_names(self) -> list[str]:
        return sorted(self._op.inputs)

    def output_names(self) -> list[str]:
        return sorted(self._op.outputs)

    def input_arg_names(self) -> list[str]:
        return [name for slot in self.input_names() for name in self.input(slot)]

    def output_arg_names(self) -> list[str]:
        return [name for slot in self.output_names() for name in self.output(slot)]

    def attr_names(self) -> list[str]:
        return self._op.attr_names

    def has_attr(self, name: str) -> bool:
        return self._op.has_attr(name)

    def attr(self, name: str) -> Any:
        return self._op.attr(name)

    def _set_attr(self, name: str, value: Any) -> None:
        self._op._set_attr(name, value)

    def remove_attr(self, name: str) -> None:
        self._op.attrs.pop(name, None)
        _edited(self._op)

    def set_type(self, type: str) -> None:
        self._op.type = type
        _edited(self._op)

    def set_input(self, name: str, variables: Sequence[str]) -> None:
        self._op.inputs[name] = self._op.block._names(self._op.type, {name: variables}).get(
            name, []
        )
        _edited(self._op)

    def set_output(self, name: str, variables: Sequence[str]) -> None:
        self._op.outputs[name] = self._op.block._names(self._op.type, {name: variables}).get(
            name, []
        )
        _edited(self._op)

    def _rename_input(self, old_name: str, new_name: str) -> None:
        self._op._rename_input(old_name, new_name)

    def _rename_output(self, old_name: str, new_name: str) -> None:
        self._op._rename_output(old_name, new_name)

    def set_is_target(self, is_target: bool) -> None:
        """Nothing to do: pruning is given its targets."""


def _edited(operator: Operator) -> None:
    vars(operator).pop("record", None)
    operator.block.program.version += 1


class BlockDesc(_Desc):
    """Fluid takes the names of variables as bytes here. Text will do too."""

    def __init__(self, block: Block) -> None:
        self._block = block

    @property
    def id(self) -> int:
        return self._block.idx

    @property
    def parent(self) -> int:
        return self._block.parent_idx

    def op_size(self) -> int:
        return len(self._block.ops)

    def op(self, index: int) -> OpDesc:
        return OpDesc(self._block.ops[index])

    def all_vars(self) -> list[VarDesc]:
        return list(map(VarDesc, self._block.vars.values()))

    def has_var(self, name: bytes | str) -> bool:
        return self._block.has_var(_text(name))

    def has_var_recursive(self, name: bytes | str) -> bool:
        return self.find_var_recursive(name) is not None

    def find_var(self, name: bytes | str) -> VarDesc | None:
        return self.find_var_recursive(name) if self.has_var(name) else None

    def find_var_recursive(self, name: bytes | str) -> VarDesc | None:
        variable = self._block._find_var_recursive(_text(name))
        return None if variable is None else VarDesc(variable)

    def var(self, name: bytes | str) -> VarDesc:
        """The variable of that name, which is declared if the block has none."""
        return VarDesc(self._block.create_var(_text(name)))

    def _remove_op(self, start: int, end: int) -> None:
        for index in reversed(range(self.op_size())[start:end]):
            self._block._remove_op(index)

    def _remove_var(self, name: bytes | str) -> None:
        self._block._remove_var(_text(name))


def _text(name: bytes | str) -> str:
    return name.decode() if isinstance(name, bytes) else name


class ProgramDesc(_Desc):
    def __init__(self, program: Program) -> None:
        self._program = program

    def serialize_to_string(self) -> bytes:
        program = self._program
        if isinstance(program, programs.SavedProgram):
            return programs.encode(program, program.feed_names, program.fetch_names)
        return programs.encode(program)

    def num_blocks(self) -> int:
        return self._program.num_blocks

    def block(self, index: int) -> BlockDesc:
        return BlockDesc(self._program.block(index))

    def get_feed_target_names(self) -> list[str]:
        return list(getattr(self._program, "feed_names", ()))

    def get_fetch_target_names(self) -> list[str]:
        return list(getattr(self._program, "fetch_names", ()))

    def flush(self) -> None:
        """Nothing to do: there is no second copy to bring up to date."""


DESCS = {Program: ProgramDesc, Block: BlockDesc, Operator: OpDesc, Variable: VarDesc}
