"""Ops that make a tensor from nothing, or from another's shape alone."""

import numpy as np

from reffluid import RangeError, ShapeError
from reffluid.core.types import as_code
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _dtype(d: Draw) -> str:
    return d.choice(d.dtype, "int64", d.dtype, "int32", "bool")


def _value(d: Draw, dtype: str) -> float:
    """The large integer and the 0.1 are more than a float32 attribute can hold."""
    special = {"bool": (), "int32": (-7,), "int64": (-7, 2**40 + 1)}
    return d.choice(1, 0, *special.get(dtype, (0.1, -np.inf, np.nan)))


@valid("fill_constant")
def fill_constant(d: Draw, op_type: str) -> Variable:
    dtype, shape = _dtype(d), t.layout(d)[0]
    value = t.scalar(d, 3, dtype) if d.integer(0, 7) == 4 else _value(d, dtype)
    return L.fill_constant(t.maybe_sizes(d, shape), dtype, value)


@invalid(ShapeError, "fill_constant")
def negative_size(d: Draw, op_type: str) -> Variable:
    return L.fill_constant([d.size(), t.scalar(d, -2)], d.dtype, 1)


@valid("fill_constant_batch_size_like")
def fill_like_batch(d: Draw, op_type: str) -> Variable:
    like, dtype, shape = t.tensor(d, dtype=t.number_dtype(d)), _dtype(d), d.shape(1, 3)
    source = d.choice(0, 0, len(like.shape) - 1)
    target = d.choice(0, 0, len(shape) - 1)
    shape[target] = d.choice(-1, 1)
    return L.fill_constant_batch_size_like(like, shape, dtype, _value(d, dtype), source, target)


@invalid(ShapeError, "fill_constant_batch_size_like")
def no_such_axis(d: Draw, op_type: str) -> Variable:
    like = t.declared(d.floats(d.size()), -1, 1)
    return L.fill_constant_batch_size_like(like, [-1, 2], d.dtype, 1, input_dim_idx=1)


@valid("assign_value")
def assign_value(d: Draw, op_type: str) -> Variable:
    shape = [d.size(), *(d.small() for _ in range(d.integer(0, 2)))]
    dtype = _dtype(d)
    data = d.values(shape) if dtype == d.dtype else d.rng.integers(-2, 3, shape)
    return L.assign(data.astype(dtype))


@valid("fill_zeros_like")
def zeros_like(d: Draw, op_type: str) -> Variable:
    return L.zeros_like(t.tensor(d, dtype=_dtype(d)))


@valid("fill_any_like")
def fill_any_like(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=_dtype(d))
    if d.flag():
        return L.ones_like(x)
    return d.op(op_type, {"X": x}, value=d.choice(-2.5, 0.0), dtype=as_code(_dtype(d)))[0]


@valid("shape")
def shape(d: Draw, op_type: str) -> Variable:
    return L.shape(t.tensor(d, dtype=_dtype(d)))


@valid("range")
def range_(d: Draw, op_type: str) -> Variable:
    dtype = d.choice(d.dtype, t.integer_dtype(d))
    start, step = d.integer(0, 6) - 3, d.choice(1, 3, -2, *[0.25] * (dtype == d.dtype))
    bounds = start, start + step * d.rows() + d.choice(0, np.sign(step).item()), step
    return L.range(*(t.maybe_scalar(d, bound, dtype) for bound in bounds), dtype)


@invalid(RangeError, "range")
def never_arrives(d: Draw, op_type: str) -> Variable:
    return L.range(0, d.size(), d.choice(0, -1), d.choice(d.dtype, "int64"))


@valid("linspace")
def linspace(d: Draw, op_type: str) -> Variable:
    dtype = t.number_dtype(d)
    start, stop = t.numbers(d, [1], (), dtype), d.choice(t.numbers(d, [1], (), dtype), 3)
    return L.linspace(start, stop, t.maybe_scalar(d, d.size()), dtype)


@invalid(RangeError, "linspace")
def no_numbers(d: Draw, op_type: str) -> Variable:
    return L.linspace(0, 1, t.scalar(d, d.choice(0, -2)), d.dtype)


@valid("size")
def size(d: Draw, op_type: str) -> Variable:
    return L.size(t.tensor(d, dtype=_dtype(d)))
