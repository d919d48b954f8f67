"""Ops that bound a tensor's elements or its length. Sparse rows stay sparse."""

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.types import TypeCode, VarType
from ..core.values import Array, SparseRows, densified
from .checks import require_float, require_numbers
from .linear import Table


@op("clip", "X~", overrides={"Min": "min", "Max": "max"})
class Clip:
    """Limit each element to [min, max]. Keeps the LoD. The gradient at either bound is 0.

    Sparse rows are merged first. They stay sparse if 0 lies within the bounds.
    """

    min: float
    max: float

    def infer(self, x: VarType) -> VarType:
        if self.min > self.max:
            raise RangeError(
                f"clip got min={self.min:g}, which is above max={self.max:g}.",
                fix="pass the lower bound first.",
            )
        return x if self.min <= 0 <= self.max else x.but(kind=TypeCode.LOD_TENSOR)

    def forward(self, x: Table) -> Table:
        if isinstance(x, SparseRows) and self.min <= 0 <= self.max:
            x = x.merged()
            return SparseRows(x.ids, np.clip(x.rows, self.min, self.max), x.height)
        x = densified(x)
        require_numbers(x=x)
        return x.with_data(np.clip(x.data, self.min, self.max).astype(x.dtype))

    def grad(self, x: Table, d_out: Array) -> Array:
        data = densified(x).data
        return d_out * ((self.min < data) & (data < self.max))

    def grad_grad(self, x: Table, dd_x: Array) -> tuple[None, Array]:
        return None, self.grad(x, dd_x)


@op("clip_by_norm", "X~")
class ClipByNorm:
    """Scale X down until the L2 norm of all its elements is at most `max_norm`. Keeps the LoD.

    >>> ClipByNorm(2.5).forward(dense([3.0, 4.0])).data.tolist()
    [1.5, 2.0]
    """

    max_norm: float

    def infer(self, x: VarType) -> VarType:
        if not self.max_norm > 0:
            raise RangeError(
                f"max_norm is {self.max_norm:g}, but must be above 0.",
                fix="give the largest norm that may pass unchanged.",
            )
        return x

    def forward(self, x: Table) -> Table:
        if isinstance(x, SparseRows):
            x = x.merged()
            return SparseRows(x.ids, x.rows * self._factor(x.rows), x.height)
        require_float(x=x)
        return x.with_data(x.data * self._factor(x.data))

    def grad(self, x: Table, d_out: Array) -> Array:
        data = densified(x).data
        factor = self._factor(data)
        if factor == 1:
            return d_out
        return factor * (d_out - data * (data * d_out).sum() / (data * data).sum())

    def _factor(self, x: Array) -> float:
        norm = float(np.sqrt(np.square(x, dtype=np.float64).sum()))
        return 1.0 if norm <= self.max_norm else self.max_norm / norm
