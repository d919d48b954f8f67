"""Layers that work on sequences, as the LoD delimits them."""

from collections.abc import Sequence

from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder

__all__ = [
    "lod_reset",
    "sequence_expand",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_pad",
    "sequence_pool",
    "sequence_softmax",
]


def sequence_pool(
    input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Variable:
    """One row per sequence: its "sum", "average", "sqrt", "max", "first" or "last"."""
    attrs = {"pooltype": pool_type.upper(), "is_test": is_test, "pad_value": pad_value}
    builder = Builder("sequence_pool")
    return builder.op_with_outputs("sequence_pool", {"X": input}, "Out MaxIndex", **attrs)[0]


def sequence_first_step(input: Variable) -> Variable:
    """The first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    """The last row of each sequence."""
    return sequence_pool(input, "last")


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: str | None = None) -> Variable:
    """Softmax over the scores of each sequence."""
    return Builder("sequence_softmax", name).op("sequence_softmax", {"X": input})


def sequence_expand(
    x: Variable, y: Variable, ref_level: int = -1, name: str | None = None
) -> Variable:
    """Repeat each row, or sequence, of `x` by the length of the matching sequence of `y`."""
    builder = Builder("sequence_expand", name)
    return builder.op("sequence_expand", {"X": x, "Y": y}, ref_level=ref_level)


def sequence_pad(
    x: Variable, pad_value: Variable, maxlen: int | None = None, name: str | None = None
) -> tuple[Variable, Variable]:
    """The sequences padded to [batch, maxlen, ...], and their true lengths."""
    out, length = Builder("sequence_pad", name).op_with_outputs(
        "sequence_pad", {"X": x, "PadValue": pad_value}, "Out Length", padded_length=maxlen
    )
    pad_value.stop_gradient = length.stop_gradient = True
    return out, length


def lod_reset(
    x: Variable, y: Variable | None = None, target_lod: Sequence[int] | None = None
) -> Variable:
    """The rows of `x` under the LoD of `y`, or under the offsets in `y` or `target_lod`."""
    if y is None and target_lod is None:
        raise ProgramError("lod_reset was given no LoD.", fix="pass y or target_lod.")
    return Builder("lod_reset").op("lod_reset", {"X": x, "Y": y}, target_lod=target_lod)
