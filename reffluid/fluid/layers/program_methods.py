"""Gives Program the methods that need files or pruning, as `operators` does for Variable."""

from collections.abc import Sequence
from typing import Any

from ...core import dataflow
from ...core.operator import Operator
from ...core.program import Program
from ...core.pruning import pruned
from ...core.types import TypeCode
from ...core.variable import Variable
from ...formats import programs
from ...formats.validation import require_heeded
from .._builder import as_list

__all__: list[str] = []

Target = Variable | Operator | str


class ProgramDesc:
    """`program.desc`. In Fluid this is the program's C++ half; here it only makes the bytes."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def serialize_to_string(self) -> bytes:
        program = self._program
        if isinstance(program, programs.SavedProgram):
            return programs.encode(program, program.feed_names, program.fetch_names)
        return programs.encode(program)

    def num_blocks(self) -> int:
        return self._program.num_blocks

    def flush(self) -> None:
        """Nothing to do: there is no second copy to bring up to date."""


def _parse_from_string(binary_str: bytes) -> Program:
    """The program that `desc.serialize_to_string` gave, or that a file holds."""
    program = programs.decode(bytes(memoryview(binary_str)), source := "the serialized program")
    require_heeded(program, source)
    return program


def _prune(self: Program, targets: Target | Sequence[Target]) -> Program:
    """A copy with only the ops that `targets` depend on."""
    return _prune_with_input(self, [], targets)


def _prune_with_input(
    self: Program, feeded_var_names: str | Sequence[str], targets: Target | Sequence[Target]
) -> Program:
    """A copy with only the ops that lead from the feeds to `targets`."""
    names = [name for target in as_list(targets) for name in _names(target)]
    return pruned(self, as_list(feeded_var_names), names)


def _inference_optimize(self: Program, prune_read_op: bool = True) -> Program:
    """A copy whose ops are all in test mode. With `prune_read_op`, its inputs must be fed."""
    twin = self.clone()
    for operator in dataflow.walk(twin.global_block().ops):
        if operator.has_attr("is_test"):
            operator._set_attr("is_test", True)
    for variable in list(twin.list_vars()):
        if prune_read_op and variable.type == TypeCode.READER:
            variable.block._remove_var(variable.name)
    return twin


def _names(target: Target) -> list[str]:
    if isinstance(target, Operator):
        return target.output_arg_names
    return [target if isinstance(target, str) else target.name]


_METHODS: dict[str, Any] = {
    "desc": property(ProgramDesc),
    "parse_from_string": staticmethod(_parse_from_string),
    "_inference_optimize": _inference_optimize,
    "_prune": _prune,
    "_prune_with_input": _prune_with_input,
}
for _name, _method in _METHODS.items():
    setattr(Program, _name, _method)
