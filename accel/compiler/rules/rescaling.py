"""Normalisation by something other than the input's own mean and variance."""

from typing import Any

from .. import graph as g
from ..algorithms.images import WindowSum
from ..graph import Node
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select, stopped
from ..symbolic import NotLowerable, Tensor
from . import axes
from .normalization import Channels
from .picking import after, declared, picked, windows_along


@rule("lrn")
def local_response_norm(lowering: Lowering, record: Any, x: Tensor) -> list[Tensor]:
    require_floats(x)
    axis = 3 if record.channels_last else 1
    neighbours, rows = record.neighbours(declared(x)[axis - 1]), x.matrix(axis)
    sums = windows_along(WindowSum, rows * rows, neighbours, after(x, axis))
    mid = sums * record.alpha + record.k
    return [x.with_node(rows * g.apply("pow", mid, -record.beta)), Tensor(stopped(mid), x.shape)]


@rule("spectral_norm")
def spectral_norm(lowering: Lowering, record: Any, weight: Tensor, u: Tensor, v: Tensor) -> Tensor:
    require_floats(weight, u, v)
    if -1 in weight.type.shape:
        raise NotLowerable("the size of its weight is not declared")
    require_whole_batch(u, v)
    matrix = axes.moved(weight, record.dim, 0).matrix()
    left = stopped(lowering.with_rows(u.matrix(), matrix.rows))
    right = stopped(lowering.with_rows(v.matrix(), matrix.width))
    for _ in range(record.power_iters):
        right = _unit(g.matmul(matrix, left, transpose_a=True), record.eps)
        left = _unit(g.matmul(matrix, right), record.eps)
    largest = g.column_sum(g.matmul(matrix, left, transpose_a=True) * right)
    return weight.with_node(weight.node / largest)


def _unit(column: Node, eps: float) -> Node:
    return column / (g.apply("sqrt", g.column_sum(column * column)) + eps)


@rule("data_norm")
def data_norm(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    batch_size: Tensor,
    batch_sum: Tensor,
    batch_square_sum: Tensor,
    scale_w: Tensor | None,
    bias: Tensor | None,
) -> list[Tensor]:
    require_floats(x, batch_size, batch_sum, batch_square_sum, scale_w, bias)
    columns = Channels(x, last=True)
    totals = [columns.row(lowering, each) for each in (batch_size, batch_sum, batch_square_sum)]
    if any(total.active for total in totals):
        raise NotLowerable("the gradients of its totals are not derivatives")
    size, total, squares = map(stopped, totals)
    means, scales = total / size, g.apply("sqrt", size / squares)
    y = (columns.values - means) * scales
    if record.enable_scale_and_shift and scale_w and bias:
        y = y * columns.row(lowering, scale_w) + columns.row(lowering, bias)
    if record.slot_dim > 0:
        firsts = picked(stopped(columns.values), record.slot_starts(columns.number))
        y = select(g.apply("greater", 1e-7, g.apply("abs", firsts)), 0, y)
    return [x.with_node(y), Tensor(means, x.shape[1:]), Tensor(scales, x.shape[1:])]
