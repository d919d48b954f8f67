"""Choose elements within each row, by a table that is known when the plan is compiled.

The pooling primitives do it, with windows of any shape. All of it works within a scan.
"""

import math

import numpy as np
import numpy.typing as npt

from reffluid.core.types import INT32, Shape
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from ..algorithms.images import Windowed, WindowSum
from ..graph import Node
from ..host import host
from ..symbolic import NotLowerable, Tensor


def declared(x: Tensor) -> Shape:
    """The shape of one row, which a table or a matrix is about to be made for."""
    if min(shape := x.type.shape[1:], default=1) < 1:
        raise NotLowerable("the size of its images is not declared")
    return shape


def numbers(values: npt.ArrayLike, dtype: np.dtype) -> Node:
    """These constants, flattened to one row."""
    column = _column(np.asarray(values, dtype))
    return g.reshape(column, 1, np.size(values))


def _column(array: Array) -> Node:
    elements = host(np.frombuffer, array.tobytes(), array.dtype)
    return g.table(p.Table(elements), array.size, array.dtype)


def windows_along(kind: type[Windowed], rows: Node, positions: Array, inner: int = 1) -> Node:
    """The sum or the maximum of each window. `positions` is [elements, places], and -1 is padding.

    A position stands for a run of `inner` columns, as an index of an axis does for those after it.
    """
    if rows.width > np.iinfo(INT32).max:
        raise NotLowerable("its images are too large")
    starts = positions[..., None]
    table = np.where(starts < 0, -1, starts * inner + np.arange(inner)).astype(INT32)
    op = kind(rows.width, len(table), table[0].size)
    return Node(op, [rows, _column(table)], rows.rows, op.places, rows.dtype)


def picked(rows: Node, positions: Array, inner: int = 1) -> Node:
    """The elements at `positions`, flattened, with 0 for each -1."""
    return windows_along(WindowSum, rows, positions.reshape(1, -1), inner)


def after(x: Tensor, axis: int) -> int:
    """How many elements one index of an axis other than 0 stands for."""
    return math.prod(declared(x)[axis:])
