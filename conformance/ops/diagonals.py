"""Ops on the diagonals of matrices."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _offset(d: Draw) -> int:
    return d.choice(0, 1, -1, 2, -3)


def _plane(d: Draw, rank: int) -> list[int]:
    first = t.axis_of(d, rank)
    return [first, (first + d.integer(1, rank - 1)) % rank - d.choice(0, rank)]


@valid("eye")
def eye(d: Draw, op_type: str) -> Variable:
    dtype = d.choice(d.dtype, "int64", d.dtype, "int32")
    return L.eye(d.rows(), d.choice(None, d.small()), d.choice(None, None, [2]), dtype)


@valid("tril_triu")
def triangle(d: Draw, op_type: str) -> Variable:
    return d.choice(L.tril, L.triu)(t.tensor(d, 2, t.any_dtype(d)), _offset(d))


@valid("trace")
def trace(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, 2, t.number_dtype(d))
    return L.trace(x, _offset(d), *_plane(d, len(x.shape)))


@valid("diag_embed")
def diag_embed(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    if len(shape) > 1:
        shape[-1] = min(shape[-1], 9)  # the result has its square
    x = t.numbers(d, shape, lengths, t.number_dtype(d))
    out = L.diag_embed(x, _offset(d), *_plane(d, len(shape) + 1))
    out.stop_gradient = False
    return out


@invalid(ShapeError, "tril_triu", "trace")
def not_a_matrix(d: Draw, op_type: str) -> Variable:
    return (L.trace if op_type == "trace" else L.tril)(t.declared(d.floats(d.size()), -1, 1))


@invalid(ShapeError, "diag_embed")
def one_axis_twice(d: Draw, op_type: str) -> Variable:
    return L.diag_embed(t.declared(d.floats(d.size()), -1, 1), 0, 1, -1)
