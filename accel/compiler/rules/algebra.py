"""Further products of vectors and matrices, and the distance between two tensors."""

import math
from typing import Any

from reffluid.ops.broadcast import line_up
from reffluid.ops.product import MatMul

from .. import graph as g
from .. import tables
from ..host import product, require, stepping, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import NotLowerable, Tensor
from . import axes
from .elementwise import operands, power
from .fitting import rolled
from .products import matmul


@rule("addmm")
def addmm(lowering: Lowering, record: Any, input: Tensor, x: Tensor, y: Tensor) -> Tensor:
    require_floats(input, x, y)
    out = matmul(lowering, record.product, Tensor(x.node, x.shape), y)
    total, addend, shape = operands(lowering, out, input, -1)
    lowering.require_same_shape(shape, out.shape)
    return axes.with_lod_of(lowering, input, Tensor(total + addend * record.Beta, shape))


@rule("bmm")
def bmm(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    lowering.require_equal(x.shape[0], y.shape[0])
    return matmul(lowering, MatMul(), x, axes.shaped(y.node, x.shape[:1] + y.shape[1:]))


@rule("dot")
def dot(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    return axes.reduced(x.with_node(x.node * axes.beside(lowering, x, y)), [len(x.shape) - 1])


@rule("cross")
def cross(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    candidates = record.candidates(x.type.shape)
    axis = next((axis for axis in candidates if x.shape[axis] == 3), candidates[-1])
    for size in (x.shape[other] for other in candidates if other < axis):
        if stepping(size):
            raise NotLowerable("without dim, its axis is the batch at a step that has three rows")
        lowering.guard(_require_not_three, value_of(size))
    lowering.require_equal(x.shape[axis], 3)
    shape = (*x.shape[:axis], 3, *x.shape[axis + 1 :])
    a, b = axes.shaped(x.node, shape), axes.shaped(axes.beside(lowering, x, y), shape)
    forwards, backwards = (rolled(a, k, axis).node * rolled(b, -k, axis).node for k in (-1, 1))
    return x.with_node(g.reshape(forwards - backwards, x.node.rows, x.node.width))


def _require_not_three(size: int) -> None:
    require(size != 3)


@rule("kron")
def kron(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    pairs = list(zip(*line_up(x.shape, y.shape, -1), strict=True))
    require_whole_batch(y, *[x] * (pairs[:1] != [(*x.shape[:1], 1)]))
    ours = Tensor(x.node, tuple(dim for m, _ in pairs for dim in (m, 1)))
    theirs = Tensor(y.node, tuple(dim for _, n in pairs for dim in (1, n)))
    a, b = axes.map_operands(sum(pairs, ()), ours, theirs)
    return axes.shaped(a * b, list(map(product, pairs)))


@rule("dist")
def dist(lowering: Lowering, record: Any, x: Tensor, y: Tensor) -> Tensor:
    dtype, order = require_floats(x, y), record.p
    a, b, shape = operands(lowering, x, y, -1)
    gaps, along = select(a - b, g.apply("abs", a - b), 0), range(len(shape))  # no slope at 0
    if math.isinf(order):
        lowering.guard(tables.require_at_least, value_of(product(shape)), 1)
        sign = math.copysign(1, order)
        return Tensor(axes.reduced(Tensor(gaps * sign, shape), along, True).node * sign, (1,))
    terms = power(gaps, g.constant(order, dtype)) if order else select(gaps, 1, 0)
    total = axes.reduced(Tensor(terms, shape), along).node
    return Tensor(power(total, g.constant(1 / (order or 1), dtype)), (1,))
