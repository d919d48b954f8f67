"""Ops that join tensors along an axis, or cut one apart."""

from typing import Any

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("concat")
def concat(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.any_dtype(d)
    axis, parts = t.axis_of(d, len(shape)), [t.numbers(d, shape, lengths, dtype)]
    for _ in range(d.integer(0, 2)):
        shape = list(shape)
        if axis % len(shape):
            shape[axis] = d.choice(d.small(), shape[axis])
        else:
            lengths = d.lengths(d.choice(len(lengths), len(lengths), 0))
            shape[0] = sum(lengths[-1]) if lengths else d.rows()
        parts.append(t.numbers(d, shape, lengths, dtype))
    return L.concat(parts + parts[: d.integer(0, 1)], t.maybe_scalar(d, axis))


@valid("split")
def split(d: Draw, op_type: str) -> list[Variable]:
    shape, lengths = t.layout(d, most_rank=3)
    axis, count = t.axis_of(d, len(shape)), d.integer(1, 3)
    sizes = [max(shape[axis] // count, 1)] * count
    sections: Any = count
    if d.flag():
        sizes[1:] = [d.small() for _ in sizes[1:]]
        sections = list(sizes)
        if d.flag():
            sections[d.integer(0, count - 1)] = -1
        sections = t.maybe_sizes(d, sections, whole=False)
    shape[axis] = sum(sizes)
    if lengths and axis % len(shape) == 0:
        lengths = [sizes]
    x = t.numbers(d, shape, lengths, t.any_dtype(d))
    parts = L.split(x, sections, t.maybe_scalar(d, axis))
    return parts[d.integer(0, count - 1) :]  # a part that is left unused has no gradient


@invalid(ShapeError, "split")
def parts_do_not_add_up(d: Draw, op_type: str) -> list[Variable]:
    x = t.declared(d.floats(2 * d.size() + 1, 2), -1, 2)
    return L.split(x, d.choice(2, [1, 1], [200, -1]), 0)


@valid("stack")
def stack(d: Draw, op_type: str) -> Variable:
    (shape, lengths), dtype = t.layout(d, most_rank=3), t.any_dtype(d)
    parts = [t.numbers(d, shape, lengths, dtype) for _ in range(d.integer(1, 3))]
    return L.stack(parts, t.axis_of(d, len(shape) + 1))


@valid("unstack")
def unstack(d: Draw, op_type: str) -> list[Variable]:
    shape, lengths = t.layout(d, most_rank=3)
    axis, count = t.axis_of(d, len(shape)), d.small()
    shape[axis] = count
    x = t.numbers(d, shape, lengths if axis % len(shape) else (), t.any_dtype(d))
    return L.unstack(x, axis, count)[d.integer(0, count - 1) :]


@invalid(ShapeError, "unstack")
def count_differs(d: Draw, op_type: str) -> list[Variable]:
    count = d.small()
    return L.unstack(t.declared(d.floats(count + 1, 2), -1, 2), 0, count)


@invalid(ShapeError, "concat", "stack")
def shapes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.matrix_and_wider(d), 0)


@invalid(ShapeError, "concat", "stack")
def batches_differ(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return getattr(L, op_type)([t.declared(d.floats(n, 2), -1, 2) for n in (rows, rows + 1)], 1)


@invalid(DTypeError, "concat", "stack")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.matrix_and_other_dtype(d), d.integer(0, 1))
