"""Ops that choose by index: along any axis, within each row, or among several tensors."""

import numpy as np

from ..core.errors import RangeError, ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .checks import (
    common_shape,
    fits,
    indices_below,
    positive_axis,
    require_same_dtype,
    require_shape,
)
from .joining import resized


def count_listed(**types: VarType) -> int:
    """How many indices the one input lists. It may be a vector or a column."""
    [(name, index)] = types.items()
    if index.rank != 1 and not fits(index.shape, (-1, 1)):
        raise ShapeError(
            f"{name} must have shape [n] or [n, 1], but has {list(index.shape)}.",
            blame=name,
            fix="flatten it with reshape(index, [-1]).",
        )
    return index.shape[0]


@op("index_select", "X Index", differentiable="X")
class IndexSelect:
    """The slices of X along axis `dim` that Index lists. The LoD is kept while axis 0's size is.

    Gradient: a slice that is taken several times gets the sum.

    >>> IndexSelect(dim=1).forward(dense([[1, 2, 3]]), dense([2, 2, 0])).data.tolist()
    [[3, 3, 1]]
    """

    dim: int = 0

    def infer(self, x: VarType, index: VarType) -> VarType:
        axis = positive_axis(self.dim, x.rank)
        return x.but(shape=resized(x.shape, axis, count_listed(index=index)))

    def forward(self, x: LoDTensor, index: LoDTensor) -> LoDTensor:
        listed = indices_below(x.shape[self.dim], f"positions on axis {self.dim}", index=index)
        return x.with_data(x.data.take(listed, self.dim))

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Array:
        slices = SparseRows(index.data.ravel(), np.moveaxis(d_out, self.dim, 0), x.shape[self.dim])
        return np.moveaxis(slices.to_dense(), 0, self.dim)

    def grad_grad(self, index: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x), index).data


@op("index_sample", "X Index", differentiable="X")
class IndexSample:
    """Out[i, k] = X[i, Index[i, k]], for two matrices with as many rows. Keeps the LoD of Index.

    Gradient: an element that is taken several times gets the sum.

    >>> IndexSample().forward(dense([[1, 2], [3, 4]]), dense([[1], [0]])).data.tolist()
    [[2], [3]]
    """

    def infer(self, x: VarType, index: VarType) -> VarType:
        require_shape((-1, -1), "a matrix", x=x)
        require_shape((x.shape[0], -1), "some columns for each row of x", index=index)
        return index.but(dtype=x.dtype)

    def forward(self, x: LoDTensor, index: LoDTensor) -> LoDTensor:
        columns = indices_below(x.shape[1], "columns", index=index).reshape(index.shape)
        return index.with_data(np.take_along_axis(x.data, columns, 1))

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        np.add.at(d_x, (np.arange(len(d_x))[:, None], index.data), d_out)
        return d_x

    def grad_grad(self, index: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x), index).data


@op("multiplex", "Ids X*", differentiable="X")
class Multiplex:
    """Row i of the result is row i of the tensor `X[Ids[i]]`. It has no LoD.

    >>> Multiplex().forward(dense([[1], [0]]), [dense([[1], [2]]), dense([[3], [4]])]).data.tolist()
    [[3], [2]]
    """

    def infer(self, ids: VarType, x: list[VarType]) -> VarType:
        wanted = (count_listed(ids=ids), *x[0].shape[1:])
        if not all(fits(part.shape, wanted) and fits(part.shape, x[0].shape) for part in x):
            raise ShapeError(
                "the candidates of multiplex must have one shape, with a row for each id.",
                fix="pad or cut them to one shape, and give as many ids as they have rows.",
            )
        return VarType(x[0].dtype, common_shape(part.shape for part in x))

    def forward(self, ids: LoDTensor, x: list[LoDTensor]) -> LoDTensor:
        require_same_dtype(x=x)
        chosen = indices_below(len(x), "candidates", ids=ids)
        return dense(np.stack([part.data for part in x])[chosen, np.arange(len(chosen))])

    def grad(self, ids: LoDTensor, x: list[LoDTensor], d_out: Array) -> list[Array]:
        d_x = np.zeros((len(x), *d_out.shape), d_out.dtype)
        d_x[ids.data.ravel(), np.arange(len(d_out))] = d_out
        return list(d_x)

    def grad_grad(self, ids: LoDTensor, dd_x: list[Array]) -> tuple[None, Array]:
        return None, self.forward(ids, list(map(dense, dd_x))).data


@op("shard_index")
class ShardIndex:
    """Each id's place within shard `shard_id`, or `ignore_value` if it is in another one.

    The ids below `index_num` are cut into `nshards` runs of equal length, of which the last may be
    shorter. Keeps the LoD.

    >>> ShardIndex(index_num=5, nshards=2, shard_id=1).forward(dense([2, 3, 4])).data.tolist()
    [-1, 0, 1]
    """

    index_num: int
    nshards: int
    shard_id: int
    ignore_value: int = -1

    @property
    def shard_size(self) -> int:
        return -(-self.index_num // self.nshards)

    def infer(self, x: VarType) -> VarType:
        if self.index_num < 1 or not 0 <= self.shard_id < self.nshards:
            raise RangeError(
                f"there is no shard {self.shard_id} of {self.index_num} ids "
                f"in {self.nshards} shards.",
                fix="give an index_num of 1 or more, and a shard_id from 0 to nshards - 1.",
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        ids = indices_below(self.index_num, "ids", x=x).reshape(x.shape)
        shard, place = np.divmod(ids, self.shard_size)
        return x.with_data(
            np.where(shard == self.shard_id, place, self.ignore_value).astype(x.dtype)
        )
