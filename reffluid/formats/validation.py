"""What is checked of a program from a file. The `check_` functions raise ValueError."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args, get_origin

from ..core import dataflow
from ..core.block import Block
from ..core.errors import UnsupportedError
from ..core.operator import Operator
from ..core.program import DEEPEST_NESTING, Program
from .errors import printable
from .surplus import unheeded

_NUMBERS = (bool, int, float)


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
    if (depth := _nesting(program)) > DEEPEST_NESTING:
        raise ValueError(f"it nests {depth} blocks, and the limit is {DEEPEST_NESTING}")


def _nesting(program: Program) -> int:
    depths = [0] * program.num_blocks
    for block in program.blocks:
        if block.parent_idx >= 0:
            depths[block.idx] = max(depths[block.idx], depths[block.parent_idx] + 1)
        for operator in block.ops:
            if operator.sub_block is not None:
                depths[operator.sub_block.idx] = depths[block.idx] + 1
    return max(depths)


def check_ops(program: Program) -> None:
    """Each op must have usable attributes, and one that could run, its declared variables too."""
    for operator in (operator for block in program.blocks for operator in block.ops):
        if not isinstance(operator.attrs.get("op_role", 0), int):
            raise ValueError(f"the role of {operator.type} is no number")
        if operator.is_known:
            _check_attributes(operator)
    for operator in _reachable(program.global_block()):
        if operator.is_known:
            _check_slots(operator)
            if operator.type == "backward":
                _check_backward(operator)
            elif operator.type == "recurrent":
                _check_recurrent(operator)


def _check_attributes(operator: Operator) -> None:
    fields = operator.spec.attributes
    for name, value in operator.attrs.items():
        items = value if isinstance(value, list) else [value]
        if name != "sub_block" and any(isinstance(item, Block) for item in items):
            raise ValueError(f"{operator.type} has a block as its {name}")
        if name in fields and not _is_of(fields[name].type, value):
            raise ValueError(f"{operator.type} cannot take {name}={value!r:.40}")
    if hasattr(operator.record, "sub_block") != (operator.sub_block is not None):
        raise ValueError(f"{operator.type} cannot run a block")


def _is_of(annotation: Any, value: Any) -> bool:
    """Fluid stores a number in the type that the script gave it, so any that is exact will do."""
    if get_origin(annotation) is tuple:
        element = get_args(annotation)[0]
        return isinstance(value, list) and all(_is_of(element, item) for item in value)
    if get_origin(annotation) is Literal:
        return isinstance(value, type(get_args(annotation)[0]))
    if annotation is int and isinstance(value, float):
        return value.is_integer() and abs(value) < 2**63
    return isinstance(value, _NUMBERS if annotation in _NUMBERS else annotation)


def _check_slots(operator: Operator) -> None:
    spec = operator.spec
    for slot in spec.inputs:
        count = len(operator.names_in(slot))
        if (count == 0 and not slot.optional) or (count > 1 and not slot.variadic):
            raise ValueError(f"{operator.type} has {count} variables for its {slot.name}")
    for slot in spec.outputs:
        if (count := len(operator.output(slot.name))) > 1 and not slot.variadic:
            raise ValueError(f"{operator.type} has {count} variables for its {slot.name}")
    results = [name for slot in spec.outputs for name in operator.output(slot.name)]
    _require_declared(operator, operator.input_arg_names + results, operator.block)


def _check_backward(operator: Operator) -> None:
    """Its attributes name variables too, and must pair up with its slots."""
    sources, seeded = operator.record.sources, operator.record.seeded
    gradients, positions = operator.output("Gradients"), range(len(operator.input("Targets")))
    if not _pair_up(sources, gradients) or not set(sources) <= set(operator.record.path):
        raise ValueError("backward does not have one gradient for each source on its path")
    if len(set(seeded)) != len(seeded) or len(seeded) != len(operator.input("Seeds")):
        raise ValueError("backward does not have one target for each seed")
    if not all(position in positions for position in seeded):
        raise ValueError("backward has a seed for a target that it lacks")
    _require_declared(operator, sources, operator.block)
    if not all(map(operator.block.has_var, gradients)):
        raise ValueError("backward has gradients that its own block does not declare")


def _pair_up(names: Sequence[str], others: Sequence[str]) -> bool:
    return len(names) == len(set(names)) == len(others) == len(set(others))


def _check_recurrent(operator: Operator) -> None:
    record = operator.record
    if not len(record.ex_states) == len(record.states) == len(operator.input("initial_states")):
        raise ValueError("recurrent does not have one first and one next value for each state")
    _require_declared(operator, [*record.ex_states, *record.states], record.sub_block)


def _require_declared(operator: Operator, names: Sequence[str], block: Block) -> None:
    for name in names:
        if block._find_var_recursive(name) is None:
            raise ValueError(f"{operator.type} uses {name:.80}, which is not declared")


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
    return sorted(map(printable, found))


def require_heeded(program: Program, source: str) -> None:
    """An unknown op raises when it is run, but what a known one ignores would never show."""
    known = [operator for operator in _reachable(program.global_block()) if operator.is_known]
    if found := sorted({printable(part) for operator in known for part in unheeded(operator)}):
        raise UnsupportedError(
            f"{source} needs ops that reffluid does not have: {', '.join(found)}.",
            fix="save the model again without them; fusion and quantisation add such ops.",
        )
