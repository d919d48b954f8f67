"""Operators: the steps of a program."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .errors import UnsupportedError
from .record import PREVIOUS, REGISTRY, OpSpec, Record, Slot, spec_of
from .source import user_site

if TYPE_CHECKING:
    from .block import Block


class OpRole(enum.IntEnum):
    """Which part of training an op belongs to. Roles combine as bits."""

    Forward = 0
    Backward = 1
    Optimize = 2
    RPC = 4
    Dist = 8
    LRSched = 16
    Loss = 256


class Operator:
    """An op type, the names of the variables in each of its slots, and its attributes."""

    def __init__(
        self,
        block: "Block",
        type: str,
        inputs: Mapping[str, Sequence[str]],
        outputs: Mapping[str, Sequence[str]],
        attrs: Mapping[str, Any],
    ) -> None:
        self.block = block
        self.type = type
        self.inputs = {slot: list(names) for slot, names in inputs.items()}
        self.outputs = {slot: list(names) for slot, names in outputs.items()}
        self.attrs = dict(attrs)
        self.site = user_site()

    @property
    def is_known(self) -> bool:
        """Whether the type has a record. Only an op from a file can lack one."""
        return self.type in REGISTRY

    @property
    def spec(self) -> OpSpec:
        if self.type.endswith("_grad") and not self.is_known:
            raise UnsupportedError(
                f"{self.type} is a gradient op that Fluid generated, and those cannot run here.",
                fix="run program.clone(for_test=True), or build the network again from its layers, "
                "call minimize, and load the values with fluid.load.",
            )
        return spec_of(self.type)

    @cached_property
    def record(self) -> Record:
        return self.spec.make_record(self.attrs)

    @property
    def idx(self) -> int:
        """The op's position in its block."""
        return self.block.ops.index(self)

    @property
    def role(self) -> int:
        return int(self.attrs.get("op_role", OpRole.Forward))

    @property
    def sub_block(self) -> "Block | None":
        return self.attrs.get("sub_block")

    def names_in(self, slot: Slot) -> list[str]:
        """The variables in one of the record's input slots."""
        if slot is PREVIOUS and self.spec.updates:
            return self.output(self.spec.updates)
        return self.input(slot.name)

    def arguments(self, look_up: Callable[[str], Any]) -> dict[str, Any]:
        """The inputs as a record's methods take them, with `look_up(name)` for each variable."""
        arguments: dict[str, Any] = {}
        for slot in self.spec.inputs:
            found = [look_up(name) for name in self.names_in(slot)]
            arguments[slot.argument] = found if slot.variadic else found[0] if found else None
        return arguments

    def pair_outputs(self, results: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """Each output variable's name with its part of what a record's method returned."""
        for slot, result in zip(self.spec.outputs, results, strict=False):
            if result is not None and (names := self.output(slot.name)):
                yield from zip(names, result if slot.variadic else [result], strict=True)

    def input(self, name: str) -> list[str]:
        return self.inputs.get(name, [])

    def output(self, name: str) -> list[str]:
        return self.outputs.get(name, [])

    @property
    def input_names(self) -> list[str]:
        return list(self.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self.outputs)

    @property
    def input_arg_names(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def output_arg_names(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]

    def all_attrs(self) -> dict[str, Any]:
        """Every attribute, defaults included, as the op will use it."""
        fields = self.spec.attributes if self.is_known else {}
        attrs = self.attrs | {name: getattr(self.record, f.name) for name, f in fields.items()}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in attrs.items()}

    @property
    def attr_names(self) -> list[str]:
        return list(self.all_attrs())

    def has_attr(self, name: str) -> bool:
        return name in self.all_attrs()

    def attr(self, name: str) -> Any:
        return self.all_attrs()[name]

    def _set_attr(self, name: str, val: Any) -> None:
        self.attrs[name] = val
        self.__dict__.pop("record", None)
        self.block.program.version += 1

    def _rename_input(self, old_name: str, new_name: str) -> None:
        self._rename(self.inputs, old_name, new_name)

    def _rename_output(self, old_name: str, new_name: str) -> None:
        self._rename(self.outputs, old_name, new_name)

    def _rename(self, slots: Mapping[str, list[str]], old: str, new: str) -> None:
        for held in slots.values():
            held[:] = [new if name == old else name for name in held]
        self.block.program.version += 1

    def to_string(self, throw_on_error: bool = False) -> str:
        inputs = ", ".join(f"{s}={', '.join(names)}" for s, names in self.inputs.items() if names)
        return f"{', '.join(self.output_arg_names)} = {self.type}({inputs})"

    def __repr__(self) -> str:
        return self.to_string()
