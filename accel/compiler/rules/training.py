"""The backward op and the optimizers. An update is an expression like any other."""

from collections.abc import Sequence
from typing import Any

from reffluid.core.operator import Operator
from reffluid.core.types import TypeCode

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..lowering import Lowering, as_tensor, require_floats, rule
from ..symbolic import NotLowerable, Sparse, Symbolic, Tensor


def gradient_of(
    lowering: Lowering, name: str, targets: Sequence[Node], seeds: Sequence[Node]
) -> Tensor | Sparse:
    """The gradient of the region's input `name`, as a request for `differentiate` to fill in."""
    source = lowering.inputs[name]
    declared = lowering.block._find_var_recursive(lowering.analysis.sources.get(name, ""))

    def request(node: Node) -> Node:
        return node.like(p.Gradient(), node, *targets, *seeds)

    if declared is not None and declared.type == TypeCode.SELECTED_ROWS:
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
    nodes = [target.node for target in targets]
    seeds = [g.filled(1, x.node.rows, x.node.width, require_floats(x)) for x in targets]
    for position, name in zip(record.seeded, operator.input("Seeds"), strict=True):
        target, seed = targets[position], as_tensor(lowering.read(name))
        if len(seed.shape) != len(target.shape):
            raise NotLowerable("its inputs do not fit it")
        for ours, theirs in zip(target.shape, seed.shape, strict=True):
            lowering.require_equal(ours, theirs)
        node = g.reshape(seed.node, target.node.rows, target.node.width)
        seeds[position] = g.convert(node, target.dtype)
    for source in analysis.sources:
        require_floats(as_tensor(lowering.read(source)))
    lowering.differentiating = False
    for source, name in analysis.sources.items():
        lowering.write(name, gradient_of(lowering, source, nodes, seeds), operator)


def _beside(param: Tensor, lowering: Lowering, *others: Tensor) -> list[Node]:
    """Tensors of the parameter's shape and dtype, laid out like it."""
    require_floats(param, *others)
    for other in others:
        if len(other.shape) != len(param.shape):
            raise NotLowerable("its inputs do not fit it")
        for ours, theirs in zip(param.shape, other.shape, strict=True):
            lowering.require_equal(ours, theirs)
    return [g.reshape(x.node, param.node.rows, param.node.width) for x in (param, *others)]


def _number(lowering: Lowering, x: Tensor, param: Tensor) -> Node:
    require_floats(x)
    return g.convert(lowering.with_rows(x.matrix(len(x.shape)), 1), param.dtype)


@rule("sgd", as_is="grad")
def sgd(lowering: Lowering, param: Tensor, grad: Symbolic, learning_rate: Tensor) -> Tensor:
    step = _number(lowering, learning_rate, param) * -1
    if not isinstance(grad, Sparse):
        old, gradient = _beside(param, lowering, as_tensor(grad))
        return Tensor(gradient * step + old, param.shape)
    require_floats(param, grad.table)
    table = param.matrix()
    for index, rows in grad.parts:
        table = g.scatter_add(rows * step, index, table.rows, onto=table)
    return Tensor(table, param.shape)


@rule("adam", as_is="grad")
def adam(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
) -> list[Tensor]:
    if record.lazy_mode and isinstance(grad, Sparse):
        raise NotLowerable("it is in lazy_mode")
    old, gradient, m, v = _beside(param, lowering, as_tensor(grad), moment1, moment2)
    rate, power1, power2 = (
        _number(lowering, x, param) for x in (learning_rate, beta1_pow, beta2_pow)
    )
    m = m * record.beta1 + gradient * (1 - record.beta1)
    v = v * record.beta2 + gradient * (1 - record.beta2) * gradient
    step = rate * g.apply("sqrt", 1 - power2) / (power1 - 1)
    new = m / (g.apply("sqrt", v) + record.epsilon) * step + old
    powers = [
        Tensor(power1 * record.beta1, beta1_pow.shape),
        Tensor(power2 * record.beta2, beta2_pow.shape),
    ]
    return [*(Tensor(node, param.shape) for node in (new, m, v)), *powers]
