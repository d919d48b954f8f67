"""Ops that say one thing about a whole tensor, and those that count out a new one."""

import math
from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.operator import Operator
from reffluid.core.types import BOOL, INT64
from reffluid.core.values import Array, dense

from .. import graph as g
from .. import primitives as p
from ..graph import Node
from ..host import GuardFailed, Host, host, open_size, product, require
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..padding import number
from ..symbolic import Known, NotLowerable, Symbolic, Tensor
from . import axes
from .lengths import known_elements, known_integers


@rule("size")
def size(lowering: Lowering, input: Tensor) -> Symbolic:
    require_whole_batch(input)
    count = product(input.shape)
    return Known(dense([count], INT64)) if isinstance(count, int) else Tensor(number(count), (1,))


def _verdict(marks: Node, every: bool) -> Tensor:
    """Whether some mark, or every one, is not 0."""
    fold = p.ExactFold("min" if every else "max", int(every), marks.rows)
    return Tensor(Node(fold, [g.convert(marks, BOOL)], 1, 1, BOOL), (1,))


def _is_finite(x: Node) -> Node:
    return g.apply("greater", math.inf, g.apply("abs", x))


def _is_nan(x: Node) -> Node:
    return 1 - g.apply("equal", x, x)


def _is_infinite(x: Node) -> Node:
    return g.apply("equal", g.apply("abs", x), math.inf)


@rule("isfinite", "isinf", "isnan")
def finiteness(lowering: Lowering, operator: Operator, x: Tensor) -> Tensor:
    require_floats(x)
    require_whole_batch(x)
    test = {"isfinite": _is_finite, "isinf": _is_infinite, "isnan": _is_nan}[operator.type]
    return _verdict(test(x.node), every=test is _is_finite)


@rule("allclose")
def allclose(lowering: Lowering, record: Any, input: Tensor, other: Tensor) -> Tensor:
    require_floats(input, other)
    require_whole_batch(input, other)
    a, b = input.node, axes.beside(lowering, input, other)
    allowed = g.apply("abs", b) * record.rtol + record.atol
    is_near = g.apply("greater_equal", allowed, g.apply("abs", a - b)) * _is_finite(b)
    marks = is_near + g.apply("equal", a, b)
    return _verdict(marks + _is_nan(a) * _is_nan(b) if record.equal_nan else marks, every=True)


def _counted_out(lowering: Lowering, elements: Host, dtype: np.dtype, *by: Tensor) -> Node:
    """A column that the host makes from those numbers. If they are constants, so is its length."""
    require_whole_batch(*by)
    rows = open_size(host(len, elements), "range")
    lowering.guard(len, elements)
    is_fixed = all([isinstance(lowering.single(x).op, p.Constant) for x in by])
    return g.table(p.Table(elements), (is_fixed and lowering.sample(rows)) or rows, dtype)


@rule("range")
def range_(lowering: Lowering, record: Any, start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    bounds = [known_elements(x.node) for x in (start, end, step)]
    if not all(bounds):
        raise NotLowerable("its length is not known before the plan starts")
    node = _counted_out(lowering, host(_range, record, *bounds), start.dtype, start, end, step)
    return Tensor(node, (node.rows,))


def _range(record: Any, *bounds: Array) -> Array:
    require(all(bound.size == 1 for bound in bounds))
    try:
        return record.forward(*(dense(bound.ravel()) for bound in bounds)).data
    except ReffluidError:
        raise GuardFailed from None


@rule("linspace")
def linspace(lowering: Lowering, start: Tensor, stop: Tensor, num: Tensor) -> Tensor:
    dtype = require_floats(start, stop)
    shares = _counted_out(lowering, host(_shares, known_integers(num), dtype), dtype, num)
    first, last = lowering.single(start), lowering.single(stop)
    numbers = select(g.apply("equal", shares, 1), last, shares * (last - first) + first)
    return Tensor(numbers, (shares.rows,))


def _shares(count: Array, dtype: np.dtype) -> Array:
    require(len(count) == 1 and count[0] > 0)
    return np.linspace(0, 1, count[0], dtype=dtype)
