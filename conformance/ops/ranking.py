"""Ops that order elements by size."""

from collections.abc import Sequence

from reffluid import ShapeError
from reffluid.core.types import TypeCode
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import integer_dtype


def _ranked(d: Draw) -> Variable:
    if d.integer(0, 7) == 4:
        return d.ints(5, *d.shape(most_rank=2), low=-5, dtype=integer_dtype(d))
    if d.scale == "large":  # few rows, because the reference settles ties an element at a time
        return d.floats(d.integer(1, 9), d.size())
    return d.tensor()


@valid("top_k")
def top_k(d: Draw, op_type: str) -> Sequence[Variable]:
    x = _ranked(d)
    if not d.feeds[x.name].shape[-1]:
        x = d.floats(0, d.size())
    width = d.feeds[x.name].shape[-1]
    k = min(width, d.choice(1, 2, 3, 5, 8, 40))
    values, indices = L.topk(x, d.fixed(d.given([k], "int32")) if d.integer(0, 7) == 4 else k)
    values.stop_gradient = False
    return values, indices


@invalid(ShapeError, "top_k")
def too_few_elements(d: Draw, op_type: str) -> Sequence[Variable]:
    width = d.size()
    return L.topk(declared_as(d.floats(d.rows(1), width), -1, width + 1), width + 1)


@valid("arg_max", "arg_min")
def arg_extreme(d: Draw, op_type: str) -> Variable | Sequence[Variable]:
    x = _ranked(d)
    if not any(d.feeds[x.name].shape):
        x = d.floats(0, d.size())
    shape = d.feeds[x.name].shape
    axes = [axis for axis, size in enumerate(shape) if size]
    axis = d.choice(axes[-1], *axes) - d.choice(0, len(shape))
    if d.flag():
        return (L.argmax if op_type == "arg_max" else L.argmin)(x, axis)
    dtype = d.choice(-1, TypeCode.INT32, TypeCode.INT64)
    return d.op(op_type, {"X": x}, axis=axis, keepdims=d.flag(), dtype=int(dtype))


@invalid(ShapeError, "arg_max", "arg_min")
def empty_axis(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {"X": d.floats(0, d.size())}, axis=0)
