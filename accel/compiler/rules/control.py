"""While and the branches, as general loops. A DynamicRNN's While has a rule of its own."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from reffluid.core import dataflow
from reffluid.core.block import Block
from reffluid.core.operator import Operator
from reffluid.core.types import TypeCode

from .. import graph as g
from ..carrying import lower_branch, lower_while, truth
from ..lowering import Lowering, as_tensor, rule
from ..symbolic import Known, NotLowerable, Tensor


def carried_by(body: Block) -> list[str]:
    """The outer variables that the body changes. Reading an array counts, to keep the order."""
    read = map(body._var_recursive, dataflow.outer_reads(body))
    arrays = [variable.name for variable in read if variable.type == TypeCode.LOD_TENSOR_ARRAY]
    return list(dict.fromkeys([*dataflow.outer_writes(body), *arrays]))


@rule("while")
def while_(lowering: Lowering, operator: Operator, record: Any) -> None:
    [test], carried = operator.input("Condition"), carried_by(record.sub_block)
    if test not in carried:
        raise NotLowerable("its body does not write its condition")
    lower_while(lowering, test, carried, partial(lowering.lower_block, record.sub_block))


@rule("conditional_block", "conditional_block_infer")
def conditional_block(lowering: Lowering, operator: Operator, record: Any) -> None:
    if not record.is_scalar_condition:
        raise NotLowerable("it is a branch of IfElse, whose rows only the run can count")
    taken, body = truth(lowering, operator.input("Cond")[0]), record.sub_block
    if taken is True:
        lowering.lower_block(body)
    elif taken is not False:
        carried, read = carried_by(body), dataflow.outer_reads(body)
        lower_branch(lowering, taken, carried, read, partial(lowering.lower_block, body))


@rule("select_input")
def select_input(lowering: Lowering, operator: Operator) -> None:
    choices, [out] = operator.input("X"), operator.output("Out")
    _select(lowering, operator, [(choice, out) for choice in choices])
    lowering.written[out] = lowering.read(out)


@rule("select_output")
def select_output(lowering: Lowering, operator: Operator) -> None:
    [x], choices = operator.input("X"), operator.output("Out")
    _select(lowering, operator, [(x, choice) for choice in choices])


def _select(lowering: Lowering, operator: Operator, moves: Sequence[tuple[str, str]]) -> None:
    """Make the one of the moves, each from a variable to another, that the op's mask numbers."""

    def move(source: str, target: str) -> None:
        lowering.write(target, as_tensor(lowering.read(source)), operator)

    mask = lowering.read(operator.input("Mask")[0])
    if isinstance(mask, Known) and mask.value.data.tolist() in [[k] for k in range(len(moves))]:
        return move(*moves[int(mask.value.data.item())])
    chosen = lowering.index(Tensor(lowering.single(as_tensor(mask)), (1,)), len(moves))
    for number, (source, target) in enumerate(moves):
        is_chosen = g.compare("equal", chosen, number)
        lower_branch(lowering, is_chosen, [target], [source], partial(move, source, target))
