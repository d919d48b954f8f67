"""Ops that show which rows a sparse gradient lists. A dense one lists every row once."""

from ..core.record import op
from ..core.types import VarType
from ..core.values import LoDTensor, SparseRows, dense
from .linear import Table


@op("merge_selected_rows", "X~")
class MergeSelectedRows:
    """The same table, with each row listed once and in ascending order. It has no gradient.

    >>> thrice = SparseRows(np.array([7, 2, 7]), np.array([[1.0], [5.0], [2.0]]), height=10)
    >>> MergeSelectedRows().forward(thrice).rows.tolist()
    [[5.0], [3.0]]
    """

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: Table) -> Table:
        return x.merged() if isinstance(x, SparseRows) else x


@op("get_tensor_from_selected_rows", "X~")
class GetTensorFromSelectedRows:
    """The rows that X lists, in its order and with its repeats. It has no gradient."""

    def infer(self, x: VarType) -> VarType:
        return VarType(x.dtype, (-1, *x.shape[1:]))

    def forward(self, x: Table) -> LoDTensor:
        return dense(x.rows if isinstance(x, SparseRows) else x.data)
