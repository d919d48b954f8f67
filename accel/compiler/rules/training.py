"""The backward op."""

from collections.abc import Sequence
from typing import Any

from reffluid.core.operator import Operator
from reffluid.core.types import BOOL, TypeCode

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..lowering import Lowering, as_tensor, require_floats, rule
from ..padding import is_padded
from ..symbolic import NotLowerable, Sparse, Tensor


def objective_of(targets: Sequence[Node], seeds: Sequence[Node]) -> Node:
    return Node(p.Objective(), [*targets, *seeds], 1, 1, BOOL)


def gradient_of(lowering: Lowering, name: str, objective: Node) -> Tensor | Sparse:
    """The gradient of the region's input `name`, as a request for `differentiate` to fill in."""
    source = lowering.inputs[name]
    declared = lowering.block._find_var_recursive(lowering.analysis.sources.get(name, ""))

    def request(node: Node) -> Node:
        return node.like(p.Gradient(), node, objective)

    if declared is not None and declared.type == TypeCode.SELECTED_ROWS:
        if name in lowering.read_in_loops:  # only the run can tell how many rows are looked up
            return source.with_node(request(source.node))
        lookups = lowering.lookups[source.node]
        return Sparse(tuple((index, request(tap)) for index, tap in lookups), source)
    return source.with_node(request(source.node))


@rule("backward")
def backward(lowering: Lowering, operator: Operator, record: Any) -> None:
    analysis = lowering.analysis
    if analysis.contested:
        raise NotLowerable(analysis.why_contested)
    if any(map(analysis.passes_gradient, lowering.block.ops[: lowering.start])):
        raise NotLowerable(
            "the forward pass is in several pieces, so the tape links their gradients"
        )
    targets = [as_tensor(lowering.read(name)) for name in operator.input("Targets")]
    if any(map(is_padded, targets)):
        raise NotLowerable("a target is a beam")
    nodes = [target.node for target in targets]
    seeds = [g.filled(1, x.node.rows, x.node.width, require_floats(x)) for x in targets]
    for position, name in zip(record.seeded, operator.input("Seeds"), strict=True):
        target, seed = targets[position], as_tensor(lowering.read(name))
        lowering.require_same_shape(target.shape, seed.shape)
        node = g.reshape(seed.node, target.node.rows, target.node.width)
        seeds[position] = g.convert(node, target.dtype)
    for source in analysis.sources:
        require_floats(as_tensor(lowering.read(source)))
    lowering.differentiating, objective = False, objective_of(nodes, seeds)
    for source, name in analysis.sources.items():
        lowering.write(name, gradient_of(lowering, source, objective), operator)
