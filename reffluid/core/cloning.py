"""Copy a program, whole or without its training. `Program.clone` says what is left out."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import dataflow
from .block import Block
from .operator import Operator, OpRole
from .record import REGISTRY
from .variable import Parameter

if TYPE_CHECKING:
    from .program import Program

TRAINING_ROLES = OpRole.Backward | OpRole.Optimize | OpRole.LRSched


def copy_into(twin: "Program", program: "Program", for_test: bool) -> None:
    operators = [op for block in program.blocks for op in block.ops]
    prunes = for_test and any(op.role & (OpRole.Loss | OpRole.Optimize) for op in operators)
    dropped = _only_for_training(program) if prunes else set()
    blocks = _copy_blocks(program, twin, without={op.sub_block for op in dropped})
    twins: dict[Operator | None, Operator] = {}
    for old in operators:
        if old.block in blocks and old not in dropped:
            new = twins[old] = copy_op(old, blocks)
            if for_test and _has_test_mode(old):
                new.attrs["is_test"] = True
            new.block.ops.append(new)
    unused = _mentioned(program) - _mentioned(twin)
    for variable in program.list_vars():
        needed = variable.name not in unused or variable.is_data
        if variable.block in blocks and (needed or isinstance(variable, Parameter)):
            new_variable = copy.copy(variable)
            new_variable.block, new_variable.op = blocks[variable.block], twins.get(variable.op)
            if isinstance(new_variable, Parameter):
                new_variable.optimize_attr = copy.copy(new_variable.optimize_attr)
            new_variable.block.add(new_variable)


def _copy_blocks(
    program: "Program", twin: "Program", without: set[Block | None]
) -> dict[Block, Block]:
    """Give `twin` an empty block for each of the program's, except `without` and all inside."""
    blocks = {program.global_block(): twin.global_block()}
    for block in program.blocks[1:]:
        if block not in without and block.parent in blocks:
            blocks[block] = Block(twin, len(blocks), blocks[program.blocks[block.parent_idx]].idx)
    twin.blocks = list(blocks.values())
    return blocks


def _only_for_training(program: "Program") -> set[Operator]:
    dropped = {
        op
        for block in program.blocks
        for op in block.ops
        if op.role & TRAINING_ROLES and (op.type != "backward" or op.role & OpRole.Loss)
    }
    top, missing = program.global_block(), set[str]()
    present = {name for name, v in top.vars.items() if v.persistable or v.is_data}
    for operator in top.ops:
        if not missing.isdisjoint(operator.input_arg_names):
            dropped.add(operator)
        if operator in dropped:
            missing.update(set(dataflow.writes(operator)) - present)
        else:
            present.update(dataflow.writes(operator))
            missing.difference_update(dataflow.writes(operator))
    return dropped


def copy_op(old: Operator, blocks: Mapping[Block, Block]) -> Operator:
    attrs = {name: list(v) if isinstance(v, list) else v for name, v in old.attrs.items()}
    if old.sub_block is not None:
        attrs["sub_block"] = blocks[old.sub_block]
    new = Operator(blocks[old.block], old.type, old.inputs, old.outputs, attrs)
    new.site = old.site
    return new


def _has_test_mode(operator: Operator) -> bool:
    """A loaded program may hold op types that have no record. It can be cloned all the same."""
    spec = REGISTRY.get(operator.type)
    return "is_test" in operator.attrs or (
        spec is not None and hasattr(spec.record_class, "is_test")
    )


def _mentioned(program: "Program") -> set[str]:
    ops = (op for block in program.blocks for op in block.ops)
    return {name for op in ops for name in op.input_arg_names + op.output_arg_names}
