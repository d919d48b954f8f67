"""Matrix products, and the ops that compare vectors."""

from typing import Any

from reffluid.ops.similarity import SHORTEST_LENGTH

from .. import graph as g
from .. import tables
from ..algorithms.layout import batched_matmul
from ..graph import Node
from ..host import product, stepping, value_of, varying_axes
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor
from . import axes
from .elementwise import meet, operands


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
    flip_a, flip_b = record.transpose_X, record.transpose_Y
    if (flip_a and len(x.shape) < 2) or (flip_b and len(y.shape) < 2):
        raise NotLowerable("it transposes a vector")
    a = Tensor(x.node, (1, 1, *x.shape)[-max(len(x.shape), 2) :])
    b = Tensor(y.node, (*y.shape, 1, 1)[: max(len(y.shape), 2)])
    if flip_a and (flip_b or len(a.shape) > len(b.shape) == 2):
        a, flip_a = axes.moved(a, -1, -2), False
    height, depth = a.shape[:-3:-1] if flip_a else a.shape[-2:]
    b_depth, width = b.shape[:-3:-1] if flip_b else b.shape[-2:]
    if any(map(stepping, [depth, b_depth, width])):
        require_whole_batch(x, y)
    lowering.require_equal(depth, b_depth)
    if len(b.shape) == 2 and isinstance(width, int) and isinstance(a.shape[-1], int):
        rows, columns = (width, depth) if flip_b else (depth, width)
        right = Tensor(b.node, (rows, columns)).matrix()
        batch, out = a.shape[:-2], g.matmul(a.by_last_axis(), right, flip_a, flip_b)
    else:
        batch, (left, right) = _paired(lowering, a, b)
        out = batched_matmul(product(batch), left, right, (height, depth, width), flip_a, flip_b)
    kept = [n for n, side in [(height, x), (width, y)] if len(side.shape) > 1 or n != 1]
    return axes.with_lod_of(lowering, x, axes.shaped(out * record.alpha, (*batch, *kept) or (1,)))


def _paired(lowering: Lowering, a: Tensor, b: Tensor) -> tuple[axes.Shape, list[Node]]:
    """The shape of the batch, and both sides with a matrix for each of its items."""
    rank = max(len(a.shape), len(b.shape))
    padded = [((1,) * rank + x.shape)[-rank:-2] for x in (a, b)]
    *own, batch = meet(lowering, *padded)
    sides = []
    for x, leading in zip((a, b), own, strict=True):
        shape = (*batch, *x.shape[-2:])
        axes.item_axes(len(batch), shape)
        sides.append(axes.broadcast(Tensor(x.node, (*leading, *x.shape[-2:])), shape).node)
    return batch, sides


@rule("bilinear_tensor_product")
def bilinear_tensor_product(
    lowering: Lowering, x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    require_floats(x, y, weight, bias)
    require_whole_batch(weight)
    if varying_axes(weight.shape):
        raise NotLowerable("the size of its weight varies")
    rows, (size, _, depth) = x.shape[0], weight.shape
    halves = g.matmul(x.matrix(), axes.moved(weight, 1, 0).matrix())
    out = batched_matmul(rows, halves, lowering.with_rows(y.matrix(), rows), (size, depth, 1))
    return x.with_node(out + lowering.with_rows(bias.matrix(), 1) if bias else out, (rows, size))


@rule("norm")
def norm(lowering: Lowering, record: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    require_floats(x)
    squares = axes.reduced(x.with_node(x.node * x.node), [record.axis % len(x.shape)])
    length = squares.with_node(g.apply("sqrt", squares.node + record.epsilon))
    return axes.mapped("div", x, length), length


@rule("cos_sim")
def cos_sim(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    a, b, shape = operands(lowering, _directions(x), _directions(y), -1)
    lowering.require_equal(shape[0], x.shape[0])
    lowering.guard(tables.require_at_least, value_of(shape[0]), 1)  # else Y is unused
    cosines = g.row_sum(Tensor(a * b, shape).matrix())
    return x.with_node(g.reshape(cosines, x.shape[0], 1), (x.shape[0], 1))


def _directions(x: Tensor) -> Tensor:
    rows = x.matrix()
    squared = g.apply("max", g.row_sum(rows * rows), SHORTEST_LENGTH**2)
    return Tensor(rows / g.apply("sqrt", squared), (x.shape[0], rows.width))
