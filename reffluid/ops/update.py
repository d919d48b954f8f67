"""Optimizer steps. Each gives new values to a parameter and to the state kept beside it."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .checks import require_shape


class Update:
    """Grad has the shape of Param, and LearningRate is one number. Outputs keep their types."""

    def infer(self, param: VarType, grad: VarType, learning_rate: VarType) -> None:
        require_shape(param.shape, "that of the parameter", grad=grad)
        require_shape((1,), "one number", learning_rate=learning_rate)


def rate_for(param: LoDTensor, learning_rate: LoDTensor) -> Array:
    return learning_rate.data.astype(param.dtype)


@op("sgd", "Param Grad LearningRate", "ParamOut")
class Sgd(Update):
    """param - learning_rate * grad."""

    def forward(self, param: LoDTensor, grad: LoDTensor, learning_rate: LoDTensor) -> LoDTensor:
        return dense(param.data - rate_for(param, learning_rate) * grad.data, param.dtype)


@op(
    "adam",
    "Param Grad~ LearningRate Moment1 Moment2 Beta1Pow Beta2Pow",
    "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut",
    overrides={"Beta1Tensor": "beta1", "Beta2Tensor": "beta2"},
)
class Adam(Update):
    """One step of Adam. Beta1Pow and Beta2Pow hold the betas to the power of this step, from 1.

        m = beta1 * m + (1 - beta1) * grad
        v = beta2 * v + (1 - beta2) * grad**2
        param -= learning_rate * sqrt(1 - Beta2Pow) / (1 - Beta1Pow) * m / (sqrt(v) + epsilon)

    A sparse gradient acts as its dense form, except that `lazy_mode` leaves alone the rows that
    it does not list, and their moments.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    lazy_mode: bool = False

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor | SparseRows,
        learning_rate: LoDTensor,
        moment1: LoDTensor,
        moment2: LoDTensor,
        beta1_pow: LoDTensor,
        beta2_pow: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        g = grad.to_dense() if isinstance(grad, SparseRows) else grad.data
        m = self.beta1 * moment1.data + (1 - self.beta1) * g
        v = self.beta2 * moment2.data + (1 - self.beta2) * g * g
        rate = rate_for(param, learning_rate) * np.sqrt(1 - beta2_pow.data) / (1 - beta1_pow.data)
        p = param.data - rate * (m / (np.sqrt(v) + self.epsilon))
        if self.lazy_mode and isinstance(grad, SparseRows):
            idle = np.setdiff1d(np.arange(grad.height), grad.ids)
            p[idle], m[idle], v[idle] = param.data[idle], moment1.data[idle], moment2.data[idle]
        powers = beta1_pow.data * self.beta1, beta2_pow.data * self.beta2
        return tuple(dense(new, param.dtype) for new in (p, m, v, *powers))
