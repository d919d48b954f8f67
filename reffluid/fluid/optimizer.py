"""`fluid.optimizer`: add a backward pass, and the ops that update parameters from it."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..core import unique_name
from ..core.errors import ProgramError, UnsupportedError
from ..core.operator import Operator, OpRole
from ..core.program import Program
from ..core.variable import Variable
from ._builder import Builder, state_variable
from .backward import Names, append_backward
from .framework import default_main_program, program_guard

__all__ = ["SGD", "Adam", "AdamOptimizer", "Optimizer", "SGDOptimizer"]

Pairs = list[tuple[Variable, Variable]]


class Optimizer:
    """The steps that all optimizers share. A subclass supplies `_update`."""

    def __init__(
        self,
        learning_rate: float | Variable,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        if regularization is not None or grad_clip is not None:
            raise UnsupportedError(
                "regularization and grad_clip are not provided.", fix="omit them."
            )
        self._learning_rate = learning_rate
        self._parameter_list = parameter_list
        self._name = name
        self._rate_of: dict[Program, Variable] = {}

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names = None,
        no_grad_set: Names = None,
    ) -> tuple[list[Operator], Pairs]:
        """Add `backward`, then the updates. Returns those, and (parameter, gradient) pairs."""
        params_grads = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, params_grads), params_grads

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names = None,
        no_grad_set: Names = None,
        callbacks: Any = None,
    ) -> Pairs:
        return append_backward(loss, parameter_list or self._parameter_list, no_grad_set, callbacks)

    def apply_optimize(
        self, loss: Variable, startup_program: Program | None, params_grads: Pairs
    ) -> list[Operator]:
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: Iterable[tuple[Variable, Variable]]) -> list[Operator]:
        pairs = sorted(params_grads, key=lambda pair: pair[0].name)
        with default_main_program().with_role(OpRole.Optimize):
            return [self._update(param, grad) for param, grad in pairs if grad is not None]

    def _update(self, param: Variable, grad: Variable) -> Operator:
        raise NotImplementedError

    def _global_learning_rate(self, program: Program | None = None) -> Variable:
        program = program or default_main_program()
        if isinstance(self._learning_rate, Variable):
            return self._learning_rate
        if program not in self._rate_of:
            if not isinstance(self._learning_rate, float | int):
                raise ProgramError(
                    f"the learning rate is a {type(self._learning_rate).__name__}.",
                    fix="give a Python float, or a Variable of shape [1].",
                )
            name = unique_name.generate("learning_rate")
            self._rate_of[program] = state_variable(name, [1], "float32", self._learning_rate)
        return self._rate_of[program]

    def _accumulator(
        self, param: Variable, what: str, value: float = 0.0, shape: Sequence[int] | None = None
    ) -> Variable:
        name = unique_name.generate("_".join(filter(None, [param.name, self._name, what])))
        return state_variable(name, shape or param.shape, param.dtype, value)

    def _append(
        self,
        op_type: str,
        param: Variable,
        grad: Variable,
        state: dict[str, Variable],
        extra_inputs: dict[str, Variable] | None = None,
        **attrs: Any,
    ) -> Operator:
        """Add an update op, which writes back Param and each `state` slot as `<slot>Out`."""
        rate = self._global_learning_rate()
        factor = getattr(param, "optimize_attr", {}).get("learning_rate", 1.0)
        rate = factor if isinstance(factor, Variable) else rate if factor == 1 else rate * factor
        updated = {"Param": param, **state}
        return param.block.append_op(
            op_type,
            {**updated, "Grad": grad, "LearningRate": rate, **(extra_inputs or {})},
            {f"{slot}Out": variable for slot, variable in updated.items()},
            attrs,
        )


class SGDOptimizer(Optimizer):
    """Plain gradient descent."""

    def _update(self, param: Variable, grad: Variable) -> Operator:
        return self._append("sgd", param, grad, {})


class AdamOptimizer(Optimizer):
    """Adam. With `lazy_mode`, a sparse gradient moves only the rows that were looked up."""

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
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._lazy_mode = lazy_mode

    def _update(self, param: Variable, grad: Variable) -> Operator:
        builder = Builder("adam")
        tensors: dict[str, Variable] = {}
        beta1 = builder.tensor_or_attr(tensors, self._beta1, "Beta1Tensor", unknown=0.9)
        beta2 = builder.tensor_or_attr(tensors, self._beta2, "Beta2Tensor", unknown=0.999)
        state = {
            "Moment1": self._accumulator(param, "moment1"),
            "Moment2": self._accumulator(param, "moment2"),
            "Beta1Pow": self._accumulator(param, "beta1_pow_acc", beta1, [1]),
            "Beta2Pow": self._accumulator(param, "beta2_pow_acc", beta2, [1]),
        }
        attrs = {"epsilon": self._epsilon, "lazy_mode": self._lazy_mode}
        return self._append("adam", param, grad, state, tensors, beta1=beta1, beta2=beta2, **attrs)


SGD = SGDOptimizer
Adam = AdamOptimizer
