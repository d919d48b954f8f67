"""Layers of models that predict whether an advertisement is clicked."""

from typing import Any

from ...core.block import Slots
from ...core.variable import Variable
from .._builder import Builder, current_block

__all__ = ["continuous_value_model", "filter_by_instag", "teacher_student_sigmoid_loss"]


def _anonymous(op_type: str, inputs: Slots, **attrs: Any) -> Variable:
    """Fluid does not name the results of these layers after them."""
    out = current_block().create_var()
    current_block().append_op(op_type, inputs, {"Y": out}, attrs)
    return out


def teacher_student_sigmoid_loss(
    input: Variable,
    label: Variable,
    soft_max_up_bound: float = 15.0,
    soft_max_lower_bound: float = -15.0,
) -> Variable:
    """The cross-entropy of sigmoid(input) with a click, plus that with a teacher's score.

    A label is -2 for no click and -1 for a click, or with a teacher the click plus its score.
    Logits at or beyond the bounds get no gradient.
    """
    return _anonymous(
        "teacher_student_sigmoid_loss",
        {"X": input, "Label": label},
        soft_max_up_bound=soft_max_up_bound,
        soft_max_lower_bound=soft_max_lower_bound,
    )


def continuous_value_model(input: Variable, cvm: Variable, use_cvm: bool = True) -> Variable:
    """Take logarithms of the shows and clicks in the first two columns, or else drop them.

    Those columns' gradient is `cvm`, the shows and clicks of each instance of this batch.
    """
    return _anonymous("cvm", {"X": input, "CVM": cvm}, use_cvm=use_cvm)


def filter_by_instag(
    ins: Variable, ins_tag: Variable, filter_tag: Variable, is_lod: bool, out_val_if_empty: int = 0
) -> list[Variable]:
    """The rows, or with `is_lod` the sequences, that have a tag among `filter_tag`, and weights.

    Each weight is 1. If nothing is kept, there is one row of `out_val_if_empty`, with weight 0.
    """
    return Builder("filter_by_instag").op_with_outputs(
        "filter_by_instag",
        {"Ins": ins, "Ins_tag": ins_tag, "Filter_tag": filter_tag},
        "Out LossWeight IndexMap",
        is_lod=is_lod,
        out_val_if_empty=out_val_if_empty,
    )[:2]
