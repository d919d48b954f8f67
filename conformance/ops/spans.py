"""Ragged and padded inputs, which the strategies of sequence ops share."""

from collections.abc import Sequence

import numpy as np

from reffluid.core.variable import Variable

from ..draw import Draw, Lengths


def nested_lengths(d: Draw, least: int = 0) -> Lengths:
    """One LoD level, or sometimes two."""
    return d.lengths(d.choice(1, 2, 1), least)


def few_lengths(d: Draw, least: int = 0, levels: int = 1) -> Lengths:
    """For ops that the reference computes a step at a time, and that would be slow on many rows."""
    lengths = d.lengths(levels, least, d.integer(1, 3 if levels > 1 else 7))
    return [*lengths[:-1], [n if n < 13 else 1 + n % 12 for n in lengths[-1]]]


def row_shape(d: Draw) -> list[int]:
    """The shape of a row: mostly a vector, but also a matrix or a single number."""
    return d.choice([d.size()], [1], [d.size()], [2, d.size()], [])


def integer_dtype(d: Draw) -> str:
    return d.choice("int64", "int32")


def movable(d: Draw, *shape: int, lengths: Lengths = ()) -> Variable:
    """Floats, or sometimes integers, for an op that only moves its elements."""
    if d.integer(0, 5) == 3:
        return d.ints(100, *shape, lengths=lengths, low=-100, dtype=integer_dtype(d))
    return d.floats(*shape, lengths=lengths)


def column(d: Draw, numbers: Sequence[int], dtype: str = "int64") -> Variable:
    """One integer per sequence, as a vector or as a column."""
    return d.given(np.reshape(numbers, d.choice([-1], [-1, 1])), dtype)
