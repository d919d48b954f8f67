"""Learning rates that follow the number of runs so far, which the formulas call `step`.

All schedules of a program share the counter `@LR_DECAY_COUNTER@`. The first one made says where
it starts: at 1 for `noam_decay`, and at 0 for the others. They compute in float32, and divide by
multiplying with the reciprocal as Fluid does, so a staircase can drop one step late.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder, constant_attrs, state_variable
from .._training import choose, converted, is_number, named_state
from ..framework import default_main_program

__all__ = [
    "autoincreased_step_counter",
    "cosine_decay",
    "exponential_decay",
    "inverse_time_decay",
    "linear_lr_warmup",
    "natural_exp_decay",
    "noam_decay",
    "piecewise_decay",
    "polynomial_decay",
]

Rate = float | Variable


def autoincreased_step_counter(
    counter_name: str | None = None, begin: int = 1, step: int = 1
) -> Variable:
    """A stored int64 that starts at begin - 1, and grows by `step` at the start of each run.

    A name that the program already has gives that counter as it is.
    """
    name, top = counter_name or "@STEP_COUNTER@", default_main_program().global_block()
    if not top.has_var(name):
        counter = state_variable(name, [1], "int64", begin - 1)
        top._prepend_op("increment", {"X": counter}, {"Out": counter}, {"step": step})
    return top.var(name)


def _decay_step_counter(begin: int = 0) -> Variable:
    """The step that schedules follow, as a float32."""
    return autoincreased_step_counter("@LR_DECAY_COUNTER@", begin).astype("float32")


def exponential_decay(
    learning_rate: Rate, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Variable:
    """learning_rate * decay_rate ** (step / decay_steps). `staircase` floors the quotient."""
    with _schedule(decay_steps=decay_steps) as step:
        return learning_rate * decay_rate ** _periods(step, decay_steps, staircase)


def natural_exp_decay(
    learning_rate: Rate, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Variable:
    """learning_rate * exp(-decay_rate * step / decay_steps). `staircase` floors the quotient."""
    with _schedule(decay_steps=decay_steps) as step:
        return learning_rate * _apply("exp", -decay_rate * _periods(step, decay_steps, staircase))


def inverse_time_decay(
    learning_rate: Rate, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Variable:
    """learning_rate / (1 + decay_rate * step / decay_steps). `staircase` floors the quotient."""
    with _schedule(decay_steps=decay_steps) as step:
        return learning_rate / (1 + decay_rate * _periods(step, decay_steps, staircase))


def polynomial_decay(
    learning_rate: Rate,
    decay_steps: int,
    end_learning_rate: float = 0.0001,
    power: float = 1.0,
    cycle: bool = False,
) -> Variable:
    """From learning_rate to end_learning_rate, along (1 - step / decay_steps) ** power.

    It then stays there, unless `cycle` moves the end on to the next multiple of decay_steps.
    """
    with _schedule(decay_steps=decay_steps) as step:
        if cycle:
            cycles = _apply("elementwise_max", _apply("ceil", step / decay_steps), 1)
            done = step / (cycles * decay_steps)
        else:
            done = _apply("elementwise_min", step, decay_steps) / decay_steps
        return (learning_rate - end_learning_rate) * (1 - done) ** power + end_learning_rate


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Variable:
    """values[i] for the first boundaries[i] that step is below; after them all, the last value.

    The result is stored in the scope as `learning_rate`.
    """
    if len(values) != len(boundaries) + 1:
        raise ProgramError(
            f"piecewise_decay got {len(boundaries)} boundaries and {len(values)} values.",
            fix="give one more value than boundaries.",
        )
    with _schedule() as step:
        rate = _constant(values[-1])
        for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
            rate = choose((step < boundary).astype("float32"), value, rate)
        return _stored("learning_rate", rate)


def noam_decay(d_model: Rate, warmup_steps: Rate, learning_rate: Rate = 1.0) -> Variable:
    """learning_rate / sqrt(d_model) * min(1 / sqrt(step), step / warmup_steps ** 1.5)."""
    with _schedule(begin=1, d_model=d_model, warmup_steps=warmup_steps) as step:
        shape = _apply("elementwise_min", step**-0.5, warmup_steps**-1.5 * step)
        return learning_rate * d_model**-0.5 * shape


def cosine_decay(learning_rate: Rate, step_each_epoch: int, epochs: int) -> Variable:
    """learning_rate * (1 + cos(pi * epoch / epochs)) / 2, where epoch counts whole epochs."""
    with _schedule(step_each_epoch=step_each_epoch, epochs=epochs) as step:
        angle = _periods(step, step_each_epoch, whole=True) * math.pi / epochs
        return learning_rate * 0.5 * (_apply("cos", angle) + 1)


def linear_lr_warmup(
    learning_rate: Rate, warmup_steps: int, start_lr: float, end_lr: float
) -> Variable:
    """A line from start_lr towards end_lr while step < warmup_steps, and then learning_rate.

    The result is stored in the scope as `learning_rate_warmup`.
    """
    with _schedule(warmup_steps=warmup_steps) as step:
        later = learning_rate if isinstance(learning_rate, Variable) else _constant(learning_rate)
        line = start_lr + (end_lr - start_lr) * (step / warmup_steps)
        warming = (step < warmup_steps).astype(later.dtype)
        return _stored("learning_rate_warmup", choose(warming, converted(line, later.dtype), later))


@contextlib.contextmanager
def _schedule(begin: int = 0, **positive: Any) -> Iterator[Variable]:
    """Give the step, and mark the ops added inside the `with` as the learning rate's."""
    for name, value in positive.items():
        if not isinstance(value, Variable) and not (is_number(value) and value > 0):
            raise ProgramError(f"{name} is {value!r}.", fix="give a positive number.")
    with default_main_program()._lr_schedule_guard():
        yield _decay_step_counter(begin)


def _periods(step: Variable, length: int, whole: bool) -> Variable:
    return _apply("floor", step / length) if whole else step / length


def _apply(op_type: str, x: Variable, y: Rate | None = None) -> Variable:
    second = y if y is None or isinstance(y, Variable) else _constant(y)
    return Builder(op_type).op(op_type, {"X": x, "Y": second})


def _constant(value: float) -> Variable:
    attrs: dict[str, Any] = {"shape": [1], **constant_attrs("float32", value)}
    return Builder("fill_constant").op("fill_constant", {}, **attrs)


def _stored(name: str, rate: Variable) -> Variable:
    return Builder("assign").op("assign", {"X": rate}, out=named_state(name, [1], rate.dtype, 0.0))
