"""While, `while_loop`, and the counter that usually drives them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...core import dataflow
from ...core.errors import DTypeError, ProgramError
from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, current_block
from ._control import (
    append_control_op,
    assign_all,
    require_callable,
    require_condition,
    variables_in,
)
from .creation import assign
from .utils import assert_same_structure, map_structure, pack_sequence_as

__all__ = ["While", "increment", "while_loop"]


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    """Add `value` to a one-element variable, or with `in_place=False` to a copy of it."""
    return Builder("increment").op("increment", {"X": x}, out=x if in_place else None, step=value)


class While:
    """Repeat the ops of `with loop.block():` while `cond` is true. The body must update `cond`.

    Variables made in the body are new on each turn. Only writes to outer variables last:
    `assign(value, outer)`, `increment`, `array_write`, `less_than(..., cond=outer)`.
    """

    def __init__(self, cond: Variable, is_test: bool = False, name: str | None = None) -> None:
        require_condition(cond, "While")
        self.name = Builder("while", name).name
        self.cond_var = cond
        self.is_test = is_test

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        outer = current_block()
        with outer.program.new_block() as body:
            yield
        written = dataflow.outer_writes(body)
        append_control_op(
            outer,
            "while",
            {"Condition": self.cond_var, "X": dataflow.outer_reads(body)},
            {"Out": written, "StepScopes": outer.create_var(type=TypeCode.STEP_SCOPES)},
            {"sub_block": body, "is_test": self.is_test},
        )


def while_loop(
    cond: Callable[..., Variable],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """While `cond(*loop_vars)` is true, replace `loop_vars` by `body(*loop_vars)`.

    The variables may be nested in lists, tuples and dicts. They are updated in place, all at the
    same moment, and returned. One with `stop_gradient`, as from `fill_constant`, passes none.
    """
    require_callable(cond, "the cond of while_loop")
    require_callable(body, "the body of while_loop")
    if not isinstance(loop_vars, list | tuple):
        raise DTypeError(
            f"loop_vars must be a list or tuple, not a {type(loop_vars).__name__}.",
            fix="write [x] for a single variable.",
        )
    carried = _distinct(variables_in(loop_vars, "loop_vars"))
    if not carried:
        raise ProgramError("loop_vars is empty.", fix="list the variables that the loop changes.")
    loop_vars = pack_sequence_as(loop_vars, carried)
    running = cond(*loop_vars)
    with While(running, is_test, name).block():
        results = body(*map_structure(lambda v: v, loop_vars))  # it may change lists and dicts
        results = results if isinstance(results, list | tuple) else [results]
        assert_same_structure(loop_vars, results, check_types=False)
        values = variables_in(results, "what the body of while_loop returns")
        assign_all([*values, cond(*results)], [*carried, running])
    return loop_vars


def _distinct(variables: list[Variable]) -> list[Variable]:
    """With a copy for each repeat, so that `[zero, zero]` can go two ways."""
    distinct: dict[str, Variable] = {}
    for variable in variables:
        own = assign(variable) if variable.name in distinct else variable
        own.stop_gradient = variable.stop_gradient
        distinct[own.name] = own
    return list(distinct.values())
