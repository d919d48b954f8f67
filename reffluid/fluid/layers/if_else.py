"""IfElse, which decides for each row of a batch."""

import contextlib
from collections.abc import Iterator

from ...core import unique_name
from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder, current_block
from ._control import require_condition, variables_in
from .branches import ConditionalBlock
from .creation import assign

__all__ = ["IfElse", "merge_lod_tensor", "split_lod_tensor"]


def split_lod_tensor(input: Variable, mask: Variable, level: int = 0) -> tuple[Variable, Variable]:
    """The rows, or sequences at `level`, for which `mask` is true; and the others."""
    true, false = Builder("split_lod_tensor").op_with_outputs(
        "split_lod_tensor", {"X": input, "Mask": mask}, "OutTrue OutFalse", level=level
    )
    return true, false


def merge_lod_tensor(
    in_true: Variable, in_false: Variable, x: Variable, mask: Variable, level: int = 0
) -> Variable:
    """The inverse of `split_lod_tensor(x, mask, level)`."""
    inputs = {"X": x, "Mask": mask, "InTrue": in_true, "InFalse": in_false}
    return Builder("merge_lod_tensor").op("merge_lod_tensor", inputs, level=level)


class IfElse:
    """Send each row through `with ie.true_block():` or `with ie.false_block():`, as `cond` says.

    `cond` has one boolean per row, or per sequence for inputs with LoD. A block that gets no rows
    does not run. Calling the object gives the list of outputs, with the rows back in order.
    """

    def __init__(self, cond: Variable, name: str | None = None) -> None:
        require_condition(cond, "IfElse", scalar=False)
        self.name = Builder("ifelse", name).name
        self.cond = cond
        self._outer = current_block()
        self._side: bool | None = None
        self._parts: dict[Variable, dict[bool, Variable]] = {}
        self._outputs: dict[bool, list[Variable]] = {True: [], False: []}

    def true_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(True)

    def false_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(False)

    def input(self, x: Variable) -> Variable:
        """The rows of `x` that belong to the open block."""
        side = self._open_side("input")
        variables_in([x], "the input of an IfElse")
        if x not in self._parts:
            true, false = (self._outside(f"ifelse_input{self.name}") for _ in range(2))
            self._outer.append_op(
                "split_lod_tensor",
                {"X": x, "Mask": self.cond},
                {"OutTrue": true, "OutFalse": false},
                {"level": 0},
            )
            self._parts[x] = {True: true, False: false}
        return self._parts[x][side]

    def output(self, *outs: Variable) -> None:
        """Add results of the open block. Both blocks must give them in the same order."""
        outputs = self._outputs[self._open_side("output")]
        for out in variables_in(outs, "the output of an IfElse"):
            outputs.append(assign(out, self._outside(f"{self.name}_output")))

    def __call__(self) -> list[Variable]:
        """With only one block, the outputs hold only that block's rows."""
        true, false = self._outputs[True], self._outputs[False]
        if self._side is not None or not (true or false):
            raise ProgramError(
                "an IfElse has no outputs until a block has ended.",
                fix="call it after `with ie.true_block():` and `with ie.false_block():`.",
            )
        if not true or not false:
            return true + false
        if len(true) != len(false):
            raise ProgramError(
                f"the true block has {len(true)} outputs, but the false block has {len(false)}.",
                fix="give both the same outputs, in the same order.",
            )
        pairs = zip(true, false, strict=True)
        return [merge_lod_tensor(yes, no, self.cond, self.cond) for yes, no in pairs]

    @contextlib.contextmanager
    def _block(self, side: bool) -> Iterator[None]:
        if self._side is not None:
            raise ProgramError(
                "one block of an IfElse was opened inside the other.",
                fix="put them one after the other, or make a second IfElse.",
            )
        self._outer, self._side = current_block(), side
        with ConditionalBlock([self.cond]).block():
            yield
        self._side = None
        if not self._outputs[side]:
            raise ProgramError("a block of IfElse has no output.", fix="call ie.output(x) in it.")

    def _open_side(self, what: str) -> bool:
        if self._side is None:
            raise ProgramError(
                f"{what} was called outside the blocks of the IfElse.",
                fix="call it inside `with ie.true_block():` or `with ie.false_block():`.",
            )
        return self._side

    def _outside(self, name: str) -> Variable:
        return self._outer.create_var(unique_name.generate(name))
