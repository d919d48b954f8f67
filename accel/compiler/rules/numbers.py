"""Copies, conversions and constants, of any dtype."""

import math
from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.types import INT32, as_dtype
from reffluid.core.values import LoDTensor

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..host import Dim, host, product, value_of, varying_axes
from ..inputs import DTYPES
from ..lowering import Lowering, as_tensor, require_whole_batch, rule
from ..symbolic import MOST_KNOWN, Known, NotLowerable, Sparse, Symbolic, Tensor


@rule("assign", "rnn_memory_helper", as_is="x")
def assign(lowering: Lowering, x: Symbolic) -> Symbolic:
    return x if isinstance(x, Known | Sparse) else as_tensor(x)


@rule("cast")
def cast(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    return x.with_node(g.convert(x.node, _supported(as_dtype(record.out_dtype))))


@rule("increment")
def increment(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    if x.dtype.kind == "b":
        raise NotLowerable("it computes on bool")
    return x.with_node(lowering.single(x) + _fitting(record.step, x.dtype))


@rule("fill_constant", sized="shape")
@rule("assign_value")
def constant(lowering: Lowering, record: Any) -> Symbolic:
    if varying_axes(record.shape):
        return filled(record, record.shape)
    dtype, size = _supported(as_dtype(record.dtype)), math.prod(record.shape)
    if min(record.shape, default=1) < 1:
        raise NotLowerable("it has no elements")
    if hasattr(record, "value") and (dtype.kind == "f" or size > MOST_KNOWN):
        return filled(record, record.shape)
    try:
        value: LoDTensor = record.forward()
    except (OverflowError, ValueError) as error:
        raise NotLowerable("its values do not fit its dtype or shape") from error
    return as_tensor(Known(value)) if dtype.kind == "f" or size > MOST_KNOWN else Known(value)


@rule("fill_constant_batch_size_like")
def fill_like_batch(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    like = input.shape
    if input.lod and record.input_dim_idx == 0:
        like = (input.lod[-1].sequences, *like[1:])
    try:
        return filled(record, record.shape_like(like))
    except ReffluidError as error:
        raise NotLowerable("its inputs do not fit it") from error


@rule("fill_zeros_like", "fill_any_like")
def fill_like(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype = _supported(record.infer(x.type).dtype)
    return x.with_node(
        g.filled(_fitting(getattr(record, "value", 0), dtype), x.node.rows, x.node.width, dtype)
    )


def filled(record: Any, shape: tuple[Dim, ...]) -> Tensor:
    dtype = _supported(as_dtype(record.dtype))
    if any(isinstance(dim, int) and dim < 1 for dim in shape):
        raise NotLowerable("a size is not positive")
    row_axes = varying_axes(shape) or 1
    require_whole_batch(Tensor(g.filled(0, product(shape[1:]), 1, dtype), shape[1:]))
    try:
        value = record.elements(()).item()
    except (OverflowError, ValueError) as error:
        raise NotLowerable("its value does not fit its dtype") from error
    width = product(shape[row_axes:])
    assert isinstance(width, int)
    return Tensor(g.filled(value, product(shape[:row_axes]), width, dtype), shape)


def _fitting(number: float, dtype: np.dtype) -> float:
    if dtype.kind == "i" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        raise NotLowerable("its value does not fit its dtype")
    return bool(number) if dtype.kind == "b" else number


def _supported(dtype: np.dtype) -> np.dtype:
    if dtype not in DTYPES:
        raise NotLowerable(f"it makes {dtype}")
    return dtype


@rule("shape")
def shape(lowering: Lowering, input: Tensor) -> Symbolic:
    require_whole_batch(input)
    if not input.shape:
        raise NotLowerable("it has no elements")
    if all(isinstance(dim, int) for dim in input.shape):
        return Known(LoDTensor(np.array(input.shape, INT32)))
    sizes = host(tables.as_int32, *map(value_of, input.shape))
    return Tensor(g.table(p.Table(sizes), len(input.shape), INT32), (len(input.shape),))
