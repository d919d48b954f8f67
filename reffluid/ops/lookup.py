"""Ops that pick rows by index."""

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .checks import fits, indices_below, require_shape

NO_PADDING = -1


@op("gather", "X Index", differentiable="X")
class Gather:
    """The rows of X that Index, of shape [n] or [n, 1], lists. The result has no LoD.

    Gradient: a row that is taken several times gets the sum.
    """

    def infer(self, x: VarType, index: VarType) -> VarType:
        if not x.rank or not (index.rank <= 1 or fits(index.shape, (-1, 1))):
            raise ShapeError(
                "gather takes rows of x by an index of shape [n] or [n, 1].",
                fix="flatten the index with reshape(index, [-1]), or use gather_nd.",
            )
        return VarType(x.dtype, (index.shape[:1] or (1,)) + x.shape[1:])

    def forward(self, x: LoDTensor, index: LoDTensor) -> LoDTensor:
        return dense(x.data[indices_below(len(x.data), "rows", index=index)])

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Array:
        return SparseRows(index.data.ravel(), d_out, len(x.data)).to_dense()


@op("lookup_table_v2", "W Ids", differentiable="W")
class Embedding:
    """Replace each id by its row of the table W: [...] -> [..., width]. Keeps the LoD of Ids.

    The id `padding_idx` gives zeros, and its row gets no gradient.
    Gradient: with `is_sparse`, it lists only the rows that were looked up.

    >>> Embedding(padding_idx=0).forward(dense([[5.0], [7.0]]), dense([1, 0])).data.tolist()
    [[7.0], [0.0]]
    """

    padding_idx: int = NO_PADDING
    is_sparse: bool = False

    def leading_shape(self, ids: Shape) -> Shape:
        return ids

    def infer(self, w: VarType, ids: VarType) -> VarType:
        require_shape((-1, -1), "one row per id", w=w)
        return VarType(w.dtype, (*self.leading_shape(ids.shape), w.shape[1]), ids.lod_level)

    def forward(self, w: LoDTensor, ids: LoDTensor) -> LoDTensor:
        flat = indices_below(len(w.data), "table rows", ids=ids)
        rows = np.where((flat == self.padding_idx)[:, None], 0, w.data[flat])
        return ids.with_data(rows.reshape(self.infer(w.type, ids.type).shape))

    def grad(self, w: LoDTensor, ids: LoDTensor, d_out: Array) -> Array | SparseRows:
        flat = ids.data.ravel().astype(np.int64)
        real = flat != self.padding_idx
        d_w = SparseRows(flat[real], d_out.reshape(len(flat), w.shape[1])[real], len(w.data))
        return d_w if self.is_sparse else d_w.to_dense()


@op("lookup_table", "W Ids", differentiable="W")
class EmbeddingOfColumn(Embedding):
    """`lookup_table_v2` for ids whose last axis has size 1: [..., 1] -> [..., width]."""

    def leading_shape(self, ids: Shape) -> Shape:
        if not fits(ids[-1:], [1]):
            raise ShapeError(
                f"layers.embedding needs ids whose last axis has size 1, not shape {list(ids)}.",
                blame="ids",
                fix="reshape the ids to [-1, 1], or use fluid.embedding.",
            )
        return ids[:-1]
