"""Programs made out of some of another's ops, and other things worked out once per program."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ..core import dataflow
from ..core.operator import Operator
from ..core.program import Program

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


def with_only(program: Program, operators: Iterable[Operator]) -> Program:
    """A copy of `program` whose block 0 has only these of its ops, and all its variables."""
    twin, kept = program.clone(), set(operators)
    pairs = zip(program.global_block().ops, twin.global_block().ops, strict=True)
    twin.global_block().ops = [copy for operator, copy in pairs if operator in kept]
    bodies = {operator.sub_block for operator in dataflow.walk(twin.global_block().ops)}
    for block in twin.blocks[1:]:
        if block not in bodies:
            block.ops = []
    return twin


def names_read(operators: Iterable[Operator]) -> set[str]:
    return {name for operator in operators for name in dataflow.reads(operator)}


def names_written(operators: Iterable[Operator]) -> set[str]:
    return {name for operator in operators for name in dataflow.writes(operator)}
