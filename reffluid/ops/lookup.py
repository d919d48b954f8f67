"""Ops that pick by index, or turn indices and marks into each other."""

import numpy as np

from ..core.errors import ShapeError, UnsupportedError
from ..core.record import op
from ..core.types import INT64, Shape, TypeCode, VarType, as_dtype
from ..core.values import Array, LoDTensor, Patch, SparseRows, dense
from .checks import fits, indices_below, require_integer, require_shape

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

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Patch:
        return Patch(x.data, index.data.ravel(), d_out)

    def grad_grad(self, index: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x), index).data


@op("gather_nd", "X Index", differentiable="X")
class GatherNd:
    """The last axis of Index holds coordinates along the first axes of X: take each such part.

    Index [..., k] gives [..., *X.shape[k:]], or [1] if that is empty.
    X's LoD is kept while the size of axis 0 is.
    Gradient: a part that is taken several times gets the sum.

    >>> GatherNd().forward(dense([[1, 2], [3, 4]]), dense([[1, 0], [0, 1]])).data.tolist()
    [3, 2]
    """

    def infer(self, x: VarType, index: VarType) -> VarType:
        if not index.rank or not 0 < index.shape[-1] <= x.rank:
            raise ShapeError(
                f"the last axis of index must have a known size from 1 to {x.rank}, the rank of x.",
                fix="reshape the index to [-1, k], with k coordinates in each row.",
            )
        shape = index.shape[:-1] + x.shape[index.shape[-1] :] or (1,)
        return x.but(shape=shape)

    def forward(self, x: LoDTensor, index: LoDTensor) -> LoDTensor:
        parts = x.data[self._coordinates(x, index)]
        return x.with_data(parts.reshape(self.infer(x.type, index.type).shape))

    def grad(self, x: LoDTensor, index: LoDTensor, d_out: Array) -> Array:
        d_x, at = np.zeros_like(x.data), self._coordinates(x, index)
        np.add.at(d_x, at, d_out.reshape(len(at[0]), *x.shape[len(at) :]))
        return d_x

    def grad_grad(self, index: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x), index).data

    def _coordinates(self, x: LoDTensor, index: LoDTensor) -> tuple[Array, ...]:
        return tuple(
            indices_below(size, f"positions along axis {axis}", index=dense(index.data[..., axis]))
            for axis, size in enumerate(x.shape[: index.shape[-1]])
        )


@op("lookup_table_v2", "W Ids", differentiable="W")
class Embedding:
    """Replace each id by its row of the table W: [...] -> [..., width]. Keeps the LoD of Ids.

    The id `padding_idx` gives zeros. It need not have a row; if it has, that gets no gradient.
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
        padding = None if self.padding_idx == NO_PADDING else self.padding_idx
        flat = indices_below(len(w.data), "table rows", padding, ids=ids)
        rows, real = np.zeros((len(flat), w.shape[1]), w.dtype), flat != self.padding_idx
        rows[real] = w.data[flat[real]]
        return ids.with_data(rows.reshape(self.infer(w.type, ids.type).shape))

    def grad(self, w: LoDTensor, ids: LoDTensor, d_out: Array) -> Array | SparseRows:
        flat = ids.data.ravel().astype(np.int64)
        real = flat != self.padding_idx
        d_w = SparseRows(flat[real], d_out.reshape(len(flat), w.shape[1])[real], len(w.data))
        return d_w if self.is_sparse else d_w.to_dense()

    def grad_grad(self, ids: LoDTensor, dd_w: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_w), ids).data


@op("lookup_table", "W Ids", differentiable="W")
class EmbeddingOfColumn(Embedding):
    """`lookup_table_v2` for ids whose last axis has size 1: [..., 1] -> [..., width]."""

    def leading_shape(self, ids: Shape) -> Shape:
        return _without_column(ids, "embedding", blame="ids")


def _without_column(ids: Shape, layer: str, blame: str) -> Shape:
    if not fits(ids[-1:], [1]):
        raise ShapeError(
            f"layers.{layer} needs ids whose last axis has size 1, not shape {list(ids)}.",
            blame=blame,
            fix=f"reshape the ids to [-1, 1], or use fluid.{layer}.",
        )
    return ids[:-1]


@op("one_hot_v2", overrides={"depth_tensor": "depth"})
class OneHot:
    """Replace each id by `depth` zeros with a 1 at the id: [...] -> [..., depth]. Keeps the LoD.

    With `allow_out_of_range`, an id that has no place gives only zeros.
    """

    depth: int = -1
    dtype: int = TypeCode.FP32
    allow_out_of_range: bool = False

    def leading_shape(self, ids: Shape) -> Shape:
        return ids

    def infer(self, x: VarType) -> VarType:
        if self.depth != -1:  # else it comes as a tensor
            self._require_classes()
        shape = (*self.leading_shape(x.shape), self.depth)
        return VarType(as_dtype(self.dtype), shape, x.lod_level)

    def forward(self, x: LoDTensor) -> LoDTensor:
        self._require_classes()
        require_integer(x=x)
        if not self.allow_out_of_range:
            indices_below(self.depth, "classes", x=x)
        ids = x.data.reshape(*self.leading_shape(x.shape), 1)
        return x.with_data((ids == np.arange(self.depth)).astype(as_dtype(self.dtype)))

    def _require_classes(self) -> None:
        if self.depth < 1:
            raise ShapeError(
                f"one_hot cannot have depth {self.depth}.", fix="give the number of classes."
            )


@op("one_hot", overrides={"depth_tensor": "depth"})
class OneHotOfColumn(OneHot):
    """`one_hot_v2` for ids whose last axis has size 1: [..., 1] -> [..., depth]."""

    def leading_shape(self, ids: Shape) -> Shape:
        return _without_column(ids, "one_hot", blame="x")


@op("where_index", "Condition")
class WhereIndex:
    """The coordinates of each true element, in row-major order: int64 [count, rank], no LoD."""

    def infer(self, condition: VarType) -> VarType:
        return VarType(INT64, (-1, condition.rank))

    def forward(self, condition: LoDTensor) -> LoDTensor:
        return dense(np.argwhere(condition.data), INT64)


@op("where", "Condition X? Y?")
class OldWhereIndex(WhereIndex):
    """The name that `where_index` has in older files. Later it chose between X and Y."""

    def infer(
        self, condition: VarType, x: VarType | None = None, y: VarType | None = None
    ) -> VarType:
        if x is not None or y is not None:
            raise UnsupportedError(
                "the op `where` cannot choose between X and Y.",
                fix="cast the condition to a mask m, and write m * x + (1 - m) * y.",
            )
        return super().infer(condition)
