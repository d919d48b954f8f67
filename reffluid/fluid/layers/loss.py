"""Losses."""

from ...core.variable import Variable
from .._builder import Builder

__all__ = ["cross_entropy"]


def cross_entropy(
    input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100
) -> Variable:
    """-log of the probability that each row of `input` gives its label."""
    op_type = "cross_entropy" if soft_label else "cross_entropy2"
    outputs = "Y" if soft_label else "Y XShape MatchX"
    attrs = {"ignore_index": ignore_index} | ({"soft_label": True} if soft_label else {})
    inputs = {"X": input, "Label": label}
    return Builder(op_type).op_with_outputs(op_type, inputs, outputs, **attrs)[0]
