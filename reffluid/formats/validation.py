"""What is checked of a program from a file. The `check_` functions raise ValueError."""

from collections.abc import Iterator

from ..core import dataflow
from ..core.errors import UnsupportedError
from ..core.operator import Operator
from ..core.program import Block, Program
from .surplus import unheeded

MAX_NESTING = 100
"""How many blocks may lie inside one another, so that no file can exhaust the call stack."""


def check_blocks(program: Program) -> None:
    """The blocks must form a tree, in which each comes after the one around it."""
    bodies: set[Block] = set()
    for position, block in enumerate(program.blocks):
        parents = range(position) if position else [-1]
        if block.idx != position or block.parent_idx not in parents:
            raise ValueError(f"block {position} is numbered {block.idx}, in {block.parent_idx}")
        for operator in block.ops:
            if (body := operator.sub_block) is None:
                continue
            if not isinstance(body, Block) or body.idx <= position or body in bodies:
                raise ValueError(f"{operator.type} in block {position} has no block of its own")
            # The body of one of Fluid's gradient ops is a child of the forward body instead.
            if operator.is_known and body.parent_idx != position:
                raise ValueError(f"{operator.type} in block {position} runs another's block")
            bodies.add(body)
    if (depth := nesting(program)) > MAX_NESTING:
        raise ValueError(f"it nests {depth} blocks, and the limit is {MAX_NESTING}")


def nesting(program: Program) -> int:
    depths = [0] * program.num_blocks
    for block in program.blocks:
        if block.parent_idx >= 0:
            depths[block.idx] = max(depths[block.idx], depths[block.parent_idx] + 1)
        for operator in block.ops:
            if operator.sub_block is not None:
                depths[operator.sub_block.idx] = depths[block.idx] + 1
    return max(depths)


def check_ops(program: Program) -> None:
    """Each op that could run must have its inputs, declared variables and usable attributes."""
    for operator in _reachable(program.global_block()):
        if not isinstance(operator.attrs.get("op_role", 0), int):
            raise ValueError(f"the role of {operator.type} is no number")
        if not operator.is_known:
            continue
        spec = operator.spec
        if hasattr(operator.record, "sub_block") != (operator.sub_block is not None):
            raise ValueError(f"{operator.type} cannot run a block")
        for slot in spec.inputs:
            count = len(operator.names_in(slot))
            if (count == 0 and not slot.optional) or (count > 1 and not slot.variadic):
                raise ValueError(f"{operator.type} has {count} variables for its {slot.name}")
        results = [name for slot in spec.outputs for name in operator.output(slot.name)]
        for name in operator.input_arg_names + results:
            if operator.block._find_var_recursive(name) is None:
                raise ValueError(f"{operator.type} uses {name}, which is not declared")


def _reachable(block: Block) -> Iterator[Operator]:
    for operator in block.ops:
        yield operator
        if operator.is_known and operator.sub_block is not None:
            yield from _reachable(operator.sub_block)


def unsupported(program: Program) -> list[str]:
    """Each op type, and each attribute or input of a known type, that keeps it from running."""
    found: set[str] = set()
    for operator in dataflow.walk(program.global_block().ops):
        found.update(unheeded(operator) if operator.is_known else [operator.type])
    return sorted(found)


def require_heeded(program: Program, source: str) -> None:
    """An unknown op raises when it is run, but what a known one ignores would never show."""
    known = [operator for operator in _reachable(program.global_block()) if operator.is_known]
    if found := sorted({part for operator in known for part in unheeded(operator)}):
        raise UnsupportedError(
            f"{source} needs ops that reffluid does not have: {', '.join(found)}.",
            fix="save the model again, without the fusion or quantisation that set them.",
        )
