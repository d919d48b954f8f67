"""Ops that copy, convert, scale or add up whole tensors."""

import numpy as np

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("assign")
def assign(d: Draw, op_type: str) -> Variable:
    return L.assign(t.tensor(d, dtype=d.choice(d.dtype, t.number_dtype(d), d.dtype, "bool")))


@valid("cast", no_differences="a float32 result is too coarse for them")
def cast(d: Draw, op_type: str) -> Variable:
    source = d.choice(d.dtype, "int64", d.dtype, "int32", d.dtype, "bool")
    target = d.choice("float64", "float32", "int64", d.dtype, "int32", "bool")
    shape, lengths = t.layout(d)
    if source == d.dtype and target.startswith("int"):  # no integer stands for NaN or infinity
        data = np.nan_to_num(d.values(shape, -6, 6), posinf=1e9, neginf=-1e9)
        return L.cast(d.given(data, lengths=lengths), target)
    return L.cast(t.numbers(d, shape, lengths, source), target)


@valid("increment")
def increment(d: Draw, op_type: str) -> Variable:
    x = t.numbers(d, d.choice([1], [1, 1]), (), d.choice(d.dtype, t.integer_dtype(d)))
    step = d.choice(1.0, -2.5, 0.0)
    return L.increment(L.assign(x), step) if d.flag() else L.increment(x, step, in_place=False)


@invalid(ShapeError, "increment")
def several_elements(d: Draw, op_type: str) -> Variable:
    return L.increment(t.declared(d.floats(1 + d.size()), -1), in_place=False)


@valid("scale")
def scale(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.number_dtype(d))
    factor = t.maybe_scalar(d, d.choice(2.0, 1.0, -0.1, 0.0, -3.5), "float32")
    return L.scale(x, factor, d.choice(0.0, 1.0, -2.7), not d.flag())


@valid("sum")
def sum_(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d), t.number_dtype(d)
    terms = [t.numbers(d, shape, d.choice(lengths, ()), dtype) for _ in range(d.small())]
    return L.sums(terms + terms[: d.integer(0, 1)])


@invalid(ShapeError, "sum")
def slots_differ(d: Draw, op_type: str) -> Variable:
    first = L.fill_constant([1], "int64", 0)
    return L.array_read(L.sums([L.array_write(x, first) for x in t.matrix_and_wider(d)]), first)


@invalid(ShapeError, "sum")
def shapes_differ(d: Draw, op_type: str) -> Variable:
    return L.sums(t.matrix_and_wider(d))


@invalid(DTypeError, "sum")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    return L.sums(t.matrix_and_other_dtype(d))
