"""A program as pseudo-code: each op under the user's line that added it, with its result's type."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import dataflow
from .diagnosis import loop_kind
from .errors import ReffluidError
from .operator import Operator, OpRole
from .source import Site
from .types import TypeCode, as_dtype
from .variable import GRAD_SUFFIX, Parameter, Variable

if TYPE_CHECKING:
    from .block import Block
    from .program import Program

_NOTE_COLUMN = 64
_MOST_ITEMS = 8
_BOOKKEEPING = ("op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "sub_block")


@dataclass(frozen=True)
class Line:
    depth: int
    code: str = ""
    note: str = ""
    """Follows the code, or without any, is a comment."""

    @property
    def lead(self) -> str:
        """All that comes before the note."""
        text = "    " * self.depth + self.code
        return f"{text:{_NOTE_COLUMN}}  " if self.code and self.note else text

    def __str__(self) -> str:
        return self.lead + self.note


class Pseudocode:
    """`reverse` gives the lines to put under each `backward` op, from the op and their depth."""

    def __init__(self, reverse: Callable[[Operator, int], Iterable[Line]] | None = None) -> None:
        self._reverse = reverse

    def of_program(self, program: "Program") -> Iterator[Line]:
        yield from self.of_block(program.global_block())
        bodies = {operator.sub_block for block in program.blocks for operator in block.ops}
        for block in program.blocks[1:]:
            if block.ops and block not in bodies:
                yield Line(0, f"block {block.idx}:", "# no op runs it")
                yield from self.of_block(block, 1)

    def of_block(self, block: "Block", depth: int = 0) -> Iterator[Line]:
        yield from _declarations(block, depth)
        yield from under_their_sites(block.ops, depth, self._of_op)
        if not block.ops:
            yield Line(depth, "pass")

    def _of_op(self, operator: Operator, depth: int) -> Iterator[Line]:
        if operator.sub_block is not None:
            yield from _opening(operator, depth)
            yield from self.of_block(operator.sub_block, depth + 1)
            yield from _closing(operator, depth + 1)
        elif operator.type == "backward":
            yield Line(depth, f"backward({_arguments(operator)})", _gradients_given(operator))
            yield from self._reverse(operator, depth + 1) if self._reverse else ()
        else:
            yield Line(depth, statement(operator), _types(operator))


def under_their_sites(
    operators: Iterable[Operator],
    depth: int,
    lines_of: Callable[[Operator, int], Iterable[Line]],
) -> Iterator[Line]:
    """The lines of each op, with the user's line above each run of ops that it added."""
    site: Site | None = None
    for operator in operators:
        if operator.site != site:
            yield Line(depth, note=f"# {operator.site}  {operator.site.text}".rstrip())
        site = operator.site if operator.sub_block is None else None
        yield from lines_of(operator, depth)


def statement(operator: Operator) -> str:
    call = f"{operator.type}({', '.join(filter(None, [_arguments(operator), *_attrs(operator)]))})"
    results = _results(operator)
    is_in_place = set(results).issubset(operator.input_arg_names)
    if results[1:] and is_in_place and operator.role & OpRole.Optimize:
        results[1:] = ["..."]  # the state of the update, which is among its inputs
    return f"{', '.join(results)} = {call}" if results else call


def _declarations(block: "Block", depth: int) -> Iterator[Line]:
    """The variables that get their values from outside, and those that no op mentions."""
    written, read = dataflow.names_written(block.ops), dataflow.names_read(block.ops)
    state = _optimizer_state(block) if block.idx == 0 else {}
    for name, variable in block.vars.items():
        is_unused = name not in written and name not in read and block.idx == 0
        is_unused = is_unused and variable.type == TypeCode.LOD_TENSOR
        if variable.is_data or is_unused or (variable.persistable and variable not in state):
            declared = f"{_kind(variable)} {name}: {variable.var_type}"
            yield Line(depth, declared, f"# {variable.site}")
    if state:
        declared = f"stored: the optimizer's {counted(len(state), 'variable')}"
        yield Line(depth, declared, f"# {next(iter(state)).site}")


def _optimizer_state(block: "Block") -> dict[Variable, None]:
    """The stored variables that only the updates use."""
    names: dict[bool, set[str]] = {True: set(), False: set()}
    for operator in dataflow.walk(block.ops):
        names[bool(operator.role & OpRole.Optimize)].update(operator.input_arg_names)
    own = (v for name, v in block.vars.items() if name in names[True] and name not in names[False])
    return {v: None for v in own if v.persistable and not isinstance(v, Parameter)}


def _kind(variable: Variable) -> str:
    if isinstance(variable, Parameter):
        return "parameter" if variable.trainable else "frozen parameter"
    return "feed" if variable.is_data else "stored" if variable.persistable else "var"


def _opening(operator: Operator, depth: int) -> Iterator[Line]:
    if operator.type == "while":
        yield Line(depth, f"while {_held(operator.input('Condition'))}:", f"# {kind_of(operator)}")
    elif operator.type == "recurrent":
        names = _held(operator.input("inputs"))
        order = ", last to first" if operator.attrs.get("reverse") else ""
        yield Line(depth, f"for each slice of {names} on axis 0{order}:", "# StaticRNN")
        firsts = operator.input("initial_states")
        for name, first, state in zip(*_states(operator, firsts), strict=False):
            yield Line(depth + 1, f"{name} = {first} at first, and then the last step's {state}")
    elif operator.type.startswith("conditional_block") and not operator.type.endswith("_grad"):
        is_scalar = operator.attrs.get("is_scalar_condition")
        test = _held(operator.input("Cond")) if is_scalar else "its inputs have rows"
        yield Line(depth, f"if {test}:", "" if is_scalar else "# IfElse")
    else:
        yield Line(depth, f"{operator.type}:")


def _states(operator: Operator, firsts: Sequence[str]) -> list[Sequence[str]]:
    return [operator.attrs.get("ex_states", ()), firsts, operator.attrs.get("states", ())]


def _closing(operator: Operator, depth: int) -> Iterator[Line]:
    for name in operator.output("outputs") if operator.type == "recurrent" else ():
        yield Line(depth, f"stack {name}", f"-> {_type(operator, name)}")


def kind_of(operator: Operator) -> str:
    """What the user calls an op that has a body."""
    return loop_kind(operator) if operator.type in ("while", "recurrent") else "branch"


def _gradients_given(backward: Operator) -> str:
    sources = map(backward.block._find_var_recursive, backward.attrs.get("sources", ()))
    stored = [bool(source and source.persistable) for source in sources]
    counts = counted(sum(stored), "parameter"), counted(stored.count(False), "other variable")
    return f"-> NAME{GRAD_SUFFIX} for {' and '.join(counts)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _results(operator: Operator) -> list[str]:
    """Without the outputs that are only scratch space for Fluid's kernels."""
    if not operator.is_known:
        return operator.output_arg_names
    return [name for slot in operator.spec.outputs for name in operator.output(slot.name)]


def _types(operator: Operator) -> str:
    results = [name for name in _results(operator) if name not in operator.input_arg_names]
    return "-> " + "; ".join(_type(operator, name) for name in results) if results else ""


def _type(operator: Operator, name: str) -> str:
    variable = operator.block._find_var_recursive(name)
    if variable is None:
        return "undeclared"
    is_stopped = variable.stop_gradient and variable.var_type.dtype.kind == "f"
    return str(variable.var_type) + ", stop_gradient" * (is_stopped and not variable.persistable)


def _arguments(operator: Operator) -> str:
    """The record's required slots in its order, and then the others by name."""
    required = [s.name for s in operator.spec.inputs if not s.optional] if operator.is_known else []
    parts = [_held(operator.input(slot)) for slot in required if operator.input(slot)]
    others = {slot: names for slot, names in operator.inputs.items() if slot not in required}
    return ", ".join(parts + [f"{slot}={_held(names)}" for slot, names in others.items() if names])


def _held(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"


def _attrs(operator: Operator) -> Iterator[str]:
    """Those that have an effect, and are not at their default."""
    try:
        record, fields = operator.record, operator.spec.attributes
    except ReffluidError:  # from a file: a program is shown even if it cannot run
        attrs = {name: value for name, value in operator.attrs.items() if name not in _BOOKKEEPING}
    else:
        attrs = {
            name: getattr(record, field.name)
            for name, field in fields.items()
            if not _is_default(getattr(record, field.name), field)
        }
    if "str_value" in attrs:
        attrs["value"] = _Verbatim(attrs.pop("str_value"))
    for name, value in attrs.items():
        yield f"{name}={_dtype(value) if name.endswith('dtype') else _literal(value)}"


def _is_default(value: Any, field: dataclasses.Field[Any]) -> bool:
    default = field.default
    return bool(value == (float(np.float32(default)) if isinstance(default, float) else default))


class _Verbatim(str):
    __repr__ = str.__str__


def _dtype(code: Any) -> str:
    try:
        return str(as_dtype(code))
    except ReffluidError:
        return repr(code)


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        rest = [f"... {len(value)} in all"] * (len(value) > _MOST_ITEMS)
        return f"[{', '.join([*map(_literal, value[:_MOST_ITEMS]), *rest])}]"
    if hasattr(value, "ops"):  # an op from a file may hold any block, even its own
        return f"block {value.idx}"
    return f"{value:.7g}" if isinstance(value, float) else repr(value)
