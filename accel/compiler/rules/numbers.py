"""Copies, conversions and constants, of any dtype."""

from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.types import as_dtype

from .. import graph as g
from ..host import Dim, product
from ..lowering import Lowering, require_floats, rule
from ..symbolic import Known, NotLowerable, Symbolic, Tensor

MOST_KNOWN = 64
"""Integer constants up to this many elements are worked out when the plan is compiled."""


@rule("assign", as_is="x")
def assign(lowering: Lowering, x: Symbolic) -> Symbolic:
    if not isinstance(x, Tensor | Known):
        raise NotLowerable("it copies something other than a tensor")
    return x


@rule("cast")
def cast(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype = as_dtype(record.out_dtype)
    if dtype != x.dtype and dtype.name not in ("float32", "float64"):
        raise NotLowerable(f"it converts to {dtype}")
    return x.with_node(g.convert(x.node, dtype))


@rule("fill_constant")
def fill_constant(lowering: Lowering, record: Any) -> Symbolic:
    if min(record.shape, default=1) < 1:
        raise NotLowerable("it has no elements")
    if as_dtype(record.dtype).kind != "f" and np.prod(record.shape) <= MOST_KNOWN:
        try:
            return Known(record.forward())
        except (OverflowError, ValueError) as error:
            raise NotLowerable("its value does not fit its dtype") from error
    return _filled(record, record.shape)


@rule("fill_constant_batch_size_like")
def fill_like_batch(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    like = input.shape
    if input.lod and record.input_dim_idx == 0:
        like = (input.lod[-1].sequences, *like[1:])
    try:
        return _filled(record, record.shape_like(like))
    except ReffluidError as error:
        raise NotLowerable("its inputs do not fit it") from error


@rule("fill_zeros_like")
def fill_zeros_like(lowering: Lowering, x: Tensor) -> Tensor:
    return x.with_node(g.filled(0, x.node.rows, x.node.width, require_floats(x)))


def _filled(record: Any, shape: tuple[Dim, ...]) -> Tensor:
    dtype, width = as_dtype(record.dtype), product(shape[1:])
    if dtype.name not in ("float32", "float64"):
        raise NotLowerable(f"it makes {dtype}")
    if not isinstance(width, int) or any(isinstance(dim, int) and dim < 1 for dim in shape):
        raise NotLowerable("a size other than the first varies, or is not positive")
    return Tensor(g.filled(record.elements(()).item(), product(shape[:1]), width, dtype), shape)
