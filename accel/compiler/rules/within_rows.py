"""Further ops that cells are often made of. Each is row-wise, so it keeps a scan whole."""

from typing import Any

from .. import graph as g
from .. import primitives as p
from ..lowering import Lowering, require_floats, rule
from ..symbolic import NotLowerable, Tensor
from .dense import cross_entropy


@rule("slice")
def slice_(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    require_floats(input)
    if len(record.axes) != 1 or (axis := record.axes[0] % len(input.shape)) == 0:
        raise NotLowerable("it cuts along axis 0, or along several axes")
    whole, length = input.matrix(axis), input.type.shape[axis]
    kept = range(length)[record.key(input.type.shape)[axis]]
    if not kept:
        raise NotLowerable("it has no elements")
    inner, size = whole.width // length, () if record.decrease_axis else (len(kept),)
    shape = (*input.shape[:axis], *size, *input.shape[axis + 1 :])
    return input.with_node(g.columns(whole, kept.start * inner, len(kept) * inner), shape)


@rule("lstm_unit")
def lstm_unit(lowering: Lowering, record: Any, x: Tensor, c_prev: Tensor) -> list[Tensor]:
    require_floats(x, c_prev)
    keep, forget, show, candidate = g.split(x.matrix(), 4)
    old = lowering.with_rows(c_prev.matrix(), keep.rows)
    kept = g.apply("sigmoid", forget + record.forget_bias) * old
    c = g.apply("sigmoid", keep) * g.apply("tanh", candidate) + kept
    h = g.apply("sigmoid", show) * g.apply("tanh", c)
    return [Tensor(node, (node.rows, node.width)) for node in (c, h)]


@rule("softmax_with_cross_entropy")
def softmax_with_cross_entropy(
    lowering: Lowering, record: Any, logits: Tensor, label: Tensor
) -> list[Tensor]:
    require_floats(logits)
    if record.soft_label or record.axis % len(logits.shape) != len(logits.shape) - 1:
        raise NotLowerable("it has soft labels, or is not along the last axis")
    rows = logits.by_last_axis()
    probabilities = logits.with_node(rows.like(p.Softmax(), rows))
    return [probabilities, cross_entropy(lowering, record, probabilities, label)]


@rule("clip")
def clip(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(g.apply("min", g.apply("max", x.node, record.min), record.max))


@rule("leaky_relu")
def leaky_relu(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    return x.with_node(g.apply("max", x.node, x.node * record.alpha))
