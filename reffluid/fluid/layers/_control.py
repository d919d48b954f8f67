"""What the control-flow layers share: checks of their arguments, and carrying values over."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.block import Block, Slots
from ...core.errors import DTypeError, ProgramError, ShapeError
from ...core.types import BOOL
from ...core.variable import Variable
from .creation import assign
from .utils import flatten


def append_control_op(
    block: Block, op_type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any]
) -> None:
    """Add an op that has a body. Fluid runs one only if it names every slot, even an empty one."""
    operator = block.append_op(op_type, inputs, outputs, attrs)
    operator.inputs = {slot: operator.input(slot) for slot in inputs}
    operator.outputs = {slot: operator.output(slot) for slot in outputs}


def require_condition(condition: Any, user: str, scalar: bool = True) -> None:
    if not isinstance(condition, Variable) or condition.var_type.dtype != BOOL:
        raise DTypeError(
            f"{user} needs a boolean Variable as its condition, not {condition!r}.",
            fix="make one with a comparison, such as layers.less_than(i, limit).",
        )
    if scalar and any(size not in (1, -1) for size in condition.shape):
        raise ShapeError(
            f"{user} needs one boolean as its condition, not {condition!r}.",
            fix="combine the elements with reduce_all or reduce_any.",
        )


def require_callable(function: Any, what: str) -> None:
    if not callable(function):
        raise DTypeError(
            f"{what} must be a function, not {function!r}.",
            fix="pass the function itself, or a lambda, without calling it.",
        )


def variables_in(nest: Any, what: str) -> list[Variable]:
    """The leaves of a nested structure, which must all be Variables."""
    leaves = flatten(nest)
    for leaf in leaves:
        if not isinstance(leaf, Variable):
            raise DTypeError(
                f"{what} may hold only Variables, but holds a {type(leaf).__name__}.",
                fix="make a number into one with fill_constant, and an array with assign.",
            )
    return leaves


def require_made_before(x: Any, outer: Block, what: str) -> None:
    """An RNN prepares its inputs and first states ahead of its block."""
    for variable in variables_in([x], what):
        if variable.block.program is outer.program and not outer._find_var_recursive(variable.name):
            raise ProgramError(
                f"{what} must exist before the RNN's block, "
                f"but {variable.name} was made inside it, at {variable.site}.",
                fix="compute it above the `with` statement.",
            )


def assign_all(values: Sequence[Variable], targets: Sequence[Variable]) -> None:
    """Assign as `a, b = b, a` does: a value that an earlier assignment changes is copied first."""
    changed: set[str] = set()
    kept = []
    for value, target in zip(values, targets, strict=True):
        kept.append(assign(value) if value.name in changed else value)
        if value is not target:
            changed.add(target.name)
    for value, target in zip(kept, targets, strict=True):
        assign(value, target)
