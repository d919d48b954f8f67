"""Ops that run a block. Their records have `run` in place of `forward`, and no gradient rule."""

import itertools
from typing import TYPE_CHECKING

from ..core import dataflow
from ..core.errors import ProgramError, ShapeError
from ..core.operator import Operator
from ..core.program import Block
from ..core.record import op
from ..core.values import LoDTensor
from .frame import Frame

if TYPE_CHECKING:
    from .interpreter import Interpreter


@op("while", inputs="Condition X*?", outputs="Out*")
class While:
    """Run `sub_block` for as long as Condition is true, testing before each turn.

    Variables declared in the body are new on each turn; only writes to outer variables last.
    X and Out list the outer variables that the body reads and writes.
    """

    sub_block: Block
    is_test: bool = False

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        [condition] = operator.input("Condition")
        for step in itertools.count():
            if not _truth(interpreter.read(frame, condition).value):
                return
            if step == 1 and condition not in dataflow.outer_writes(self.sub_block):
                raise ProgramError(
                    f"this While would never end: its body does not write {condition}.",
                    fix="update it at the end of the body, as in less_than(i, n, cond=condition).",
                )
            with interpreter.at_step(operator, step):
                interpreter.run_block(Frame(self.sub_block, frame))


def _truth(condition: LoDTensor) -> bool:
    if condition.data.size != 1:
        raise ShapeError(
            f"a condition must be one boolean, but this one has {condition.data.size} elements.",
            blame="condition",
            fix="combine them with reduce_all or reduce_any.",
        )
    return bool(condition.data.item())
