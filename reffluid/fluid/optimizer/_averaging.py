"""Averages of the parameters over training, which can stand in for them during evaluation."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ...core import unique_name
from ...core.operator import OpRole
from ...core.program import Program
from ...core.variable import Parameter, Variable
from .. import layers
from .._builder import current_block, state_variable
from .._training import converted, named_state
from ..framework import default_main_program, program_guard
from ._base import Optimizer


class Averaging:
    """Holds `apply_program`, which swaps the averages in, and `restore_program`."""

    @contextlib.contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """Give the parameters their averages inside the `with`, or until `restore`.

        Before the first training step there is no average, and they keep their values.
        """
        executor.run(self.apply_program)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        """Give the parameters the values that they had before the last `apply`."""
        executor.run(self.restore_program)

    def _weighted_sum(self, param: Variable) -> tuple[Variable, Variable]:
        """Add ops for a weighted sum of the parameter's past values, and for its total weight."""
        raise NotImplementedError

    def _build_programs(self, params: Sequence[Variable], backup_key: str) -> None:
        self.apply_program, self.restore_program = Program(), Program()
        for param in params:
            with program_guard(self.apply_program):
                name = unique_name.generate(backup_key.replace("*", param.name))
                backup = current_block().create_var(name, persistable=True)
                current = _here(param)
                layers.assign(current, backup)
                total, weight = self._weighted_sum(param)
                weight = converted(weight, param.dtype)
                unstarted = (weight <= 0).astype(param.dtype)
                layers.assign((total + current * unstarted) / (weight + unstarted), current)
            with program_guard(self.restore_program):
                layers.assign(_here(backup), _here(param))


class ModelAverage(Averaging, Optimizer):
    """The mean of each parameter over the last one or two windows of steps.

    Make it after `minimize`. A window is `average_window_rate` of all steps so far, within the
    two limits. As in Fluid, `regularization` has nothing to act on.
    """

    _SUMS = ("sum_1", "sum_2", "sum_3")
    _COUNTS = ("num_accumulates", "old_num_accumulates", "num_updates")

    def __init__(
        self,
        average_window_rate: float,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        regularization: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(0.0, regularization=regularization, name=name)
        self.average_window = average_window_rate
        self.min_average_window = min_average_window
        self.max_average_window = max_average_window
        params = _averaged_parameters()
        with default_main_program().with_role(OpRole.Optimize):
            for param in params:
                self._accumulate(param)
        self._build_programs(params, "*.tmp")

    def _accumulate(self, param: Variable) -> None:
        state = {name: self._add_accumulator(name, param) for name in self._SUMS}
        state |= {
            name: self._add_accumulator(name, param, "int64", 0, [1]) for name in self._COUNTS
        }
        current_block().append_op(
            "average_accumulates",
            {"param": param, **{f"in_{name}": variable for name, variable in state.items()}},
            {f"out_{name}": variable for name, variable in state.items()},
            {
                "average_window": self.average_window,
                "min_average_window": self.min_average_window,
                "max_average_window": self.max_average_window,
            },
        )

    def _weighted_sum(self, param: Variable) -> tuple[Variable, Variable]:
        sums = [_here(self._get_accumulator(name, param)) for name in self._SUMS]
        lengths = [_here(self._get_accumulator(name, param)) for name in self._COUNTS[:2]]
        return layers.sums(sums), layers.sums(lengths)


class ExponentialMovingAverage(Averaging):
    """average = decay * average + (1 - decay) * parameter, at each step after `update()`.

    The average starts at zero, so `apply` divides it by 1 - decay ** steps. With `thres_steps`,
    a Variable that counts steps, decay is at most (1 + thres_steps) / (10 + thres_steps).
    """

    def __init__(
        self, decay: float = 0.999, thres_steps: Variable | None = None, name: str | None = None
    ) -> None:
        prefix = name or ""
        self._decay = named_state("scheduled_ema_decay_rate", [1], "float32", decay)
        self._steps = named_state("@EMA_STEP_COUNTER@", [1], "int64", 0)
        if thres_steps is not None:
            with default_main_program()._lr_schedule_guard():
                steps = converted(thres_steps, "float32")
                limit = layers.fill_constant([1], "float32", decay)
                layers.assign(
                    layers.elementwise_min((steps + 1) / (steps + 10), limit), self._decay
                )
        self._params = _averaged_parameters()
        self._ema_vars = {
            p.name: state_variable(
                unique_name.generate(f"{prefix}{p.name}_ema"), p.shape, p.dtype, 0
            )
            for p in self._params
        }
        self._build_programs(self._params, f"{prefix}*.ema_tmp")

    def update(self) -> None:
        """Add the ops that move the averages. Call it once, after `minimize`."""
        with default_main_program().with_role(OpRole.Optimize):
            layers.increment(self._steps)
            for param in self._params:
                average, decay = self._ema_vars[param.name], converted(self._decay, param.dtype)
                layers.assign(average * decay + param * (1 - decay), average)

    def _weighted_sum(self, param: Variable) -> tuple[Variable, Variable]:
        decay = converted(_here(self._decay), param.dtype)
        return _here(self._ema_vars[param.name]), 1 - decay ** _here(self._steps)


def _averaged_parameters() -> list[Parameter]:
    return [
        param
        for param in default_main_program().global_block().all_parameters()
        if param.do_model_average is not False and param.var_type.dtype.kind == "f"
    ]


def _here(stored: Variable) -> Variable:
    """A stored variable of the training program, declared in the program being built."""
    return current_block()._clone_variable(stored)
