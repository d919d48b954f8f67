"""Programs made out of some of another's ops."""

from collections.abc import Iterable

from ..core import dataflow
from ..core.operator import Operator
from ..core.program import Program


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
