"""Optimizer steps. Each gives new values to a parameter and to the state kept beside it."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .checks import require_shape
from .engine import Engine


class Update:
    """Grad has the shape of Param. LearningRate and any power of a beta are one number each.

    Outputs keep their types. A sparse gradient acts as its dense form: repeated rows add up, and
    the others are zero.
    """

    def infer(
        self,
        param: VarType,
        grad: VarType,
        learning_rate: VarType | None = None,
        beta1_pow: VarType | None = None,
        beta2_pow: VarType | None = None,
    ) -> None:
        require_shape(param.shape, "that of the parameter", grad=grad)
        numbers = {"learning_rate": learning_rate, "beta1_pow": beta1_pow, "beta2_pow": beta2_pow}
        require_shape((1,), "one number", **numbers)


def require_state(param: LoDTensor, **state: LoDTensor) -> None:
    """Checked on values, since state of another shape comes from the scope, not the program."""
    types = {name: tensor.type for name, tensor in state.items()}
    require_shape(param.shape, "that of the parameter", **types)


def results(param: LoDTensor, *arrays: Array) -> tuple[LoDTensor, ...]:
    return tuple(dense(array, param.dtype) for array in arrays)


def blend(keep: float, average: LoDTensor, newest: Array) -> Array:
    """One step of an exponential moving average."""
    return keep * average.data + (1 - keep) * newest


def rate_for(param: LoDTensor, learning_rate: LoDTensor) -> Array:
    return learning_rate.data.astype(param.dtype)


@op("sgd", "Param Grad LearningRate", "ParamOut")
class Sgd(Update):
    """param - learning_rate * grad.

    >>> Sgd().forward(dense([1.0, 2.0]), dense([4.0, -2.0]), dense([0.5])).data.tolist()
    [-1.0, 3.0]
    """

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
        require_state(param, moment1=moment1, moment2=moment2)
        g = grad.to_dense() if isinstance(grad, SparseRows) else grad.data
        m, v = blend(self.beta1, moment1, g), blend(self.beta2, moment2, g * g)
        rate = rate_for(param, learning_rate) * np.sqrt(1 - beta2_pow.data) / (1 - beta1_pow.data)
        p = param.data - rate * (m / (np.sqrt(v) + self.epsilon))
        if self.lazy_mode and isinstance(grad, SparseRows):
            idle = np.setdiff1d(np.arange(grad.height), grad.ids)
            p[idle], m[idle], v[idle] = param.data[idle], moment1.data[idle], moment2.data[idle]
        return results(param, p, m, v, beta1_pow.data * self.beta1, beta2_pow.data * self.beta2)


@op("momentum", "Param Grad LearningRate Velocity", "ParamOut VelocityOut")
class Momentum(Update):
    """Gradient descent that keeps some of its speed, so rows without a gradient move on.

        velocity = mu * velocity + grad
        param -= learning_rate * velocity

    With `use_nesterov`, the step is learning_rate * (grad + mu * velocity).
    """

    mu: float
    use_nesterov: bool = False

    def forward(
        self, param: LoDTensor, grad: LoDTensor, learning_rate: LoDTensor, velocity: LoDTensor
    ) -> tuple[LoDTensor, ...]:
        require_state(param, velocity=velocity)
        v = self.mu * velocity.data + grad.data
        direction = grad.data + self.mu * v if self.use_nesterov else v
        return results(param, param.data - rate_for(param, learning_rate) * direction, v)


@op("lars_momentum", "Param Grad LearningRate Velocity", "ParamOut VelocityOut")
class LarsMomentum(Update):
    """Momentum at a rate that follows the parameter's size. |x| is the Euclidean norm.

        trust = lars_coeff * |param| / (|grad| + lars_weight_decay * |param|)
        velocity = mu * velocity + learning_rate * trust * (grad + lars_weight_decay * param)
        param -= velocity

    If either norm is 0, trust is 1.
    """

    mu: float
    lars_coeff: float = 0.001
    lars_weight_decay: float = 0.0005

    def forward(
        self, param: LoDTensor, grad: LoDTensor, learning_rate: LoDTensor, velocity: LoDTensor
    ) -> tuple[LoDTensor, ...]:
        require_state(param, velocity=velocity)
        size, slope = np.linalg.norm(param.data), np.linalg.norm(grad.data)
        rate, decay = rate_for(param, learning_rate), self.lars_weight_decay
        if size > 0 and slope > 0:
            rate = rate * self.lars_coeff * size / (slope + decay * size)
        v = self.mu * velocity.data + rate * (grad.data + decay * param.data)
        return results(param, param.data - v, v)


@op("adagrad", "Param Grad LearningRate Moment", "ParamOut MomentOut")
class Adagrad(Update):
    """Steps that shrink as squared gradients pile up.

    moment += grad**2
    param -= learning_rate * grad / (sqrt(moment) + epsilon)
    """

    epsilon: float = 1e-6

    def accumulate(self, moment: LoDTensor, squares: Array) -> Array:
        return moment.data + squares

    def forward(
        self, param: LoDTensor, grad: LoDTensor, learning_rate: LoDTensor, moment: LoDTensor
    ) -> tuple[LoDTensor, ...]:
        require_state(param, moment=moment)
        total = self.accumulate(moment, grad.data * grad.data)
        step = rate_for(param, learning_rate) * grad.data / (np.sqrt(total) + self.epsilon)
        return results(param, param.data - step, total)


@op("decayed_adagrad", "Param Grad LearningRate Moment", "ParamOut MomentOut")
class DecayedAdagrad(Adagrad):
    """`adagrad` that forgets: moment = decay * moment + (1 - decay) * grad**2."""

    decay: float = 0.95

    def accumulate(self, moment: LoDTensor, squares: Array) -> Array:
        return blend(self.decay, moment, squares)


@op(
    "adadelta",
    "Param Grad AvgSquaredGrad AvgSquaredUpdate",
    "ParamOut AvgSquaredGradOut AvgSquaredUpdateOut",
)
class Adadelta(Update):
    """Steps sized by the earlier steps. There is no learning rate.

        G = rho * G + (1 - rho) * grad**2
        U = rho * U + (1 - rho) * step(U)**2
        param -= step(U)

    G is AvgSquaredGrad, U is AvgSquaredUpdate, and step(U) is
    sqrt((U + epsilon) / (G + epsilon)) * grad. As in Fluid, the parameter moves by the step of
    the new U. The published algorithm takes that of the old one.
    """

    rho: float = 0.95
    epsilon: float = 1e-6

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor,
        avg_squared_grad: LoDTensor,
        avg_squared_update: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        require_state(
            param, avg_squared_grad=avg_squared_grad, avg_squared_update=avg_squared_update
        )
        squares = blend(self.rho, avg_squared_grad, grad.data * grad.data)

        def step(updates: Array) -> Array:
            return np.sqrt((updates + self.epsilon) / (squares + self.epsilon)) * grad.data

        updates = blend(self.rho, avg_squared_update, step(avg_squared_update.data) ** 2)
        return results(param, param.data - step(updates), squares, updates)


@op(
    "rmsprop",
    "Param Grad LearningRate Moment MeanSquare MeanGrad",
    "ParamOut MomentOut MeanSquareOut MeanGradOut",
)
class RmsProp(Update):
    """Momentum on gradients that are divided by their recent size.

        mean_square = decay * mean_square + (1 - decay) * grad**2
        moment = momentum * moment + learning_rate * grad / sqrt(mean_square + epsilon)
        param -= moment

    With `centered`, mean_grad averages the gradient likewise, and its square is taken off
    mean_square under the root. Otherwise mean_grad stays as it is.
    """

    epsilon: float = 1e-10
    decay: float = 0.9
    momentum: float = 0.0
    centered: bool = False

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor,
        learning_rate: LoDTensor,
        moment: LoDTensor,
        mean_square: LoDTensor,
        mean_grad: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        require_state(param, moment=moment, mean_square=mean_square, mean_grad=mean_grad)
        square = blend(self.decay, mean_square, grad.data * grad.data)
        mean = blend(self.decay, mean_grad, grad.data) if self.centered else mean_grad.data
        spread = np.sqrt((square - mean * mean if self.centered else square) + self.epsilon)
        step = self.momentum * moment.data + rate_for(param, learning_rate) * grad.data / spread
        return results(param, param.data - step, step, square, mean)


@op("adamax", "Param Grad LearningRate Moment InfNorm Beta1Pow", "ParamOut MomentOut InfNormOut")
class Adamax(Update):
    """Adam with a decaying maximum in place of the root. Another op must advance Beta1Pow.

    moment = beta1 * moment + (1 - beta1) * grad
    inf_norm = max(beta2 * inf_norm + epsilon, |grad|)
    param -= learning_rate / (1 - Beta1Pow) * moment / inf_norm
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor,
        learning_rate: LoDTensor,
        moment: LoDTensor,
        inf_norm: LoDTensor,
        beta1_pow: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        require_state(param, moment=moment, inf_norm=inf_norm)
        m = blend(self.beta1, moment, grad.data)
        largest = np.maximum(self.beta2 * inf_norm.data + self.epsilon, np.abs(grad.data))
        rate = rate_for(param, learning_rate) / (1 - beta1_pow.data)
        return results(param, param.data - rate * (m / largest), m, largest)


@op(
    "lamb",
    "Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow",
    "ParamOut Moment1Out Moment2Out",
)
class Lamb(Update):
    """Adam's direction with weight decay, scaled to the parameter's Euclidean norm |param|.

        m and v as in `adam`
        direction = m / (sqrt(v) + epsilon) + weight_decay * param
        param -= learning_rate * |param| / |direction| * direction

    If either norm is 0, their ratio counts as 1. There is no bias correction: Beta1Pow and
    Beta2Pow are neither used nor advanced.
    """

    weight_decay: float = 0.01
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-6

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor,
        learning_rate: LoDTensor,
        moment1: LoDTensor,
        moment2: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        require_state(param, moment1=moment1, moment2=moment2)
        m = blend(self.beta1, moment1, grad.data)
        v = blend(self.beta2, moment2, grad.data * grad.data)
        direction = m / (np.sqrt(v) + self.epsilon) + self.weight_decay * param.data
        size, length = np.linalg.norm(param.data), np.linalg.norm(direction)
        trust = size / length if size > 0 and length > 0 else 1
        return results(param, param.data - rate_for(param, learning_rate) * trust * direction, m, v)


@op(
    "ftrl",
    "Param Grad LearningRate SquaredAccumulator LinearAccumulator",
    "ParamOut SquaredAccumOut LinearAccumOut",
)
class Ftrl(Update):
    """Follow the regularised leader. With weight(s) = s**-lr_power / learning_rate:

        linear += grad - (weight(squared + grad**2) - weight(squared)) * param
        squared += grad**2
        param = (l1 * sign(linear) - linear) / (weight(squared) + 2 * l2)

    Where |linear| <= l1, param is 0. That includes every element that has had no gradient yet.
    """

    l1: float = 0.0
    l2: float = 0.0
    lr_power: float = -0.5

    def forward(
        self,
        param: LoDTensor,
        grad: LoDTensor,
        learning_rate: LoDTensor,
        squared_accumulator: LoDTensor,
        linear_accumulator: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        require_state(
            param, squared_accumulator=squared_accumulator, linear_accumulator=linear_accumulator
        )
        rate, before = rate_for(param, learning_rate), squared_accumulator.data
        squared = before + grad.data * grad.data
        old_power, power = before**-self.lr_power, squared**-self.lr_power
        linear = linear_accumulator.data + grad.data - (power - old_power) / rate * param.data
        shrunk = (self.l1 * np.sign(linear) - linear) / (power / rate + 2 * self.l2)
        return results(param, np.where(np.abs(linear) <= self.l1, 0, shrunk), squared, linear)


@op("dpsgd", "Param Grad LearningRate", "ParamOut")
class Dpsgd(Update):
    """Gradient descent on a gradient that is shortened to the norm `clip`, plus noise.

        param -= learning_rate * (grad / max(|grad| / clip, 1) + noise / batch_size)

    The noise is normal, with standard deviation `sigma`. As in Fluid it is one number for the whole
    parameter, so this is not the published algorithm, and does not have its privacy.
    """

    clip: float = 10.0
    batch_size: float = 16.0
    sigma: float = 1.0
    seed: int = 0

    def forward(self, param: LoDTensor, grad: LoDTensor, learning_rate: LoDTensor) -> LoDTensor:
        shortened = grad.data / np.maximum(np.linalg.norm(grad.data) / self.clip, 1)
        step = rate_for(param, learning_rate) * (shortened + self.noise(param.dtype))
        return dense(param.data - step, param.dtype)

    def noise(self, dtype: np.dtype) -> Array:
        return Engine(self.seed).normal(2, dtype)[1:] * self.sigma / self.batch_size
