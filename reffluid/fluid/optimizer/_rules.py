"""The optimizers that add one update op per parameter. `reffluid.ops.update` has the formulas."""

from collections.abc import Callable
from typing import Any, ClassVar

from ...core.block import Block
from ...core.errors import ProgramError
from ...core.variable import Variable
from .._training import is_number
from ..backward import Names
from ._base import Optimizer, Pairs


class SGDOptimizer(Optimizer):
    """Plain gradient descent."""

    type = "sgd"


class DpsgdOptimizer(Optimizer):
    """Gradient descent with each gradient limited to the norm `clip`, plus normal noise."""

    type = "dpsgd"

    def __init__(
        self,
        learning_rate: float | Variable = 0.001,
        clip: float = 0.9,
        batch_size: float = 0.999,
        sigma: float = 1e-08,
        parameter_list: Names = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list)
        for name, value in {"clip": clip, "batch_size": batch_size}.items():
            if not is_number(value) or not value > 0:
                raise ProgramError(f"{name} is {value!r}.", fix="give a positive number.")
        self._attrs = {"clip": clip, "batch_size": batch_size, "sigma": sigma}


class MomentumOptimizer(Optimizer):
    """Gradient descent that keeps the share `momentum` of its velocity from step to step."""

    type = "momentum"
    _state: ClassVar = {"Velocity": "velocity"}

    def __init__(
        self,
        learning_rate: float | Variable,
        momentum: float,
        parameter_list: Names = None,
        use_nesterov: bool = False,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"mu": momentum, "use_nesterov": use_nesterov}


class LarsMomentumOptimizer(Optimizer):
    """Momentum with each parameter's rate in proportion to its norm over its gradient's."""

    type = "lars_momentum"
    _state: ClassVar = {"Velocity": "velocity"}

    def __init__(
        self,
        learning_rate: float | Variable,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {
            "mu": momentum,
            "lars_coeff": lars_coeff,
            "lars_weight_decay": lars_weight_decay,
        }


class AdagradOptimizer(Optimizer):
    """Divides each gradient by the root of the sum of its squares so far."""

    type = "adagrad"
    _state: ClassVar = {"Moment": "moment"}

    def __init__(
        self,
        learning_rate: float | Variable,
        epsilon: float = 1e-06,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"epsilon": epsilon}
        self.initial_accumulator_value = initial_accumulator_value

    def _accumulator_options(self, name: str) -> dict[str, Any]:
        return {"fill_value": self.initial_accumulator_value}


class DecayedAdagradOptimizer(Optimizer):
    """Adagrad with a moving average of the squares in place of their sum."""

    type = "decayed_adagrad"
    _state: ClassVar = {"Moment": "moment"}

    def __init__(
        self,
        learning_rate: float | Variable,
        decay: float = 0.95,
        epsilon: float = 1e-06,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"decay": decay, "epsilon": epsilon}


class AdadeltaOptimizer(Optimizer):
    """Sizes each step by the earlier ones. As in Fluid, no learning rate has any effect."""

    type = "adadelta"
    _state: ClassVar = {
        "AvgSquaredGrad": "_avg_squared_grad",
        "AvgSquaredUpdate": "_avg_squared_update",
    }

    def __init__(
        self,
        learning_rate: float | Variable,
        epsilon: float = 1e-06,
        rho: float = 0.95,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"epsilon": epsilon, "rho": rho}


class RMSPropOptimizer(Optimizer):
    """Divides each gradient by its recent root mean square, or if `centered` its deviation."""

    type = "rmsprop"
    _state: ClassVar = {"Moment": "momentum", "MeanSquare": "mean_square", "MeanGrad": "mean_grad"}

    def __init__(
        self,
        learning_rate: float | Variable,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"decay": rho, "epsilon": epsilon, "momentum": momentum, "centered": centered}


class FtrlOptimizer(Optimizer):
    """Follow the regularised leader, whose `l1` penalty makes weights exactly zero."""

    type = "ftrl"
    _state: ClassVar = {"SquaredAccumulator": "squared", "LinearAccumulator": "linear"}

    def __init__(
        self,
        learning_rate: float | Variable,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"l1": l1, "l2": l2, "lr_power": lr_power}


class AdamOptimizer(Optimizer):
    """Adam. With `lazy_mode`, a sparse gradient moves only the rows that were looked up."""

    type = "adam"
    _state: ClassVar = {
        "Moment1": "moment1",
        "Moment2": "moment2",
        "Beta1Pow": "beta1_pow_acc",
        "Beta2Pow": "beta2_pow_acc",
    }

    def __init__(
        self,
        learning_rate: float | Variable = 0.001,
        beta1: float | Variable = 0.9,
        beta2: float | Variable = 0.999,
        epsilon: float = 1e-08,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy_mode}

    def _accumulator_options(self, name: str) -> dict[str, Any]:
        return _power_options(name, self._attrs)


class LambOptimizer(AdamOptimizer):
    """Adam's direction plus weight decay, in steps proportional to each parameter's norm."""

    type = "lamb"

    def __init__(
        self,
        learning_rate: float | Variable = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-06,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameter_list, regularization, grad_clip, name
        )
        self._attrs = {
            "weight_decay": lamb_weight_decay,
            "beta1": beta1,
            "beta2": beta2,
            "epsilon": epsilon,
        }
        self._is_exempt = exclude_from_weight_decay_fn

    def _attrs_for(self, param: Variable) -> dict[str, Any]:
        exempt = self._is_exempt is not None and self._is_exempt(param)
        return self._attrs | ({"weight_decay": 0.0} if exempt else {})


class AdamaxOptimizer(Optimizer):
    """Adam with a decaying maximum of the gradients in place of their root mean square."""

    type = "adamax"
    _state: ClassVar = {"Moment": "moment", "InfNorm": "inf_norm", "Beta1Pow": "beta1_pow_acc"}

    def __init__(
        self,
        learning_rate: float | Variable = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}

    def _accumulator_options(self, name: str) -> dict[str, Any]:
        return _power_options(name, self._attrs)

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        for param, _ in parameters_and_grads:
            power = self._get_accumulator("beta1_pow_acc", param)
            block.append_op("scale", {"X": power}, {"Out": power}, {"scale": self._attrs["beta1"]})


def _power_options(name: str, attrs: dict[str, Any]) -> dict[str, Any]:
    """A power of a beta is one number. It starts at the beta, or its default if that is fed."""
    for beta, default in {"beta1": 0.9, "beta2": 0.999}.items():
        if name == f"{beta}_pow_acc":
            first = default if isinstance(attrs[beta], Variable) else attrs[beta]
            return {"shape": [1], "fill_value": first}
    return {}
