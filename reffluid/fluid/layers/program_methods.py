"""Gives Program the methods that need files or pruning, and it and its parts their `desc`."""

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
from .._descs import DESCS

__all__: list[str] = []

Target = Variable | Operator | str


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
    "parse_from_string": staticmethod(_parse_from_string),
    "_inference_optimize": _inference_optimize,
    "_prune": _prune,
    "_prune_with_input": _prune_with_input,
}
for _name, _method in _METHODS.items():
    setattr(Program, _name, _method)
for _class, _desc in DESCS.items():
    _class.desc = property(_desc)  # type: ignore[attr-defined]
