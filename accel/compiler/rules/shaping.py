"""Ops that become views and gathers."""

from itertools import accumulate
from typing import Any

from reffluid.core.operator import Operator
from reffluid.ops.lookup import NO_PADDING

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..host import Dim, Size, host, open_size, product, stepping, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor


def _reshaped(lowering: Lowering, x: Tensor, shape: list[Dim]) -> Tensor:
    if x.is_stepped and not (shape and stepping(shape[0])):
        require_whole_batch(x)
    if x.lod and shape and _is_multiple(shape[0], x.shape[0]):
        lowering.guard(tables.require_at_least, value_of(x.shape[0]), 1)  # no rows keep their LoD
        x = Tensor(x.node, x.shape)
    row_axes = max((k + 1 for k, dim in enumerate(shape) if isinstance(dim, Size)), default=0)
    row_axes = max(row_axes, len(shape) - 1)
    width = product(shape[row_axes:])
    assert isinstance(width, int)
    return x.with_node(g.reshape(x.node, product(shape[:row_axes]), width), tuple(shape))


def _is_multiple(a: Dim, b: Dim) -> bool:
    return isinstance(a, Size) and isinstance(b, Size) and a.extents == b.extents and a != b


@rule("reshape2")
def reshape(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    if record.shape.count(-1) > 1 or min(record.shape, default=0) < -1:
        raise NotLowerable("its inputs do not fit it")
    copied = [axis for axis, size in enumerate(record.shape[: len(x.shape)]) if size == 0]
    shape = [x.shape[axis] if axis in copied else size for axis, size in enumerate(record.shape)]
    elements = product(dim for axis, dim in enumerate(x.shape) if axis not in copied)
    given = product(n for axis, n in enumerate(record.shape) if axis not in copied and n != -1)
    assert isinstance(given, int)
    if given == 0:
        raise NotLowerable("it has no elements")
    if -1 not in shape:
        lowering.require_equal(elements, given)
    elif isinstance(elements, int):
        shape[shape.index(-1)] = elements // given
    elif elements.factor % given == 0:
        shape[shape.index(-1)] = Size(elements.factor // given, elements.extents)
    else:
        require_whole_batch(x)
        lowering.guard(tables.exact_quotient, value_of(elements), given)
        quotient = host(tables.exact_quotient, value_of(elements), given)
        shape[shape.index(-1)] = open_size(quotient, f"{elements}/{given}")
    return _reshaped(lowering, x, shape)


@rule("squeeze2")
def squeeze(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    axes = [axis % len(x.shape) for axis in record.axes]
    if not axes and any(isinstance(dim, Size) for dim in x.shape):
        raise NotLowerable("which axes it removes depends on the batch")
    if any(stepping(x.shape[axis]) for axis in axes):
        require_whole_batch(x)
    for axis in axes:
        lowering.require_equal(x.shape[axis], 1)
    kept = [dim for axis, dim in enumerate(x.shape) if (axis not in axes if axes else dim != 1)]
    return _reshaped(lowering, x, kept)


@rule("unsqueeze2")
def unsqueeze(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    shape = list(x.shape)
    for axis in record.axes:
        shape.insert(axis % (len(shape) + 1), 1)
    return _reshaped(lowering, x, shape)


@rule("concat")
def concat(lowering: Lowering, record: Any, x: list[Tensor]) -> Tensor:
    require_floats(*x)
    first = x[0]
    axis = record.axis % len(first.shape)
    parts = [g.reshape(m := part.matrix(axis), product(first.shape[:axis]), m.width) for part in x]
    for part in x[1:]:
        for ours, theirs in zip(first.shape[:axis], part.shape, strict=False):
            lowering.require_equal(ours, theirs)
    size = sum(part.type.shape[axis] for part in x)
    return first.with_node(g.concat(parts), (*first.shape[:axis], size, *first.shape[axis + 1 :]))


@rule("split")
def split(lowering: Lowering, record: Any, x: Tensor) -> list[Tensor]:
    require_floats(x)
    axis = record.axis % len(x.shape)
    whole, length = x.matrix(axis), x.type.shape[axis]
    sizes, inner = record.sizes(length), whole.width // length
    if min(sizes) < 1:
        raise NotLowerable("a part has no elements")
    return [
        x.with_node(
            g.columns(whole, start * inner, size * inner),
            (*x.shape[:axis], size, *x.shape[axis + 1 :]),
        )
        for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
    ]


@rule("gather")
def gather(lowering: Lowering, x: Tensor, index: Tensor) -> Tensor:
    require_whole_batch(x)
    for dim in index.shape[1:]:
        lowering.require_equal(dim, 1)
    rows = g.gather(x.matrix(), lowering.index(index, x.shape[0]))
    return Tensor(rows, (rows.rows, *x.shape[1:]))


@rule("lookup_table", "lookup_table_v2")
def lookup(lowering: Lowering, operator: Operator, record: Any, w: Tensor, ids: Tensor) -> Tensor:
    require_floats(w)
    require_whole_batch(w)
    leading = ids.shape
    if operator.type == "lookup_table":
        lowering.require_equal(leading[-1], 1)
        leading = leading[:-1]
    padding = None if record.padding_idx == NO_PADDING else record.padding_idx
    index = lowering.index(ids, w.shape[0], padding)
    rows = g.gather(w.matrix(), index)
    if record.is_sparse and w.node.active:
        rows = rows.like(p.Tap(), rows)
        lowering.lookups[w.node].append((index, rows))
    return ids.with_node(rows, (*leading, rows.width))
