"""The optimizers. An update is an expression like any other."""

from typing import Any

from .. import graph as g
from ..graph import Node
from ..lowering import Lowering, as_tensor, require_floats, rule
from ..symbolic import NotLowerable, Sparse, Symbolic, Tensor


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
