"""Layers on the diagonals of matrices. Diagonal k holds the elements [i, i + k]."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ...core.errors import ShapeError
from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder, as_list
from .creation import assign
from .shaping import stack

__all__ = ["diag_embed", "eye", "trace", "tril", "triu"]


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: Any = "float32",
) -> Variable:
    """Zeros with ones on the diagonal, repeated along leading axes of `batch_shape`."""
    batch = [] if batch_shape is None else as_list(batch_shape)
    if not all(isinstance(size, Integral) and int(size) > 0 for size in batch):
        raise ShapeError(f"batch_shape cannot be {batch}.", fix="list integers above 0.")
    builder, columns = Builder("eye"), num_rows if num_columns is None else num_columns
    attrs: dict[str, Any] = {"num_rows": num_rows, "num_columns": columns, "dtype": as_code(dtype)}
    out = builder.op("eye", {}, out=builder.temporary(stop_gradient=True), **attrs)
    for size in reversed(batch):
        out = stack([out] * size)
    return out


def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Variable:
    """Each vector along the last axis as a diagonal of a matrix. The result stops gradients."""
    builder = Builder("diag_embed")
    inputs = {"Input": input if isinstance(input, Variable) else assign(input)}
    out = builder.temporary(stop_gradient=True)
    return builder.op("diag_embed", inputs, out=out, offset=offset, dim1=dim1, dim2=dim2)


def trace(
    input: Variable,
    offset: int = 0,
    dim1: int = 0,
    dim2: int = 1,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """The sum of a diagonal of each matrix that two axes span. The earlier one counts the rows."""
    builder = Builder("trace", name)
    return builder.op("trace", {"Input": input}, out=out, offset=offset, dim1=dim1, dim2=dim2)


def tril(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zero all that lies above a diagonal of the last two axes. `name` is the whole name."""
    return _triangle(Builder("tril", name), input, diagonal, lower=True)


def triu(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zero all that lies below a diagonal of the last two axes. `name` is the whole name."""
    return _triangle(Builder("triu", name), input, diagonal, lower=False)


def _triangle(builder: Builder, x: Variable, diagonal: int, lower: bool) -> Variable:
    out = builder.named(builder.name)
    return builder.op("tril_triu", {"X": x}, out=out, diagonal=diagonal, lower=lower)
