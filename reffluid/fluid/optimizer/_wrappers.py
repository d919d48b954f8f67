"""Optimizers that work through another one."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from ...core.errors import ProgramError, UnsupportedError
from ...core.operator import Operator, OpRole
from ...core.program import Program
from ...core.variable import Variable
from .. import layers
from .._training import choose, converted, is_number, named_state
from ..backward import Names
from ..framework import default_main_program, default_startup_program, program_guard
from ._base import Optimizer, Pair, Pairs


class LookaheadOptimizer:
    """Keeps a slow copy of each parameter, `NAME@SLOW`, while `inner_optimizer` trains.

    Every `k` steps the copy moves the share `alpha` of the way to the parameter, and the
    parameter starts again from there.
    """

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5) -> None:
        _require_optimizer(inner_optimizer)
        if not is_number(alpha) or not 0 <= alpha <= 1:
            raise ProgramError(f"alpha is {alpha!r}.", fix="give a number from 0 to 1.")
        if not is_number(k) or k < 1 or k % 1:
            raise ProgramError(f"k is {k!r}.", fix="give a positive whole number of steps.")
        self.inner_optimizer = inner_optimizer
        self.alpha, self.k = float(alpha), int(k)
        self.type = "lookahead"

    def minimize(
        self, loss: Variable, startup_program: Program | None = None
    ) -> tuple[list[Operator], Pairs]:
        """Add the inner optimizer's step and then this one's. Returns what the inner one does."""
        result = self.inner_optimizer.minimize(loss, startup_program=startup_program)
        program = loss.block.program
        with program_guard(program, startup_program), program.with_role(OpRole.Optimize):
            period = named_state("lookahead_k", [1], "int32", self.k)
            alpha = named_state("lookahead_alpha", [1], "float32", self.alpha)
            step = layers.increment(named_state("lookahead_step", [1], "int32", 0))
            is_due = step % period < 1
            for fast in program.global_block().all_parameters():
                if fast.var_type.dtype.kind == "f":
                    slow, due = _slow_copy(fast), is_due.astype(fast.dtype)
                    layers.assign(slow + (fast - slow) * (due * converted(alpha, fast.dtype)), slow)
                    layers.assign(choose(due, slow, fast), fast)
        return result


def _slow_copy(param: Variable) -> Variable:
    main, startup = default_main_program().global_block(), default_startup_program().global_block()
    name = f"{param.name}@SLOW"
    first = startup.create_var(name, param.shape, param.dtype, persistable=True)
    startup.append_op("assign", {"X": startup._clone_variable(param)}, {"Out": first})
    return main.create_var(name, param.shape, param.dtype, persistable=True, stop_gradient=True)


class RecomputeOptimizer(Optimizer):
    """Trains exactly as `optimizer` does. Checkpoints only ever saved memory, and are ignored."""

    def __init__(self, optimizer: Optimizer) -> None:
        _require_optimizer(optimizer)
        super().__init__(optimizer._learning_rate)
        self._optimizer = optimizer
        self._learning_rate_map = optimizer._learning_rate_map

    def _set_checkpoints(self, checkpoints: Sequence[Variable]) -> None:
        self._checkpoints = checkpoints

    def load(self, stat_dict: Any) -> NoReturn:
        raise UnsupportedError(
            "RecomputeOptimizer.load does nothing but fail, as in Fluid.",
            fix="load the optimizer's state with fluid.load.",
        )

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names = None,
        no_grad_set: Names = None,
        callbacks: Any = None,
    ) -> Pairs:
        return self._optimizer.backward(
            loss, startup_program, parameter_list, no_grad_set, callbacks
        )

    def apply_gradients(self, params_grads: Iterable[Pair]) -> list[Operator]:
        return self._optimizer.apply_gradients(params_grads)


def _require_optimizer(optimizer: Any) -> None:
    if not isinstance(optimizer, Optimizer):
        raise ProgramError(
            f"{optimizer!r} is not an optimizer.",
            fix="pass an object such as fluid.optimizer.SGD(0.1).",
        )
