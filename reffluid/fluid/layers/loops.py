"""While, and the counter that usually drives it."""

import contextlib
from collections.abc import Iterator

from ...core import dataflow
from ...core.errors import DTypeError
from ...core.types import BOOL, TypeCode
from ...core.variable import Variable
from .._builder import Builder, current_block

__all__ = ["While", "increment"]


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    """Add `value` to a one-element variable, or with `in_place=False` to a copy of it."""
    return Builder("increment").op("increment", {"X": x}, out=x if in_place else None, step=value)


class While:
    """Repeat the ops of `with loop.block():` while `cond` is true. The body must update `cond`.

    Variables made in the body are new on each turn. Only writes to outer variables last:
    `assign(value, outer)`, `increment`, `array_write`, `less_than(..., cond=outer)`.
    """

    def __init__(self, cond: Variable, is_test: bool = False, name: str | None = None) -> None:
        if not isinstance(cond, Variable) or cond.var_type.dtype != BOOL:
            raise DTypeError(
                f"While needs a boolean Variable as its condition, not {cond!r}.",
                fix="make one with a comparison, such as layers.less_than(i, limit).",
            )
        self.name = Builder("while", name).name
        self.cond_var = cond
        self.is_test = is_test

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        outer = current_block()
        with outer.program.new_block() as body:
            yield
        written = dataflow.outer_writes(body)
        outer.append_op(
            "while",
            {"Condition": self.cond_var, "X": dataflow.outer_reads(body)},
            {"Out": written, "StepScopes": outer.create_var(type=TypeCode.STEP_SCOPES)},
            {"sub_block": body, "is_test": self.is_test},
        )
