"""Losses on the distance from a target, and on the order of pairs."""

from typing import Any

from ...core.errors import ProgramError, RangeError
from ...core.variable import Variable
from .._builder import Builder, current_block
from .._training import converted, is_number, named_state
from ..initializer import Constant
from ._arguments import shape_of
from .activations import square
from .arithmetic import elementwise_sub, matmul, reduce_mean, reduce_sum
from .creation import one_hot
from .loss import softmax_with_cross_entropy, square_error_cost
from .shaping import reshape

__all__ = [
    "center_loss",
    "dice_loss",
    "huber_loss",
    "kldiv_loss",
    "margin_rank_loss",
    "mse_loss",
    "npair_loss",
    "rank_loss",
    "smooth_l1",
]


def mse_loss(input: Variable, label: Variable) -> Variable:
    """The mean of (input - label) ** 2 over all elements."""
    return reduce_mean(square_error_cost(input, label))


def huber_loss(input: Variable, label: Variable, delta: float) -> Variable:
    """Half the squared error of each element, which goes on as a straight line beyond `delta`."""
    builder, inputs = Builder("huber_loss"), {"X": input, "Y": label}
    return builder.op_with_outputs("huber_loss", inputs, "Residual Out", delta=delta)[1]


def smooth_l1(
    x: Variable,
    y: Variable,
    inside_weight: Variable | None = None,
    outside_weight: Variable | None = None,
    sigma: float | None = None,
) -> Variable:
    """For each row, the sum of the absolute errors, each rounded off within 1 / sigma**2 of 0.

    `inside_weight` multiplies each error, and `outside_weight` each element's loss.
    """
    inputs = {"X": x, "Y": y, "InsideWeight": inside_weight, "OutsideWeight": outside_weight}
    builder, sigma = Builder("smooth_l1_loss"), 1.0 if sigma is None else sigma
    return builder.op_with_outputs("smooth_l1_loss", inputs, "Diff Out", sigma=sigma)[1]


def kldiv_loss(
    x: Variable, target: Variable, reduction: str = "mean", name: str | None = None
) -> Variable:
    """target * (log(target) - x), reduced by "mean", "sum", "batchmean" or "none"."""
    builder, inputs = Builder("kldiv_loss", name), {"X": x, "Target": target}
    return builder.op_with_outputs("kldiv_loss", inputs, "Loss", reduction=reduction)[0]


def dice_loss(
    input: Variable, label: Variable, epsilon: float = 1e-05, name: str | None = None
) -> Variable:
    """The mean over the batch of 1 - 2 * overlap / (predicted + labelled + epsilon).

    `input` is [batch, ..., classes] probabilities, and `label` is [batch, ..., 1] classes. As in
    Fluid, `name` names nothing.
    """
    shape = shape_of(input)
    within_item = list(range(1, len(shape)))
    marks = converted(one_hot(label, shape[-1]), input.dtype)
    overlap = reduce_sum(input * marks, within_item)
    sizes = reduce_sum(input, within_item) + reduce_sum(marks, within_item)
    return reduce_mean(1 - overlap * 2 / (sizes + epsilon))


def center_loss(
    input: Variable,
    label: Variable,
    num_classes: int,
    alpha: float | Variable,
    param_attr: Any,
    update_center: bool = True,
) -> Variable:
    """Half the squared distance of each row from a centre that is kept for its class.

    With `update_center`, each run moves the centres towards their rows, at the rate `alpha`.
    """
    builder, width = Builder("center_loss"), shape_of(input, "rows, width")[1]
    centers = builder.weight(param_attr, [num_classes, width], input.dtype)
    centers.stop_gradient = True
    if not isinstance(alpha, Variable):
        rate = named_state("centerloss_alpha", [1], input.dtype, alpha)  # Fluid's files have it
        Constant(alpha)(rate, rate.block)  # so that a loaded one does not outrank the argument
        alpha = rate
    offsets, loss = builder.temporary(input.dtype), builder.temporary()
    current_block().append_op(
        "center_loss",
        {"X": input, "Label": label, "Centers": centers, "CenterUpdateRate": alpha},
        {"SampleCenterDiff": offsets, "Loss": loss, "CentersOut": centers},
        {"cluster_num": num_classes, "need_update": update_center},
    )
    return loss


def rank_loss(
    label: Variable, left: Variable, right: Variable, name: str | None = None
) -> Variable:
    """The cross-entropy of sigmoid(left - right) with `label`, which is 1 if left comes first."""
    inputs = {"Label": label, "Left": left, "Right": right}
    return Builder("rank_loss", name).op("rank_loss", inputs)


def margin_rank_loss(
    label: Variable, left: Variable, right: Variable, margin: float = 0.1, name: str | None = None
) -> Variable:
    """max(margin - label * (left - right), 0). `label` is 1 if left comes first, or else -1."""
    if is_number(margin) and margin < 0:
        raise RangeError(f"the margin is {margin}.", fix="give a margin of at least 0.")
    builder, inputs = Builder("margin_rank_loss", name), {"Label": label, "X1": left, "X2": right}
    return builder.op_with_outputs("margin_rank_loss", inputs, "Out Activated", margin=margin)[0]


def npair_loss(
    anchor: Variable, positive: Variable, labels: Variable, l2_reg: float = 0.002
) -> Variable:
    """The mean cross-entropy of picking, by dot product, the positives with each anchor's label.

    It adds l2_reg / 4 times the mean squared length of the anchors, and of the positives.
    """
    shape_of(anchor, "rows, width")
    if shape_of(labels)[1:] not in [(), (1,)]:
        raise ProgramError(
            f"each row needs one label, but {labels.name} has shape {list(labels.shape)}.",
            fix="give the labels the shape [rows].",
        )
    column, row = reshape(labels, [-1, 1]), reshape(labels, [1, -1])
    gaps = elementwise_sub(column, row)  # Fluid's `equal` could not broadcast both ways
    is_same: Any = gaps == 0
    matches = is_same.astype(anchor.dtype)
    shares = matches / reduce_sum(matches, 1, keep_dim=True)
    shares.stop_gradient = True
    squares = [reduce_sum(square(x), 1) for x in (anchor, positive)]
    penalty = (reduce_mean(squares[0]) + reduce_mean(squares[1])) * 0.25 * l2_reg
    similarities = matmul(anchor, positive, transpose_y=True)
    losses = softmax_with_cross_entropy(similarities, shares, soft_label=True)
    return penalty + reduce_mean(reduce_sum(shares * losses, 0))
