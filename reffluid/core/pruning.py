"""Cut a program down to what some of its variables depend on."""

from collections.abc import Collection, Iterable, Sequence

from . import dataflow
from .block import Block
from .errors import ProgramError
from .operator import Operator, OpRole
from .program import Program
from .types import TypeCode


def pruned(program: Program, feeds: Sequence[str], targets: Sequence[str]) -> Program:
    """A copy that computes `targets` from `feeds` and nothing else. It updates no parameter.

    A feed may be an intermediate result. A loop or branch is kept or dropped as a whole.
    """
    twin = program.clone()
    top = twin.global_block()
    for name in [*feeds, *targets]:
        top._var_recursive(name)
    top.ops = _needed_ops(top, feeds, targets)
    if not any(operator.type == "backward" for operator in top.ops):
        for block in twin.blocks:  # this op of ours only acts on gradients, and Fluid lacks it
            block.ops = [operator for operator in block.ops if operator.type != "error_clip"]
    kept = {*feeds, *targets, *(n for n, v in top.vars.items() if v.type == TypeCode.READER)}
    for operator in dataflow.walk(top.ops):
        kept.update(operator.input_arg_names, operator.output_arg_names, _reads(operator))
    top.vars = {name: variable for name, variable in top.vars.items() if name in kept}
    for name in feeds:
        top.var(name).is_data = True
    _drop_unused_blocks(twin)
    twin.version += 1
    return twin


def needed_for(
    operators: Sequence[Operator],
    names: Iterable[str],
    targets: Collection[Operator] = (),
    given: Collection[str] = (),
) -> list[Operator]:
    """The `targets`, and the ops that they or `names` depend on, other than through `given`."""
    wanted, needed = set(names), []
    for operator in reversed(operators):
        written = set(dataflow.writes(operator)).difference(given)
        if operator in targets or not wanted.isdisjoint(written):
            needed.append(operator)
            wanted.update(_reads(operator))
    return needed[::-1]


def _needed_ops(top: Block, feeds: Sequence[str], targets: Sequence[str]) -> list[Operator]:
    candidates = [operator for operator in top.ops if not operator.role & OpRole.Optimize]
    replaced = _replaced_by_feeds(top, candidates, feeds)
    kept = needed_for([operator for operator in candidates if operator not in replaced], targets)
    unfed = set(targets).union(*map(_reads, kept)).difference(feeds)
    for operator, name in replaced.items():
        if others := sorted(unfed.intersection(dataflow.writes(operator))):
            raise ProgramError(
                f"{name} cannot be fed alone: the {operator.type} at "
                f"{operator.site} makes it together with {others[0]}, which is needed too.",
                fix="feed both, or feed what they are made from.",
            )
    return kept


def _replaced_by_feeds(
    top: Block, operators: Sequence[Operator], feeds: Sequence[str]
) -> dict[Operator, str]:
    """The ops that give a fed variable its first value."""
    replaced = {}
    for name in feeds:
        first = next((op for op in operators if name in dataflow.writes(op)), None)
        if first is not None and not top.var(name).is_data and name not in dataflow.reads(first):
            replaced[first] = name
    return replaced


def _reads(operator: Operator) -> list[str]:
    differentiated = operator.attrs["sources"] if operator.type == "backward" else ()
    return [*dataflow.reads(operator), *differentiated]


def _drop_unused_blocks(program: Program) -> None:
    top = program.global_block()
    used: set[Block | None] = {top}
    for operator in dataflow.walk(top.ops):
        block = operator.sub_block
        while block is not None and block not in used:
            used.add(block)
            block = block.parent
    blocks = [block for block in program.blocks if block in used]
    numbers = {-1: -1} | {block.idx: number for number, block in enumerate(blocks)}
    for block in blocks:
        block.idx, block.parent_idx = numbers[block.idx], numbers[block.parent_idx]
    program.blocks = blocks
