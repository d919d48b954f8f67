"""Surround a tensor with a constant."""

from collections.abc import Sequence

from ...core.variable import Variable
from .._builder import Builder

__all__ = ["pad"]


def pad(
    x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None
) -> Variable:
    """`paddings` says how much `pad_value` goes before and after `x`, for each axis in turn."""
    return Builder("pad", name).op("pad", {"X": x}, paddings=paddings, pad_value=pad_value)
