"""Which arrays a While leaves behind slot by slot, as a DynamicRNN does those of its memories.

This changes no result. It lets a loop without a gradient run in memory that does not grow.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..core import dataflow
from ..core.block import Block
from ..core.operator import Operator
from ..core.program import Program


def passed_arrays(program: Program) -> dict[Operator, list[tuple[str, str]]]:
    """For each While, the arrays whose slots below a counter are never read, and that counter."""
    found = defaultdict(list)
    for block in program.blocks:
        last_reader = {name: op for op in block.ops for name in dataflow.reads(op)}
        for loop in block.ops:
            if loop.type == "while" and loop.sub_block is not None:
                for array, counter in _read_in_order(loop.sub_block):
                    is_local = array in block.vars and not block.var(array).persistable
                    if is_local and last_reader[array] is loop:
                        found[loop].append((array, counter))
    return found


def _read_in_order(body: Block) -> Iterator[tuple[str, str]]:
    """The outer arrays that the body reads in one place, at a counter that only rises."""
    inner = [op for op in dataflow.walk(body.ops) if op.sub_block is None]
    reads = Counter(name for op in inner for name in op.input_arg_names)
    writes = Counter(name for op in inner for name in op.output_arg_names)
    steps = (op for op in body.ops if op.type == "increment" and op.record.step >= 1)
    rising = {op.input("X")[0] for op in steps if op.input("X") == op.output("Out")}
    for read in (op for op in body.ops if op.type == "read_from_array"):
        [array], [counter] = read.input("X"), read.input("I")
        is_outer = array not in body.vars and counter not in body.vars
        if is_outer and reads[array] == writes[counter] == 1 and counter in rising:
            yield array, counter
