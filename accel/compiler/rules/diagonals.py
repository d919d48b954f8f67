"""Ops on the diagonals of matrices. In a flattened matrix, a diagonal is a strided slice."""

from typing import Any

import numpy as np

from reffluid.core.values import Array, LoDTensor
from reffluid.ops.diagonals import DiagEmbed

from .. import graph as g
from .. import primitives as p
from ..algorithms.layout import Cut
from ..host import Dim, host, product, value_of
from ..lowering import Lowering, as_tensor, require_floats, rule
from ..maps import select
from ..symbolic import Known, Tensor
from . import axes


@rule("eye")
def eye(lowering: Lowering, record: Any) -> Tensor:
    axes.require_elements(record.infer().shape)
    return as_tensor(Known(record.forward()))


@rule("tril_triu")
def triangle(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    *leading, rows, columns = x.shape
    axes.item_axes(len(leading), x.shape)
    marks = host(_triangle_of_ones, record, value_of(rows), value_of(columns), x.dtype)
    mask = g.table(p.Table(marks), product([rows, columns]), x.dtype)
    whole, mask = axes.map_operands(x.shape, x, Tensor(mask, (*[1] * len(leading), rows, columns)))
    return x.with_node(select(mask, whole, 0) if whole.is_float else whole * mask)


def _triangle_of_ones(record: Any, rows: int, columns: int, dtype: np.dtype) -> Array:
    return record.forward(LoDTensor(np.ones((rows, columns), dtype))).data.ravel()


def _diagonal(rows: Dim, columns: Dim, offset: int) -> tuple[Cut, Dim]:
    """Where it lies among the elements of a matrix, and its length."""
    length = axes.derived(_length, rows, columns, offset)
    start = offset if offset >= 0 else product([-offset, columns])
    return axes.span(start, length, axes.added([columns, 1])), length


def _length(rows: int, columns: int, offset: int) -> int:
    return max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)


def _plane_last(record: Any, rank: int) -> list[int]:
    plane = record.plane(rank)
    return [*(axis for axis in range(rank) if axis not in plane), *plane]


@rule("trace")
def trace(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    require_floats(input)
    matrices = axes.transposed(input, _plane_last(record, len(input.shape)))
    *leading, rows, columns = matrices.shape
    cut, length = _diagonal(rows, columns, record.offset)
    flat = Tensor(matrices.node, (*leading, product([rows, columns])))
    diagonals = axes.sliced_to(flat, {len(leading): cut}, (*leading, length))
    return Tensor(axes.reduced(diagonals, [len(leading)]).node, tuple(leading) or (1,))


@rule("diag_embed")
def diag_embed(lowering: Lowering, record: Any, input: Tensor) -> Tensor:
    *leading, length = input.shape
    side = axes.added([length, abs(record.offset)])
    cut, _ = _diagonal(side, side, record.offset)
    flat = axes.embedded(input, {len(leading): cut}, (*leading, product([side, side])))
    order = _plane_last(record, len(input.shape) + 1)
    return axes.transposed(Tensor(flat.node, (*leading, side, side)), np.argsort(order).tolist())


@rule("diag")
def diag(lowering: Lowering, diagonal: Tensor) -> Tensor:
    return diag_embed(lowering, DiagEmbed(), diagonal)
