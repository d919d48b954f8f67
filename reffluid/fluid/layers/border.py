"""Layers that put a border around a tensor, or cut one off."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import unique_name
from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder, current_block

__all__ = ["pad", "pad2d", "random_crop"]


def pad(
    x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None
) -> Variable:
    """`paddings` says how much `pad_value` goes before and after `x`, for each axis in turn."""
    return Builder("pad", name).op("pad", {"X": x}, paddings=paddings, pad_value=pad_value)


def pad2d(
    input: Variable,
    paddings: Sequence[int] | Variable = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Pad images at the top, bottom, left and right. `mode` is "constant", "reflect" or "edge"."""
    inputs = {"X": input}
    if isinstance(paddings, Variable):
        inputs["Paddings"], paddings = paddings, []
    return Builder("pad2d", name).op(
        "pad2d", inputs, paddings=paddings, mode=mode, pad_value=pad_value, data_format=data_format
    )


def random_crop(x: Variable, shape: Sequence[int], seed: int | Variable | None = None) -> Variable:
    """A block of `shape` from the last axes of each sample, at another random place on each run.

    Without `seed`, NumPy's global generator chooses one. A Variable is overwritten by the next.
    """
    builder, attrs = Builder("random_crop"), dict[str, Any](shape=shape)
    first = np.random.randint(-65536, 65536) if seed is None else seed
    if isinstance(first, Variable):
        state = first
    elif isinstance(first, numbers.Integral):
        name, top = unique_name.generate("random_crop_seed"), current_block().program.global_block()
        state = top.create_var(name, [1], "int64", persistable=True)
        attrs["startup_seed"] = int(first)
    else:
        raise ProgramError(f"seed cannot be {seed!r}.", fix="give an integer, or a Variable.")
    outputs = {"Out": builder.temporary(), "SeedOut": state}
    current_block().append_op("random_crop", {"X": x, "Seed": state}, outputs, attrs)
    return outputs["Out"]
