"""Things worked out once per version of a program."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from .program import Program

Result = TypeVar("Result")


def remembered(program: Program, key: Hashable, work_out: Callable[[Program], Result]) -> Result:
    """`work_out(program)`, kept with the program until it changes."""
    memory = vars(program).get("_remembered")
    if memory is None or memory["version"] != program.version:
        vars(program)["_remembered"] = {"version": program.version}
        return remembered(program, key, work_out)
    if key not in memory:
        memory[key] = work_out(program)
    return memory[key]
