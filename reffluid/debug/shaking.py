"""The reference with coarser rounding, which shows how much of a result is mere noise.

Inputs are changed in their last bits, and so is each gradient on its way back. Values on their way
forward are not, since the program may compare them. The two signs make opposite changes.
"""

from collections.abc import Sequence

import numpy as np

from ..core.backend import Backend, Report, Run
from ..core.program import Program
from ..core.values import Array, Value
from ..reference.frame import Binding
from ..reference.interpreter import Interpreter
from ..reference.tape import Gradients, Step, Tape
from .repeating import with_values

SIGNS = (1, -1)
_UNITS = 32
"""By how many units in the last place a number is changed, at most."""


def shaken(run: Run, sign: int) -> Run:
    """Equal numbers stay equal, and whole numbers whole: ties, masks and counters are no noise."""

    def shake(name: str, data: Array) -> Array:
        scrambled = np.sin(np.frexp(data)[0].astype(np.float64) * 1e9 + 1)
        return np.where(data == np.round(data), data, _changed(data, sign * scrambled))

    return with_values(run, shake)


class ShakyReference(Backend):
    def __init__(self, sign: int) -> None:
        self._sign = sign

    def run(self, run: Run, report: Report | None = None) -> list[Value]:
        interpreter = Interpreter(run)
        interpreter.tape = _ShakyTape(run.program, self._sign)
        return interpreter.execute()


class _ShakyTape(Tape):
    def __init__(self, program: Program, sign: int) -> None:
        super().__init__(program)
        self._sign, self._rng = sign, np.random.default_rng(0)

    def pull(self, step: Step, d_outputs: Sequence[Binding]) -> Gradients:
        return super().pull(step, [self._shaken(gradient) for gradient in d_outputs])

    def _shaken(self, gradient: Binding) -> Binding:
        data = gradient.value
        if not isinstance(data, np.ndarray) or data.dtype.kind != "f":
            return gradient
        shares = np.asarray(self._rng.uniform(-1, 1, data.shape))
        return Binding(None, _changed(data, self._sign * shares))


def _changed(data: Array, shares: Array) -> Array:
    return np.asarray(data * (1 + _UNITS * float(np.finfo(data.dtype).eps) * shares), data.dtype)
