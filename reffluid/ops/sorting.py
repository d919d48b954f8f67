"""Ops that sort elements, or find the distinct ones."""

import numpy as np

from ..core.errors import DTypeError
from ..core.record import op
from ..core.types import INT32, INT64, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_shape


def integer_dtype(code: int) -> np.dtype:
    """For an attribute `dtype` that must name int32 or int64."""
    if (dtype := as_dtype(code)) not in (INT32, INT64):
        raise DTypeError(f"dtype cannot be {dtype} here.", fix="use 'int32' or 'int64'.")
    return dtype


@op("argsort", "X", "Out Indices")
class ArgSort:
    """X sorted along `axis`, and where each element came from. Both results keep the LoD.

    Equal elements stay in their order, also when `descending`.
    NaN is larger than any number, and equal to another NaN.

    >>> [part.data.tolist() for part in ArgSort(descending=True).forward(dense([1, 2, 2]))]
    [[2, 2, 1], [1, 2, 0]]
    """

    axis: int = -1
    descending: bool = False

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        positive_axis(self.axis, x.rank)
        return x, x.but(dtype=INT64)

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        order = x.data.argsort(self.axis, kind="stable")
        if self.descending:  # reversed twice, so that ties keep their order
            of_reversed = np.flip(x.data, self.axis).argsort(self.axis, kind="stable")
            order = x.shape[self.axis] - 1 - np.flip(of_reversed, self.axis)
        return x.with_data(np.take_along_axis(x.data, order, self.axis)), x.with_data(order)

    def grad(self, indices: LoDTensor, d_out: Array) -> Array:
        return np.take_along_axis(d_out, indices.data.argsort(self.axis), self.axis)

    def grad_grad(self, indices: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, np.take_along_axis(dd_x, indices.data, self.axis)


@op("unique", "X", "Out Index")
class Unique:
    """The distinct elements of a vector, as they first appear, and each element's place among them.

    Index has `dtype`. No result has LoD. Every NaN is distinct.
    Gradient: it goes to the first of equal elements.

    >>> [part.data.tolist() for part in Unique(dtype=3).forward(dense([5, 3, 5]))]
    [[5, 3], [0, 1, 0]]
    """

    dtype: int

    def infer(self, x: VarType) -> tuple[VarType, ...]:
        require_shape([-1], "a vector", x=x)
        return VarType(x.dtype, (-1,)), VarType(integer_dtype(self.dtype), x.shape)

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, ...]:
        seen: dict[float, int] = {}
        places = [seen.setdefault(element, len(seen)) for element in x.data.tolist()]
        return dense(list(seen), x.dtype), dense(places, as_dtype(self.dtype))

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        d_x[self._firsts(index)] = d_out
        return d_x

    def grad_grad(self, index: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x[self._firsts(index)]

    def _firsts(self, index: LoDTensor) -> Array:
        return np.unique(index.data, return_index=True)[1]


@op("unique_with_counts", "X", "Out Index Count")
class UniqueWithCounts(Unique):
    """`unique`, and how often each distinct element occurs, in `dtype` too."""

    def infer(self, x: VarType) -> tuple[VarType, ...]:
        out, index = super().infer(x)
        return out, index, index.but(shape=(-1,))

    def forward(self, x: LoDTensor) -> tuple[LoDTensor, ...]:
        out, index = super().forward(x)
        return out, index, dense(np.bincount(index.data), index.dtype)
