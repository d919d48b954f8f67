"""Softmax and the losses."""

from typing import Any

import numpy as np

from reffluid.core.values import Array
from reffluid.ops.probability import SOFTMAX_CLIP

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select, stopped
from ..symbolic import Tensor
from . import axes


@rule("softmax")
def softmax(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    axis = record.axis % len(x.shape)
    if isinstance(x.shape[axis], int):
        last = axes.moved(x, axis, -1)
        logits = last.by_last_axis()
        return x.with_node(
            axes.moved(last.with_node(logits.like(p.Softmax(), logits)), -1, axis).node
        )
    largest = axes.reduced(x.with_node(stopped(x.node)), [axis], largest=True)
    shifted = g.apply("raised_to", axes.mapped("sub", x, largest).node, -SOFTMAX_CLIP)
    weights = Tensor(g.apply("exp", shifted), x.shape)
    return x.with_node(axes.mapped("div", weights, axes.reduced(weights, [axis])).node)


@rule("cross_entropy", "cross_entropy2")
def cross_entropy(lowering: Lowering, record: Any, x: Tensor, label: Tensor) -> Tensor:
    if record.soft_label:
        return _soft_cross_entropy(lowering, x, label, len(x.shape) - 1)
    require_floats(x)
    shape = (*x.shape[:-1], 1)[: len(label.shape)]
    lowering.require_same_shape(shape, label.shape)
    return axes.with_lod_of(lowering, x, Tensor(_surprise(lowering, record, x, label), shape))


def _surprise(lowering: Lowering, record: Any, x: Tensor, label: Tensor) -> Node:
    """-log of the probability that the last axis of x gives each label."""
    pick = _picked if isinstance(x.shape[-1], int) else _picked_among_varying
    return 0 - g.apply("bounded_log", pick(lowering, x, label, record.ignore_index))


def _picked(lowering: Lowering, x: Tensor, label: Tensor, ignored: int | None) -> Node:
    """The element that each label chooses along the last axis, or 1 where it is ignored."""
    rows = x.by_last_axis()
    index = g.reshape(lowering.index(label, rows.width, ignored), rows.rows, 1)
    return Node(p.Pick(), [rows, index], rows.rows, 1, x.dtype)


def _picked_among_varying(lowering: Lowering, x: Tensor, label: Tensor, ignored: int) -> Node:
    """As when the classes are the positions of a padded sequence."""
    require_whole_batch(x)
    rows, classes = product(x.shape[:-1]), x.shape[-1]
    index = g.reshape(lowering.index(label, classes, ignored), rows, 1)
    is_listed = g.apply("min", index + 1, 1)
    starts = g.table(p.Table(host(_row_starts, value_of(rows), value_of(classes))), rows)
    picked = g.gather(x.matrix(len(x.shape)), starts * is_listed + index)
    return select(g.convert(is_listed, x.dtype), picked, 1)


def _row_starts(rows: int, width: int) -> Array:
    return np.arange(rows) * width


def _soft_cross_entropy(lowering: Lowering, x: Tensor, label: Tensor, axis: int) -> Tensor:
    require_floats(x, label)
    terms = axes.beside(lowering, x, label) * g.apply("bounded_log", x.node)
    total = axes.reduced(x.with_node(terms), [axis])
    return axes.with_lod_of(lowering, x, total.with_node(0 - total.node))


@rule("softmax_with_cross_entropy")
def softmax_with_cross_entropy(
    lowering: Lowering, record: Any, logits: Tensor, label: Tensor
) -> tuple[Tensor, Tensor]:
    probabilities, axis = softmax(lowering, record, logits), record.axis % len(logits.shape)
    if record.soft_label:
        return probabilities, _soft_cross_entropy(lowering, probabilities, label, axis)
    shape = (*logits.shape[:axis], 1, *logits.shape[axis + 1 :])
    lowering.require_same_shape(shape, label.shape)
    loss = _surprise(lowering, record, axes.moved(probabilities, axis, -1), label)
    return probabilities, axes.with_lod_of(lowering, logits, Tensor(loss, shape))


@rule("sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy(lowering: Lowering, record: Any, x: Tensor, label: Tensor) -> Tensor:
    require_floats(x, label)
    target = axes.beside(lowering, x, label)
    is_ignored = g.apply("equal", target, record.ignore_index)
    loss = g.apply("logistic_loss", select(is_ignored, 0, x.node), target)
    loss = select(is_ignored, 0, loss)
    if record.normalize:
        require_whole_batch(x)
        loss /= g.apply("max", g.column_sum(g.row_sum(1 - is_ignored)), 1)
    return x.with_node(loss)


@rule("log_loss")
def log_loss(lowering: Lowering, record: Any, predicted: Tensor, labels: Tensor) -> Tensor:
    require_floats(predicted, labels)
    y = axes.beside(lowering, predicted, labels)
    yes, no = (
        g.apply("log", side + record.epsilon) for side in (predicted.node, 1 - predicted.node)
    )
    return predicted.with_node((y - 1) * no - y * yes)


@rule("bpr_loss")
def bpr_loss(lowering: Lowering, x: Tensor, label: Tensor) -> Tensor:
    dtype, scores, shape = require_floats(x), x.by_last_axis(), (*x.shape[:-1], 1)
    lowering.require_same_shape(shape, label.shape)
    own = _picked(lowering, x, label, None)
    is_label = scores.like(p.Place(), g.filled(1, scores.rows, 1, dtype), own.inputs[1])
    losses = select(is_label, 0, g.apply("softplus", select(is_label, 0, scores - own)))
    return axes.with_lod_of(lowering, x, Tensor(g.row_sum(losses) / (scores.width - 1), shape))


@rule("label_smooth")
def label_smooth(lowering: Lowering, record: Any, x: Tensor, prior_dist: Tensor | None) -> Tensor:
    require_floats(x, prior_dist)
    kept = x.by_last_axis() * (1 - record.epsilon)
    if prior_dist is None:
        return x.with_node(kept + record.epsilon / kept.width)
    prior = lowering.with_rows(prior_dist.matrix(len(prior_dist.shape)), kept.width)
    return x.with_node(kept + g.reshape(prior, 1, kept.width) * record.epsilon)
