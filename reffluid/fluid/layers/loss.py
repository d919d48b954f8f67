"""Losses."""

from typing import Any

from ...core.errors import ShapeError
from ...core.variable import Variable
from .._builder import Builder, current_block
from ._arguments import shape_of

__all__ = [
    "bpr_loss",
    "cross_entropy",
    "label_smooth",
    "log_loss",
    "sampled_softmax_with_cross_entropy",
    "sigmoid_cross_entropy_with_logits",
    "softmax_with_cross_entropy",
    "square_error_cost",
]


def cross_entropy(
    input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100
) -> Variable:
    """-log of the probability that each row of `input` gives its label."""
    op_type = "cross_entropy" if soft_label else "cross_entropy2"
    outputs = "Y" if soft_label else "Y XShape MatchX"
    attrs = {"ignore_index": ignore_index} | ({"soft_label": True} if soft_label else {})
    inputs = {"X": input, "Label": label}
    return Builder(op_type).op_with_outputs(op_type, inputs, outputs, **attrs)[0]


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The `cross_entropy` of the `softmax` along `axis`; with `return_softmax`, both of them.

    The computation is always the numerically stable one.
    """
    softmax, loss = Builder("softmax_with_cross_entropy").op_with_outputs(
        "softmax_with_cross_entropy",
        {"Logits": logits, "Label": label},
        "Softmax Loss",
        soft_label=soft_label,
        ignore_index=ignore_index,
        numeric_stable_mode=numeric_stable_mode,
        axis=axis,
    )
    return (loss, softmax) if return_softmax else loss


def sampled_softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Variable | None = None,
    customized_probabilities: Variable | None = None,
    seed: int = 0,
) -> Variable:
    """The mean cross-entropy of each row's `num_true` labels, among `num_samples` other classes.

    Low class numbers are drawn most often, so sort the classes by falling frequency.
    """
    if shape_of(label)[-1:] not in [(num_true,), (-1,)]:
        raise ShapeError(
            f"num_true is {num_true}, but the labels have shape {list(label.shape)}.",
            fix="give the labels the shape [rows, num_true].",
        )
    builder = Builder("sample_logits")
    slots = "Samples Probabilities SampledLogits SampledLabels weights LogitsDim LabelsDim"
    given = {"Samples": customized_samples, "Probabilities": customized_probabilities}
    given = given if use_customized_samples else {}
    outputs = {slot: given.get(slot) or builder.temporary() for slot in slots.split()}
    weights, depth = outputs.pop("weights"), num_true + num_samples
    inputs = {
        "Logits": logits,
        "Labels": label,
        "CustomizedSamples": customized_samples,
        "CustomizedProbabilities": customized_probabilities,
    }
    attrs = {
        "num_samples": num_samples,
        "seed": seed,
        "use_customized_samples": use_customized_samples,
        "remove_accidental_hits": remove_accidental_hits,
    }
    current_block().append_op("sample_logits", inputs, outputs, attrs)
    positions = {"X": outputs["SampledLabels"]}
    if num_true == 1:
        builder.op("one_hot", positions, out=weights, depth=depth, dtype=logits.dtype)
    else:
        marks = builder.op("one_hot_v2", positions, depth=depth, dtype=logits.dtype)
        builder.op("reduce_sum", {"X": marks}, out=weights, dim=[1])
    sampled = {"Logits": outputs["SampledLogits"], "Label": weights}
    loss, _ = builder.op_with_outputs(
        "softmax_with_cross_entropy", sampled, "Loss Softmax", soft_label=True
    )
    return loss / num_true


def sigmoid_cross_entropy_with_logits(
    x: Variable,
    label: Variable,
    ignore_index: int = -100,
    name: str | None = None,
    normalize: bool = False,
) -> Variable:
    """The cross-entropy of sigmoid(x), for each element and its label from 0 to 1.

    `normalize` divides by the number of labels that are not `ignore_index`.
    """
    op_type, inputs = "sigmoid_cross_entropy_with_logits", {"X": x, "Label": label}
    builder = Builder(op_type, name)
    return builder.op(op_type, inputs, ignore_index=ignore_index, normalize=normalize)


def square_error_cost(input: Variable, label: Variable) -> Variable:
    """(input - label) ** 2, for each element."""
    builder = Builder("square_error_cost")
    return builder.op("square", {"X": builder.op("elementwise_sub", {"X": input, "Y": label})})


def log_loss(
    input: Variable, label: Variable, epsilon: float = 1e-4, name: str | None = None
) -> Variable:
    """The cross-entropy of each probability and its label, with `epsilon` added inside each log."""
    builder, inputs = Builder("log_loss", name), {"Predicted": input, "Labels": label}
    return builder.op_with_outputs("log_loss", inputs, "Loss", epsilon=epsilon)[0]


def bpr_loss(input: Variable, label: Variable, name: str | None = None) -> Variable:
    """The mean of -log(sigmoid(the label's score - another's)) over each row's other classes."""
    builder = Builder("bpr_loss", name)
    return builder.op_with_outputs("bpr_loss", {"X": input, "Label": label}, "Y")[0]


def label_smooth(
    label: Variable,
    prior_dist: Variable | None = None,
    epsilon: float = 0.1,
    dtype: Any = "float32",
    name: str | None = None,
) -> Variable:
    """Mix one-hot labels with a share `epsilon` of a prior, which is uniform by default.

    As in Fluid, this sets `label.stop_gradient`, and the result has the dtype of `label`.
    """
    inputs = {"X": label, "PriorDist": prior_dist}
    out = Builder("label_smooth", name).op("label_smooth", inputs, epsilon=epsilon)
    label.stop_gradient = True
    return out
