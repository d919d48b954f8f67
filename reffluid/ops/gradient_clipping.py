"""Ops that only `fluid.clip` adds."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows, dense


@op("squared_l2_norm", "X~")
class SquaredNorm:
    """The sum of the squares of X, with shape [1]. Repeated sparse rows are added up first.

    >>> twice = SparseRows(np.array([7, 7]), np.array([[1.0], [2.0]]), height=10)
    >>> SquaredNorm().forward(twice).data.tolist()
    [9.0]
    """

    def infer(self, x: VarType) -> VarType:
        return VarType(x.dtype, (1,))

    def forward(self, x: LoDTensor | SparseRows) -> LoDTensor:
        elements = x.merged().rows if isinstance(x, SparseRows) else x.data
        return dense([(elements * elements).sum()], elements.dtype)

    def grad(self, x: LoDTensor | SparseRows, d_out: Array) -> Array:
        return 2 * d_out * (x.to_dense() if isinstance(x, SparseRows) else x.data)


@op("error_clip")
class ErrorClip:
    """X itself. The gradient is not the derivative: each element is kept between min and max.

    This op is reffluid's own. It writes the variable that it reads and has the role Backward, so
    test programs and saved models do without it. Fluid clips between two gradient ops instead.

    >>> ErrorClip(min=-1.0, max=2.0).grad(np.array([-5.0, 0.5, 5.0])).tolist()
    [-1.0, 0.5, 2.0]
    """

    min: float
    max: float

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x

    def grad(self, d_out: Array) -> Array:
        return np.clip(d_out, self.min, self.max)
