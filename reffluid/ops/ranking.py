"""Ops that order elements by size."""

import heapq
import math
from dataclasses import dataclass, field

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import INT64, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis


@op("top_k", "X", "Out Indices", overrides={"K": "k"})
class TopK:
    """The `k` largest elements along the last axis, largest first, and their indices.

    Both results keep the LoD. NaN is larger than any number, and equal to another NaN.

    Ties follow from a binary min-heap on the values alone. The first `k` elements are heapified,
    each later one replaces the top if it is strictly larger, and the heap is popped to fill the
    result from its end. A sift takes the hole down to a leaf, by the right child on a tie, and
    then the element up while it is strictly smaller than its parent, as Python's `heapq` does.

    >>> TopK(k=2).forward(dense([1.0, 2.0, 2.0, 2.0]))[1].data.tolist()
    [2, 1]
    """

    k: int = 1

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        width = x.shape[-1] if x.rank else 0
        if self.k < 1 or 0 <= width < self.k:
            raise ShapeError(
                f"topk cannot take {self.k} of {width} elements.",
                fix="choose k from 1 to the size of the last axis.",
            )
        out = x.but(shape=(*x.shape[:-1], self.k))
        return out, out.but(dtype=INT64)

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        rows = x.data.reshape(-1, x.shape[-1])
        order = np.argsort(rows, axis=1)[:, ::-1][:, : self.k + 1]
        best = np.take_along_axis(rows, order, 1)
        order = order[:, : self.k]
        equals_previous = (best[:, 1:] == best[:, :-1]) | np.isnan(best[:, 1:])
        for tied in np.flatnonzero(equals_previous.any(1)):
            order[tied] = _heap_select(rows[tied].tolist(), self.k)
        indices = order.reshape(*x.shape[:-1], self.k)
        return x.with_data(np.take_along_axis(x.data, indices, -1)), x.with_data(indices)

    def grad(self, x: LoDTensor, indices: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        np.put_along_axis(d_x, indices.data, d_out, -1)
        return d_x

    def grad_grad(self, indices: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, np.take_along_axis(dd_x, indices.data, -1)


@dataclass(order=True)
class _Entry:
    size: tuple[bool, float]
    index: int = field(compare=False)


def _heap_select(row: list[float], k: int) -> list[int]:
    sizes = [(True, 0.0) if math.isnan(value) else (False, value) for value in row]
    heap = [_Entry(size, index) for index, size in enumerate(sizes[:k])]
    heapq.heapify(heap)
    for index, size in enumerate(sizes[k:], k):
        if size > heap[0].size:
            heapq.heapreplace(heap, _Entry(size, index))
    return [heapq.heappop(heap).index for _ in range(k)][::-1]


@with_attributes
class ArgExtreme:
    """An index along `axis`, the first on a tie. It has no LoD, and is int64 if `dtype` is -1.

    The axis is removed unless `keepdims`, so a vector gives shape [].
    """

    axis: int = 0
    keepdims: bool = False
    dtype: int = -1

    def find(self, x: Array) -> Array:
        raise NotImplementedError

    def infer(self, x: VarType) -> VarType:
        axis = positive_axis(self.axis, x.rank)
        if x.shape[axis] == 0:
            raise ShapeError(
                f"axis {axis} is empty, so it has no largest or smallest element.",
                fix="choose another axis, or keep the input from being empty.",
            )
        shape = x.shape[:axis] + (1,) * self.keepdims + x.shape[axis + 1 :]
        return VarType(INT64 if self.dtype == -1 else as_dtype(self.dtype), shape)

    def forward(self, x: LoDTensor) -> LoDTensor:
        out = self.infer(x.type)
        return dense(np.reshape(self.find(x.data), out.shape), out.dtype)


@op("arg_max")
class ArgMax(ArgExtreme):
    """The index of the largest element."""

    def find(self, x: Array) -> Array:
        return x.argmax(self.axis)


@op("arg_min")
class ArgMin(ArgExtreme):
    """The index of the smallest element."""

    def find(self, x: Array) -> Array:
        return x.argmin(self.axis)
