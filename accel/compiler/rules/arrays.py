"""Tensor arrays, other than those of a scan."""

from typing import Any

import numpy as np

from reffluid.core.errors import ReffluidError
from reffluid.core.operator import Operator
from reffluid.core.types import INT32, INT64
from reffluid.core.values import Array, dense

from .. import graph as g
from .. import primitives as p
from .. import stored as arrays
from .. import tables
from ..algorithms.arrays import length_of
from ..graph import Node
from ..host import Dim, host, product, stepping, value_of
from ..lowering import Lowering, as_tensor, require_whole_batch, rule
from ..padding import is_padded
from ..stored import Slots, Stored
from ..symbolic import Known, NotLowerable, Symbolic, Tensor
from .joining import joined


def _array(value: Symbolic) -> Slots | Stored:
    if not isinstance(value, Slots | Stored):
        raise NotLowerable("it uses one of a DynamicRNN's own arrays")
    return value


def _slot(lowering: Lowering, i: Symbolic) -> int | Node:
    index = as_tensor(i)
    if index.dtype not in (INT32, INT64):
        raise NotLowerable("its index is not an integer")
    node = lowering.single(index)
    return i.value.data.item() if isinstance(i, Known) and i.value.data.item() >= 0 else node


def _as_node(slot: int | Node) -> Node:
    return g.constant(slot, INT64) if isinstance(slot, int) else slot


@rule("write_to_array", as_is="i previous")
def write_to_array(lowering: Lowering, x: Tensor, i: Symbolic, previous: Symbolic) -> Symbolic:
    array, slot = _array(previous), _slot(lowering, i)
    if isinstance(array, Slots) and isinstance(slot, int):
        return array.holding(slot, x)
    like = x if is_padded(x) and isinstance(array, Slots) else None
    new = arrays.written(lowering, arrays.stored(lowering, array, like), _as_node(slot), x)
    if isinstance(slot, int):
        length = max(array.length, slot + 1) if isinstance(array.length, int) else array.length
        return Stored(new.array, new.element, length)
    return new


@rule("read_from_array", as_is="x i")
def read_from_array(lowering: Lowering, operator: Operator, x: Symbolic, i: Symbolic) -> Tensor:
    array, slot = _array(x), _slot(lowering, i)
    if isinstance(array, Slots) and isinstance(slot, int):
        if slot not in array.held:
            raise NotLowerable("it reads a slot that holds nothing")
        return array.held[slot]
    kept, value = arrays.read(lowering, arrays.stored(lowering, array), _as_node(slot))
    lowering.written[operator.input("X")[0]] = kept
    return value


@rule("lod_array_length", as_is="x")
def array_length(lowering: Lowering, operator: Operator, x: Symbolic) -> Symbolic:
    if isinstance(array := _array(x), Slots):
        return Known(dense([array.length], INT64))
    length = length_of(array.array)
    kept = Stored(g.after(array.array, length), array.element, array.length)
    lowering.written[operator.input("X")[0]] = kept
    return Tensor(length, (1,))


@rule("tensor_array_to_tensor", as_is="x")
def array_to_tensor(
    lowering: Lowering, operator: Operator, record: Any, x: Symbolic
) -> tuple[Tensor, Tensor]:
    array, declared = _array(x), operator.block._var_recursive(operator.input("X")[0])
    try:
        record.infer(declared.var_type)  # Lowering does this only for tensors
    except ReffluidError as error:
        raise NotLowerable("its inputs do not fit it") from error
    if isinstance(array, Slots) and (known := _side_by_side(lowering, record, array)):
        return known
    array = arrays.stored(lowering, array)
    like, length = array.element, array.length
    if like is None or is_padded(like) or length is None or isinstance(length, Node):
        raise NotLowerable("only the run can tell how large its result is")
    shape, axis = _part_shape(record, like)
    if axis == 0 or stepping(shape[axis]):
        require_whole_batch(like)
    if axis > 0 and not isinstance(length, int):
        lowering.require_equal(length, length := lowering.sample(length) or 1)
    outer, inner = product(shape[:axis]), product(shape[axis:])
    lowering.written[operator.input("X")[0]], node = arrays.read_all(lowering, array, length)
    if outer != 1:
        if not isinstance(inner, int):
            raise NotLowerable("a size that varies would be among the columns of a matrix")
        by_slot = g.reshape(node, product([length, outer]), inner)
        order = host(transposition, value_of(length), value_of(outer))
        node = g.take_once(by_slot, order, product([outer, length]))
    stacked = (*shape[:axis], product([length, shape[axis]]), *shape[axis + 1 :])
    return Tensor(node, stacked), _sizes(record, [like], length)


def transposition(rows: int, columns: int) -> Array:
    """The elements of a matrix of that shape, column by column."""
    return np.arange(rows * columns).reshape(rows, columns).T.ravel()


def _part_shape(record: Any, x: Tensor) -> tuple[tuple[Dim, ...], int]:
    rank = len(x.shape) + record.use_stack
    if not -rank <= record.axis < rank:
        raise NotLowerable("its inputs do not fit it")
    axis = record.axis % rank
    return (*x.shape[:axis], *[1] * record.use_stack, *x.shape[axis:]), axis


def _sizes(record: Any, slots: list[Tensor], repeats: Dim) -> Tensor:
    sizes = [value_of((*x.shape, 1)[_part_shape(record, x)[1]]) for x in slots]
    count = product([len(slots), repeats])
    return Tensor(
        g.table(
            p.Table(host(np.tile, host(tables.as_int32, *sizes), value_of(repeats))), count, INT32
        ),
        (count,),
    )


def _side_by_side(lowering: Lowering, record: Any, array: Slots) -> tuple[Tensor, Tensor] | None:
    """Known slots that are joined on an inner axis need no array, and may differ along it."""
    slots = [array.held.get(index) for index in range(array.length)]
    tensors = [x for x in slots if x is not None and x.node.is_float]
    if (
        not slots
        or len(tensors) < len(slots)
        or len({(x.dtype, len(x.shape)) for x in tensors}) > 1
    ):
        return None
    shapes, axes = zip(*(_part_shape(record, x) for x in tensors), strict=True)
    if axes[0] == 0:
        return None
    parts = [Tensor(x.node, shape) for x, shape in zip(tensors, shapes, strict=True)]
    return joined(lowering, parts, axes[0]), _sizes(record, tensors, 1)
