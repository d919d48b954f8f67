"""Things worked out once per version of a program."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from .program import Program

Result = TypeVar("Result")

MOST_REMEMBERED = 128
"""For one program. Each fetch list that it is run with counts as one."""


def remembered(program: Program, key: Hashable, work_out: Callable[[Program], Result]) -> Result:
    """`work_out(program)`, kept with the program until it changes, or too much else is."""
    version, memory = vars(program).get("_remembered", (None, {}))
    if version != program.version:
        vars(program)["_remembered"] = version, memory = program.version, {}
    try:
        return memory[key]
    except KeyError:
        for oldest in list(memory)[: 1 - MOST_REMEMBERED]:
            memory.pop(oldest, None)
    return memory.setdefault(key, work_out(program))  # threads that race get the same one
