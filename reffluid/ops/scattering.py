"""Ops that write into a tensor at the places that an index lists."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .checks import indices_below, require_integer, require_same_dtype, require_shape, size_of
from .product import as_matrix
from .selecting import count_listed


@op("scatter", "X Ids Updates", differentiable="X Updates")
class Scatter:
    """X, with row `Ids[k]` replaced by row k of Updates. The result has no LoD.

    A row that is listed several times gets the last of its updates with `overwrite`, and otherwise
    their sum. Either way its old value is gone.
    Gradient: none reaches a replaced row of X, or an update that a later one overwrote.

    >>> x, ids, updates = dense([1, 2, 3]), dense([2, 2]), dense([10, 20])
    >>> [Scatter(last).forward(x, ids, updates).data.tolist() for last in (True, False)]
    [[1, 2, 20], [1, 2, 30]]
    """

    overwrite: bool = True

    def infer(self, x: VarType, ids: VarType, updates: VarType) -> VarType:
        require_shape((-1, *x.shape[1:]), "some rows", x=x)
        wanted = (count_listed(ids=ids), *x.shape[1:])
        require_shape(wanted, "a row of x for each index", updates=updates)
        return VarType(x.dtype, x.shape)

    def forward(self, x: LoDTensor, ids: LoDTensor, updates: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, updates=updates)
        rows = indices_below(len(x.data), "rows", ids=ids)
        out, lasting = x.data.copy(), self.lasting(rows)
        out[rows] = 0
        np.add.at(out, rows[lasting], updates.data[lasting])
        return dense(out)

    def grad(self, ids: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        rows = ids.data.ravel()
        d_x, d_updates = d_out.copy(), d_out[rows]
        d_x[rows], d_updates[~self.lasting(rows)] = 0, 0
        return d_x, d_updates

    def grad_grad(self, ids: LoDTensor, dd_x: Array, dd_updates: Array) -> tuple[None, None, Array]:
        return None, None, self.forward(dense(dd_x), ids, dense(dd_updates)).data

    def lasting(self, rows: Array) -> Array:
        """For each update, whether it shows in the result."""
        shows = np.full(len(rows), not self.overwrite)
        shows[::-1][np.unique(rows[::-1], return_index=True)[1]] = True
        return shows


@op("scatter_nd_add", "X Index Updates", differentiable="X Updates")
class ScatterNdAdd:
    """X, with Updates added to the parts that `gather_nd` would take by Index. Keeps X's LoD.

    Index [..., k] needs Updates of [..., *X.shape[k:]], or [1] if that is empty. Repeats add up.

    >>> x, index = dense([[1, 2], [3, 4]]), dense([[1, 0], [1, 0]])
    >>> ScatterNdAdd().forward(x, index, dense([10, 20])).data.tolist()
    [[1, 2], [33, 4]]
    """

    def infer(self, x: VarType, index: VarType, updates: VarType) -> VarType:
        if not index.rank or not 0 <= index.shape[-1] <= x.rank:
            raise ShapeError(
                f"the last axis of index must have a known size up to {x.rank}, the rank of x.",
                fix="reshape the index to [-1, k], with k coordinates in each row.",
            )
        parts = index.shape[:-1] + x.shape[index.shape[-1] :] or (1,)
        require_shape(parts, "a part of x for each row of index", updates=updates)
        return x

    def forward(self, x: LoDTensor, index: LoDTensor, updates: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, updates=updates)
        out, places = self._parts(x.data, index).copy(), self._places(x, index)
        np.add.at(out, places, updates.data.reshape(len(places), out.shape[1]))
        return x.with_data(out.reshape(x.shape))

    def grad(
        self, x: LoDTensor, index: LoDTensor, updates: LoDTensor, d_out: Array
    ) -> tuple[Array, Array]:
        return d_out, self._parts(d_out, index)[self._places(x, index)].reshape(updates.shape)

    def grad_grad(
        self, index: LoDTensor, dd_x: Array, dd_updates: Array
    ) -> tuple[None, None, Array]:
        return None, None, self.forward(dense(dd_x), index, dense(dd_updates)).data

    def _parts(self, x: Array, index: LoDTensor) -> Array:
        return as_matrix(x, index.shape[-1])

    def _places(self, x: LoDTensor, index: LoDTensor) -> Array:
        """Which row of `_parts` each row of coordinates names."""
        require_integer(index=index)
        places = np.zeros(size_of(index.shape[:-1]), np.int64)
        for axis, size in enumerate(x.shape[: index.shape[-1]]):
            column = dense(index.data[..., axis])
            places = places * size + indices_below(size, f"positions on axis {axis}", index=column)
        return places
