"""Ops that give the same elements another shape."""

from typing import Any

from .. import tables
from ..host import Dim, Size, host, open_size, product, stepping, value_of
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor
from .axes import shaped, with_lod_of


def _reshaped(lowering: Lowering, x: Tensor, shape: list[Dim]) -> Tensor:
    if x.is_stepped and not (shape and stepping(shape[0])):
        require_whole_batch(x)
    return with_lod_of(lowering, x, shaped(x.node, shape))


@rule("reshape2", "reshape", sized="shape")
def reshape(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    if record.shape.count(-1) > 1 or any(isinstance(n, int) and n < -1 for n in record.shape):
        raise NotLowerable("its inputs do not fit it")
    copied = [axis for axis, size in enumerate(record.shape[: len(x.shape)]) if size == 0]
    shape = [x.shape[axis] if axis in copied else size for axis, size in enumerate(record.shape)]
    elements = product(dim for axis, dim in enumerate(x.shape) if axis not in copied)
    given = product(n for axis, n in enumerate(record.shape) if axis not in copied and n != -1)
    if given == 0:
        raise NotLowerable("it has no elements")
    if -1 not in shape:
        lowering.require_equal(elements, given)
    elif (rest := _cancelled(elements, given)) is not None:
        shape[shape.index(-1)] = rest
    else:
        require_whole_batch(x)
        lowering.guard(tables.exact_quotient, value_of(elements), value_of(given))
        quotient = host(tables.exact_quotient, value_of(elements), value_of(given))
        shape[shape.index(-1)] = open_size(quotient, f"{elements}/{given}")
    return _reshaped(lowering, x, shape)


def _cancelled(whole: Dim, part: Dim) -> Dim | None:
    """whole / part, if that needs nothing from the run."""
    whole, part = (Size(dim, ()) if isinstance(dim, int) else dim for dim in (whole, part))
    left = list(whole.extents)
    for extent in part.extents:
        if extent not in left:
            return None
        left.remove(extent)
    factor, remainder = divmod(whole.factor, part.factor)
    return None if remainder else product([Size(factor, tuple(left))])


@rule("squeeze2", "squeeze")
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


@rule("unsqueeze2", "unsqueeze")
def unsqueeze(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    shape = list(x.shape)
    for axis in record.axes:
        shape.insert(axis % (len(shape) + 1), 1)
    return _reshaped(lowering, x, shape)


@rule("flatten2", "flatten")
def flatten(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    shape = [product(x.shape[: record.axis]), product(x.shape[record.axis :])]
    return _reshaped(lowering, x, shape)
