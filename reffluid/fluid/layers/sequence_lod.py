"""Layers that work on sequences, as the LoD delimits them."""

from collections.abc import Sequence
from typing import Any

from ...core.errors import ProgramError
from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder, as_list
from ._arguments import shape_of

__all__ = [
    "add_position_encoding",
    "hash",
    "lod_append",
    "lod_reset",
    "row_conv",
    "sequence_concat",
    "sequence_conv",
    "sequence_enumerate",
    "sequence_expand",
    "sequence_expand_as",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_mask",
    "sequence_pad",
    "sequence_pool",
    "sequence_reshape",
    "sequence_reverse",
    "sequence_scatter",
    "sequence_slice",
    "sequence_softmax",
    "sequence_unpad",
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


def lod_append(x: Variable, level: Sequence[int] | Variable) -> Variable:
    """The rows of `x` with a new innermost LoD level, given as offsets."""
    y, offsets = (level, None) if isinstance(level, Variable) else (None, level)
    return Builder("lod_append").op("lod_reset", {"X": x, "Y": y}, target_lod=offsets, append=True)


def sequence_expand_as(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Repeat each row of `x` by the length of the matching sequence of `y`, under its LoD."""
    return Builder("sequence_expand_as", name).op("sequence_expand_as", {"X": x, "Y": y})


def sequence_unpad(x: Variable, length: Variable, name: str | None = None) -> Variable:
    """The sequences in a padded [batch, steps, ...], given their true lengths."""
    out = Builder("sequence_unpad", name).op("sequence_unpad", {"X": x, "Length": length})
    length.stop_gradient = True
    return out


def sequence_mask(
    x: Variable, maxlen: int | Variable | None = None, dtype: Any = "int64", name: str | None = None
) -> Variable:
    """For each length in `x`, that many ones and then zeros, up to `maxlen` or the longest."""
    builder, inputs = Builder("sequence_mask", name), {"X": x}
    width = builder.tensor_or_attr(inputs, -1 if maxlen is None else maxlen, "MaxLenTensor")
    attrs = {"maxlen": width, "out_dtype": as_code(dtype)}
    [mask] = builder.op_with_outputs("sequence_mask", inputs, "Y", **attrs)
    mask.stop_gradient = True
    return mask


def sequence_reshape(input: Variable, new_dim: int) -> Variable:
    """The elements of each sequence, cut into rows of `new_dim`."""
    return Builder("sequence_reshape").op("sequence_reshape", {"X": input}, new_dim=new_dim)


def sequence_reverse(x: Variable, name: str | None = None) -> Variable:
    """Each sequence with its rows in reverse order."""
    return Builder("sequence_reverse", name).op_with_outputs("sequence_reverse", {"X": x}, "Y")[0]


def sequence_concat(input: Sequence[Variable], name: str | None = None) -> Variable:
    """Join the matching sequences of the inputs end to end."""
    return Builder("sequence_concat", name).op("sequence_concat", {"X": as_list(input)})


def sequence_slice(
    input: Variable, offset: Variable, length: Variable, name: str | None = None
) -> Variable:
    """Of each sequence, `length` rows from row `offset` on. Both hold one number per sequence."""
    inputs = {"X": input, "Offset": offset, "Length": length}
    out = Builder("sequence_slice", name).op("sequence_slice", inputs)
    offset.stop_gradient = length.stop_gradient = True
    return out


def sequence_scatter(
    input: Variable, index: Variable, updates: Variable, name: str | None = None
) -> Variable:
    """Add sequence i of `updates` to row i of `input`, at the columns in sequence i of `index`."""
    inputs = {"X": input, "Ids": index, "Updates": updates}
    return Builder("sequence_scatter", name).op("sequence_scatter", inputs)


def sequence_enumerate(
    input: Variable, win_size: int, pad_value: int = 0, name: str | None = None
) -> Variable:
    """For each id, the `win_size` ids that start there, with `pad_value` past the end."""
    builder = Builder("sequence_enumerate", name)
    out = builder.op("sequence_enumerate", {"X": input}, win_size=win_size, pad_value=pad_value)
    out.stop_gradient = True
    return out


def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """A fully connected layer over each row's window of `filter_size` rows of its sequence.

    The window starts `padding_start` rows from the row, and is centred by default. As in Fluid,
    every row has a result whatever `padding` says.
    """
    builder, width = Builder("sequence_conv", name), shape_of(input, "rows, width")[1]
    weight = builder.weight(param_attr, [filter_size * width, num_filters], input.dtype)
    out = builder.op(
        "sequence_conv",
        {"X": input, "Filter": weight},
        contextLength=filter_size,
        contextStart=-(filter_size // 2) if padding_start is None else padding_start,
        contextStride=filter_stride,
    )
    return builder.activate(builder.add_bias(out, bias_attr), act)


def row_conv(
    input: Variable, future_context_size: int, param_attr: Any = None, act: str | None = None
) -> Variable:
    """Per column, a weighted sum of each step and the `future_context_size` steps after it."""
    builder, width = Builder("row_conv"), shape_of(input, "rows, width", "batch, steps, width")[-1]
    weight = builder.weight(param_attr, [future_context_size + 1, width], input.dtype)
    return builder.activate(builder.op("row_conv", {"X": input, "Filter": weight}), act)


def add_position_encoding(
    input: Variable, alpha: float, beta: float, name: str | None = None
) -> Variable:
    """`alpha` times the input, plus `beta` times sines and cosines of each step's position."""
    builder = Builder("add_position_encoding", name)
    return builder.op("add_position_encoding", {"X": input}, alpha=alpha, beta=beta)


def hash(input: Variable, hash_size: int, num_hash: int = 1, name: str | None = None) -> Variable:
    """`num_hash` hashes below `hash_size` of each row of ids: [rows, n] -> [rows, num_hash, 1]."""
    out = Builder("hash", name).op("hash", {"X": input}, num_hash=num_hash, mod_by=hash_size)
    out.stop_gradient = True
    return out
