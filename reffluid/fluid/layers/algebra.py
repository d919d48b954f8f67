"""Layers of linear algebra, and formulas that are made of other layers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import ProgramError, ShapeError
from ...core.types import as_code
from ...core.variable import Variable
from ...ops.algebra import FIRST_OF_THREE
from ...ops.checks import positive_axis
from .._builder import Builder, as_list
from ._arguments import shape_of
from .arithmetic import elementwise_add, elementwise_mul
from .creation import assign

__all__ = [
    "addcmul",
    "addmm",
    "allclose",
    "bmm",
    "clamp",
    "cross",
    "dist",
    "dot",
    "elementwise_equal",
    "kron",
    "log_softmax",
    "logsumexp",
    "t",
]

LARGEST_FLOAT = float(np.finfo(np.float32).max)


def addmm(
    input: Variable,
    x: Variable,
    y: Variable,
    alpha: float = 1.0,
    beta: float = 1.0,
    name: str | None = None,
) -> Variable:
    """beta * input + alpha * x @ y, for matrices."""
    inputs = {"Input": input, "X": x, "Y": y}
    return Builder("addmm", name).op("addmm", inputs, Alpha=alpha, Beta=beta)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """A matrix product for each item of a batch."""
    return Builder("bmm", name).op("bmm", {"X": x, "Y": y})


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """The inner product of two vectors, or of each pair of rows. `name` is the whole name."""
    builder = Builder("dot", name)
    return builder.op("dot", {"X": x, "Y": y}, out=builder.named(name))


def cross(input: Variable, other: Variable, dim: int | None = None) -> Variable:
    """The cross product along `dim`. By default that is the first axis of size 3, even a batch."""
    axis = FIRST_OF_THREE if dim is None else dim
    return Builder("cross").op("cross", {"X": input, "Y": other}, dim=axis)


def kron(
    x: Variable, y: Variable, out: Variable | None = None, name: str | None = None
) -> Variable:
    """The Kronecker product: each element of `x` times all of `y`."""
    return Builder("kron", name).op("kron", {"X": x, "Y": y}, out=out)


def dist(x: Variable, y: Variable, p: float = 2) -> Variable:
    """The p-norm of all of x - y."""
    return Builder("dist").op("dist", {"X": x, "Y": y}, p=p)


def t(input: Variable, name: str | None = None) -> Variable:
    """The transpose of a matrix. A vector stays as it is."""
    if (rank := len(shape_of(input))) > 2:
        raise ShapeError(
            f"t transposes a matrix, but {input.name} has shape {list(input.shape)}.",
            fix="use layers.transpose, and give the order of the axes.",
        )
    if rank < 2:
        return input
    builder = Builder("t", name)
    return builder.op_with_outputs("transpose2", {"X": input}, "Out XShape", axis=[1, 0])[0]


def addcmul(
    input: Variable,
    tensor1: Variable,
    tensor2: Variable,
    value: float = 1.0,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """input + value * tensor1 * tensor2. As in Fluid, `name` names nothing."""
    total = elementwise_add(input, elementwise_mul(tensor1, tensor2) * value)
    return total if out is None else assign(total, out)


def clamp(
    input: Variable,
    min: float | Variable | None = None,
    max: float | Variable | None = None,
    output: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """Limit each element to [min, max]. One bound may be left out. Bounds get no gradient."""
    if min is None and max is None:
        raise ProgramError("clamp got no bound.", fix="give min, max or both.")
    builder, inputs = Builder("clamp", name), {"X": input}
    bounds: dict[str, Any] = {}
    for slot, bound, limit in ("Min", min, -math.inf), ("Max", max, math.inf):
        given = limit if bound is None else bound
        bounds[slot.lower()] = builder.tensor_or_attr(inputs, given, slot, unknown=limit)
    return builder.op("clip", inputs, out=output, **bounds)


def logsumexp(
    x: Variable,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """log(sum(exp(x))) along `dim`, or along all axes. Large elements do not overflow."""
    rank = len(shape_of(x))
    axes = sorted({positive_axis(axis, rank) for axis in as_list([] if dim is None else dim)})
    along: dict[str, Any] = {"dim": axes or [0], "reduce_all": len(axes) in (0, rank)}
    builder = Builder("log", name)
    out = out or builder.temporary()
    # The result does not depend on the shift, which only has to be finite and near the largest.
    largest = builder.op("reduce_max", {"X": x}, keep_dim=True, **along)
    shift = builder.op("clip", {"X": largest}, min=-LARGEST_FLOAT, max=LARGEST_FLOAT)
    largest.stop_gradient = shift.stop_gradient = True
    weights = Builder("exp").op("exp", {"X": builder.op("elementwise_sub", {"X": x, "Y": shift})})
    total = Builder("reduce_sum").op("reduce_sum", {"X": weights}, keep_dim=keepdim, **along)
    if not keepdim:
        shift = builder.op("reduce_sum", {"X": shift}, **along)
    return builder.op(
        "elementwise_add", {"X": builder.op("log", {"X": total}), "Y": shift}, out=out
    )


def log_softmax(
    input: Variable, axis: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    """The log of `softmax` along `axis`, by default the last, after converting to any `dtype`.

    Like `softmax`, it counts no element as more than 64 below the largest.
    """
    builder = Builder("log_softmax", name)
    if dtype is not None:
        own = getattr(input, "dtype", None)
        input = builder.op("cast", {"X": input}, in_dtype=own, out_dtype=as_code(dtype))
    probabilities = builder.op("softmax", {"X": input}, axis=-1 if axis is None else axis)
    return builder.op("log", {"X": probabilities})


def allclose(
    input: Variable,
    other: Variable,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Variable:
    """Whether each element of `input` is within atol + rtol * |other| of that of `other`."""
    attrs: dict[str, Any] = {"rtol": rtol, "atol": atol, "equal_nan": equal_nan}
    return Builder("allclose", name).op("allclose", {"Input": input, "Other": other}, **attrs)


def elementwise_equal(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """`equal`, with a name."""
    builder = Builder("elementwise_equal", name)
    return builder.op("equal", {"X": x, "Y": y}, out=builder.temporary(stop_gradient=True))
