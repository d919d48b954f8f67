"""Sums, products, means and extremes along any axes."""

from typing import Any

import numpy as np

from reffluid.core.operator import Operator
from reffluid.core.types import as_dtype

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..algorithms.layout import running_sum
from ..graph import Node
from ..host import Dim, host, product, value_of
from ..lowering import Lowering, require_floats, rule
from ..symbolic import NotLowerable, Tensor
from . import axes


def as_number(dim: Dim, dtype: np.dtype) -> Node:
    """A size, as an operand."""
    if isinstance(dim, int):
        return g.constant(dim, dtype)
    return g.table(p.Table(host(tables.one_number, value_of(dim), dtype)), 1, dtype)


@rule("reduce_sum", "reduce_mean", "mean", "reduce_max", "reduce_min")
def reduce(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    if record.out_dtype != -1:
        if (dtype := as_dtype(record.out_dtype)).name not in ("float32", "float64"):
            raise NotLowerable(f"it converts to {dtype}")
        x = x.with_node(g.convert(x.node, dtype))
    dtype, along = require_floats(x), record.axes(len(x.shape))
    count, kind = product(x.shape[axis] for axis in along), operator.type.removeprefix("reduce_")
    if kind in ("max", "min"):
        sign = 1 if kind == "max" else -1
        out = axes.reduced(x.with_node(x.node * sign), along, largest=True).node * sign
        lowering.guard(tables.require_at_least, value_of(count), 1)
    else:
        out = axes.reduced(x, along).node
    return _result(record, x, out / as_number(count, dtype) if kind == "mean" else out)


def _result(record: Any, x: Tensor, out: Node) -> Tensor:
    along = record.axes(len(x.shape))
    sizes = [(axis in along, dim) for axis, dim in enumerate(x.shape)]
    shape = tuple(1 if gone else dim for gone, dim in sizes if record.keep_dim or not gone) or (1,)
    return Tensor(out, shape, () if 0 in along else x.lod)


@rule("reduce_prod")
def reduce_prod(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    """Multiplies half of the factors by the others, until one is left. A zero needs no care."""
    if record.out_dtype != -1:
        raise NotLowerable("it converts its input")
    along = record.axes(len(x.shape))
    if not isinstance(product(x.shape[axis] for axis in along), int):
        raise NotLowerable("there is no native form of a product whose number of factors varies")
    kept = [axis for axis in range(len(x.shape)) if axis not in along]
    factors = axes.transposed(x, [*kept, *along]).matrix(len(kept))
    while half := factors.width // 2:
        odd = [g.columns(factors, 2 * half, 1)] * (factors.width % 2)
        factors = g.concat([g.columns(factors, 0, half) * g.columns(factors, half, half), *odd])
    return _result(record, x, factors)


@rule("cumsum")
def cumsum(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    axis = record.axis % len(x.shape)
    axes.item_axes(axis, x.shape)
    sizes = product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])
    sums = running_sum(x.node, *sizes, record.exclusive, record.reverse)
    return x.with_node(g.reshape(sums, x.node.rows, x.node.width))
