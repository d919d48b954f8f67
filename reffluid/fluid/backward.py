"""`fluid.backward`: add the op that computes gradients, and the variables that hold them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import dataflow
from ..core.block import Block
from ..core.errors import ProgramError, UnsupportedError
from ..core.gradient_flow import blocks_around, floating, read_densely
from ..core.operator import Operator, OpRole
from ..core.types import TypeCode
from ..core.variable import GRAD_SUFFIX, Parameter, Variable
from . import clip
from ._builder import as_list
from ._traps import warn_of_stopped_accumulators

__all__ = ["append_backward", "gradients"]

Names = Iterable[Variable | str] | None


def append_backward(
    loss: Variable,
    parameter_list: Names = None,
    no_grad_set: Names = None,
    callbacks: Any = None,
    checkpoints: Any = None,
) -> list[tuple[Variable, Variable]]:
    """Differentiate the sum of `loss`, and pair each parameter behind it with its gradient.

    Every other variable on the way that the loss's block can see gets a `NAME@GRAD` too.
    `checkpoints` only ever saved memory, and is ignored. The one callback that is accepted is
    `fluid.clip.error_clip_callback`.
    """
    if any(callback is not clip.error_clip_callback for callback in callbacks or ()):
        raise UnsupportedError(
            "append_backward cannot call back for each gradient op, because there is only one.",
            fix="work on the gradients that it returns.",
        )
    block = _home_block([loss])
    loss.is_loss = True
    if callbacks:
        clip.clip_errors_of_results(block.program)
    trainable = [parameter for parameter in block.program.all_parameters() if parameter.trainable]
    wanted = _names(trainable if parameter_list is None else parameter_list)
    path = _path(block, [loss], wanted, no_grad_set)
    with block.program.with_role(OpRole.Backward | OpRole.Loss):
        gradient_of = _differentiate(block, [loss], [None], path)
    if callbacks and gradient_of:
        clip.clip_errors_of_inputs(block.ops[-1])
    return [
        (block._var_recursive(name), gradient_of[name]) for name in wanted if name in gradient_of
    ]


def gradients(
    targets: Variable | Sequence[Variable],
    inputs: Variable | Sequence[Variable],
    target_gradients: Variable | Sequence[Variable | None] | None = None,
    no_grad_set: Names = None,
) -> list[Variable | None]:
    """The gradient of the sum of `targets`, each times its target gradient, by each of `inputs`.

    An input that is stopped, or that the targets do not depend on, gets None. As in Fluid, a
    lone such input gives an empty list.
    """
    targets, inputs = as_list(targets), as_list(inputs)
    seeds = [None] * len(targets) if target_gradients is None else as_list(target_gradients)
    if len(seeds) != len(targets):
        raise ProgramError(
            f"there are {len(targets)} targets, but {len(seeds)} target gradients.",
            fix="give one for each target; None stands for ones.",
        )
    block = _home_block([*targets, *inputs])
    to_targets = _path(block, targets, _names(inputs), no_grad_set)
    onward = dataflow.reversed_links(dataflow.gradient_links(_ops_so_far(block)))
    path = dataflow.reachable(_names(inputs), onward, within=to_targets)
    with block.program.with_role(OpRole.Backward):
        gradient_of = _differentiate(block, targets, seeds, path)
    found = [gradient_of.get(variable.name) for variable in inputs]
    return [] if len(found) == 1 and found[0] is None else found


calc_gradient = gradients


def _names(variables: Names) -> list[str]:
    return list(dict.fromkeys(v if isinstance(v, str) else v.name for v in variables or ()))


def _home_block(variables: Sequence[Any]) -> Block:
    """Where the backward op goes: the innermost block of the variables, which must be open."""
    for variable in variables:
        if not isinstance(variable, Variable):
            raise ProgramError(
                f"gradients need Variables, not a {type(variable).__name__}.",
                fix="pass what a layer returned.",
            )
        if variable.block not in blocks_around(variable.block.program.current_block()):
            raise ProgramError(
                f"gradients need variables from outside any loop or branch, not {variable!r}.",
                fix="pass the loop's result, such as rnn(), after its block has ended.",
            )
    return max((variable.block for variable in variables), key=lambda block: block.idx)


def _ops_so_far(block: Block) -> list[Operator]:
    return [operator for each in blocks_around(block) for operator in each.ops]


def _path(
    block: Block, targets: Sequence[Variable], wanted: Sequence[str], no_grad_set: Names
) -> set[str]:
    """The variables that a gradient can reach from the targets, as the program stands now."""
    operators, excluded = _ops_so_far(block), _names(no_grad_set)
    stopped = {v.name for v in block.program.list_vars() if v.stop_gradient}.union(excluded)
    links = dataflow.gradient_links(operators)
    path = dataflow.reachable(_names(targets), links, within=floating(block.program) - stopped)
    warn_of_stopped_accumulators(operators, _names(targets), wanted, path, excluded)
    return path


def _differentiate(
    block: Block, targets: Sequence[Variable], seeds: Sequence[Variable | None], path: set[str]
) -> dict[str, Variable]:
    visible = {name: v for each in blocks_around(block) for name, v in each.vars.items()}
    tensors = (v for v in visible.values() if v.type == TypeCode.LOD_TENSOR)
    dense = read_densely(_ops_so_far(block), path)
    taken = {variable.name for variable in block.program.list_vars()}
    gradient_of = {
        v.name: _declare_gradient(block, v, isinstance(v, Parameter) and v.name not in dense, taken)
        for v in tensors
        if v.name in path
    }
    if gradient_of:
        seeded = {position: seed for position, seed in enumerate(seeds) if seed is not None}
        block.append_op(
            "backward",
            {"Targets": list(targets), "Seeds": list(seeded.values())},
            {"Gradients": list(gradient_of.values())},
            {"sources": list(gradient_of), "path": sorted(path), "seeded": list(seeded)},
        )
    return gradient_of


def _declare_gradient(block: Block, variable: Variable, sparse: bool, taken: set[str]) -> Variable:
    first = variable.name + GRAD_SUFFIX
    choices = itertools.chain([first], (f"{first}_{n}" for n in itertools.count()))
    name = next(name for name in choices if name not in taken)
    taken.add(name)
    kind = TypeCode.SELECTED_ROWS if sparse else TypeCode.LOD_TENSOR
    block.add(Variable(block, name, variable.var_type.but(kind=kind)))
    return block.var(name)
