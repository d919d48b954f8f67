"""Arithmetic on integers, comparisons and logic: what counters and conditions are made of."""

from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.operator import Operator
from reffluid.core.record import call
from reffluid.core.types import BOOL, INT64

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import product
from ..lowering import Lowering, as_tensor, require_whole_batch, rule
from ..padding import is_padded, number
from ..symbolic import MOST_KNOWN, Known, NotLowerable, Symbolic, Tensor
from . import axes
from .elementwise import operands

ARITHMETIC = {
    **{f"elementwise_{name}": name for name in ("add", "sub", "mul", "div", "mod", "max", "min")},
    "elementwise_floordiv": "div",
}
COMPARISONS = {
    **{name: (name, False) for name in ("less_than", "less_equal", "equal", "not_equal")},
    "greater_than": ("less_than", True),
    "greater_equal": ("less_equal", True),
}
"""The function, and whether it takes the operands the other way round."""
LOGIC = {"logical_and": "min", "logical_or": "max", "logical_xor": "not_equal"}
FOLDS = {"reduce_sum": ("add", 0), "reduce_any": ("max", 0), "reduce_all": ("min", 1)}


def _are_known(values: list[Symbolic]) -> bool:
    return all(isinstance(value, Known) for value in values)


def _are_integers(values: list[Symbolic]) -> bool:
    return all(isinstance(x, Known | Tensor) and x.type.dtype.kind == "i" for x in values)


@rule(
    *ARITHMETIC, *COMPARISONS, *LOGIC, "logical_not", "increment", "cast", "scale", when=_are_known
)
def worked_out(lowering: Lowering, operator: Operator, record: Any) -> Symbolic:
    """Constants stay constants, so that a loop over them can be unrolled."""
    arguments = operator.arguments(lambda name: lowering.read(name).value)  # type: ignore[union-attr]
    try:
        with np.errstate(all="ignore"):
            [result] = call(record.forward, arguments, 1)
    except (ReffluidError, ArithmeticError, TypeError, ValueError) as error:
        raise NotLowerable("its inputs do not fit it") from error
    stays = result.dtype.kind != "f" and result.data.size <= MOST_KNOWN
    return Known(result) if stays else as_tensor(Known(result))


def _met(lowering: Lowering, x: Tensor, y: Tensor, axis: int) -> tuple[Node, Node, axes.Shape]:
    if x.dtype != y.dtype:
        raise NotLowerable("its inputs do not fit it")
    return operands(lowering, x, y, axis)


@rule(*ARITHMETIC, when=_are_integers)
def arithmetic(lowering: Lowering, operator: Operator, record: Any, x: Tensor, y: Tensor) -> Tensor:
    a, b, shape = _met(lowering, x, y, record.axis)
    result = g.apply(function := ARITHMETIC[operator.type], a, b)
    if function in ("div", "mod"):
        column = y.matrix(len(y.shape))  # all of it, even where the result has no elements
        lowering.checks.append(g.require(g.compare("not_equal", column, 0)))
    return axes.with_lod_of(lowering, x, Tensor(result, shape))


@rule("scale", when=_are_integers)
def scale(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    if not max(abs(record.scale), abs(record.bias)) < 2**31:
        raise NotLowerable("its numbers do not fit its dtype")
    factor, bias = int(record.scale), int(record.bias)
    if bias == 0:
        return x.with_node(x.node * factor)
    return x.with_node(
        x.node * factor + bias if record.bias_after_scale else (x.node + bias) * factor
    )


@rule(*COMPARISONS)
def comparison(lowering: Lowering, operator: Operator, record: Any, x: Tensor, y: Tensor) -> Tensor:
    a, b, shape = _met(lowering, x, y, record.axis)
    function, is_swapped = COMPARISONS[operator.type]
    result = g.compare(function, b, a) if is_swapped else g.compare(function, a, b)
    return axes.with_lod_of(lowering, x, Tensor(result, shape))


@rule(*LOGIC)
def logic(lowering: Lowering, operator: Operator, record: Any, x: Tensor, y: Tensor) -> Tensor:
    a, b, shape = _met(lowering, x, y, record.axis)
    result = g.apply(LOGIC[operator.type], g.convert(a, BOOL), g.convert(b, BOOL))
    return axes.with_lod_of(lowering, x, Tensor(result, shape))


@rule("logical_not")
def logical_not(lowering: Lowering, x: Tensor) -> Tensor:
    return x.with_node(g.compare("equal", g.convert(x.node, BOOL), 0))


@rule("is_empty")
def is_empty(lowering: Lowering, x: Tensor) -> Tensor:
    if not is_padded(x):
        require_whole_batch(x)
    size = number(x.shape[0] if is_padded(x) else product(x.shape))
    return Tensor(g.compare("equal", size, g.constant(0, INT64)), (1,))


@rule("reduce_any", "reduce_all")
@rule("reduce_sum", when=_are_integers)
def fold(lowering: Lowering, operator: Operator, record: Any, x: Tensor) -> Tensor:
    rank, reduced = len(x.shape), record.axes(len(x.shape))
    if record.out_dtype != -1 or x.dtype.kind != ("i" if operator.type == "reduce_sum" else "b"):
        raise NotLowerable("it converts its input")
    if reduced != tuple(range(rank - len(reduced), rank)):
        raise NotLowerable("it folds integers or booleans along axes other than the last")
    if 0 in reduced:
        require_whole_batch(x)
    kept = x.shape[: rank - len(reduced)]
    source = x.matrix(len(kept)) if kept else x.node
    op = p.ExactFold(*FOLDS[operator.type], 1 if kept else source.rows)
    node = Node(op, [source], source.rows if kept else 1, 1, x.dtype)
    shape = (*kept, *[1] * len(reduced) * record.keep_dim) or (1,)
    return x.with_node(node, shape) if kept else Tensor(node, shape)
