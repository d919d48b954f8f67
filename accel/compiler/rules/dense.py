"""Products, reductions, softmax and cross-entropy."""

from typing import Any

from reffluid.core.operator import Operator

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor


@rule("mul")
def mul(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    require_whole_batch(y)
    i, j = record.x_num_col_dims, record.y_num_col_dims
    a = x.matrix(i)
    out = g.matmul(a, lowering.with_rows(y.matrix(j), a.width))
    return x.with_node(out, x.shape[:i] + y.shape[j:])


@rule("matmul")
def matmul(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    require_whole_batch(y)
    if len(x.shape) < 2 or len(y.shape) != 2 or (record.transpose_X and len(x.shape) > 2):
        raise NotLowerable("it multiplies vectors, or batches of matrices")
    a, b = x.by_last_axis(), y.matrix()
    if record.transpose_X:
        require_whole_batch(x)
        if record.transpose_Y or x.lod:
            raise NotLowerable("it transposes both sides, or a tensor with LoD")
        out = g.matmul(a, lowering.with_rows(b, a.rows), transpose_a=True)
        return Tensor(out * record.alpha, (out.rows, out.width))
    if record.transpose_Y and not isinstance(b.rows, int):
        raise NotLowerable("the width of its result varies")
    b = b if record.transpose_Y else lowering.with_rows(b, a.width)
    out = g.matmul(a, b, transpose_b=record.transpose_Y)
    return x.with_node(out * record.alpha, (*x.shape[:-1], out.width))


@rule("reduce_sum", "reduce_mean", "mean")
def reduce(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    dtype, rank = require_floats(x), len(x.shape)
    if record.out_dtype != -1:
        raise NotLowerable("it converts its result")
    axes = record.axes(rank)
    if 0 in axes:
        require_whole_batch(x)
    if len(axes) == rank:
        out = g.column_sum(g.row_sum(x.node))
    elif axes == tuple(range(len(axes))):
        out = g.column_sum(x.matrix(len(axes)))
    elif axes == tuple(range(rank - len(axes), rank)):
        out = g.row_sum(x.matrix(rank - len(axes)))
    else:
        raise NotLowerable("it reduces axes in the middle")
    if operator.type != "reduce_sum":
        count = host(tables.one_number, value_of(product(x.shape[axis] for axis in axes)), dtype)
        out = out / g.table(p.Table(count), 1, dtype)
    sizes = [(axis in axes, dim) for axis, dim in enumerate(x.shape)]
    shape = tuple(1 if gone else dim for gone, dim in sizes if record.keep_dim or not gone) or (1,)
    return Tensor(out, shape) if 0 in axes else x.with_node(out, shape)


@rule("softmax")
def softmax(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    if record.axis % len(x.shape) != len(x.shape) - 1:
        raise NotLowerable("it is not along the last axis")
    logits = x.by_last_axis()
    return x.with_node(logits.like(p.Softmax(), logits))


@rule("cross_entropy", "cross_entropy2")
def cross_entropy(lowering: Lowering, record: Any, x: Tensor, label: Tensor) -> Tensor:
    if record.soft_label:
        raise NotLowerable("it has soft labels")
    require_floats(x)
    shape = (*x.shape[:-1], 1)[: len(label.shape)]
    for ours, theirs in zip(shape, label.shape, strict=True):
        lowering.require_equal(ours, theirs)
    probabilities = x.by_last_axis()
    index = lowering.index(label, probabilities.width, record.ignore_index)
    rows = probabilities.rows
    picked = Node(p.Pick(), [probabilities, g.reshape(index, rows, 1)], rows, 1, x.dtype)
    return x.with_node(0 - g.apply("bounded_log", picked), shape)
