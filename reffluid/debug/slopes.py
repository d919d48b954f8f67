"""Hold a gradient to a finite difference, minding kinks.

A tensor is moved along a random direction, all its elements at once. So one check costs two
forward passes, and a single wrong element still shows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import Backend, Run
from ..core.values import Array, densified
from .finite_differences import STEP, Differences
from .repeating import in_own_scope
from .tolerances import TOLERANCES


class _Probe(NamedTuple):
    step: float
    rounding: float
    """What rounding leaves of a slope, as a share of the loss."""
    tolerance: float = TOLERANCES["float64", "finite difference"]
    kink_reach: float = 10
    """Kinks explain an error of up to this many times the gap between the two sides' slopes."""


_USUAL = _Probe(STEP, 1e-8)
_SHORT = _Probe(STEP / 100, 1e-6)
"""For a second try. In a large net, most steps cross some kink."""
_IN_FLOAT32 = _Probe(1e-3, 1e-4, 1e-3, 1)
"""With so long a step, the gap is mostly curvature."""


@dataclass(frozen=True)
class Slopes:
    status: str
    """`ok`, `wrong`, `not finite`, or `kink` if nothing can be said."""
    claimed: float
    measured: float | None = None


@dataclass(frozen=True)
class Point:
    """The gradients for some values of their sources, and the differences around those."""

    gradients: Mapping[str, Array]
    differences: Differences
    is_partly_float32: bool = False

    def check(self, name: str, rng: np.random.Generator) -> Slopes:
        direction = rng.uniform(-1, 1, self.gradients[name].shape)
        probe = _IN_FLOAT32 if self.is_partly_float32 else _USUAL
        slopes = self._along(name, direction, probe)
        if slopes.status == "kink" and probe is _USUAL:
            slopes = self._along(name, direction, probe := _SHORT)
        if slopes.status == "wrong":  # kinks can happen to cancel, but not for two lengths of step
            return self._along(name, direction, probe._replace(step=probe.step * 0.6))
        return slopes

    def _along(self, name: str, direction: Array, probe: _Probe) -> Slopes:
        gradient, loss = self.gradients[name], self.differences.objective
        with np.errstate(all="ignore"):
            claimed = float((gradient * direction).sum())
        if not np.isfinite(claimed + loss):
            return Slopes("not finite", claimed)
        slope = self.differences.slope(name, direction, probe.step)
        size = max(float(np.linalg.norm(gradient)), abs(slope.central))
        allowed = probe.tolerance * size + probe.rounding * max(abs(loss), 0.1)
        error, gap = abs(claimed - slope.central), abs(slope.after - slope.before)
        if np.isfinite(gap) and error <= allowed:
            return Slopes("ok", claimed, slope.central)
        is_wrong = error > allowed + probe.kink_reach * gap
        return Slopes("wrong" if is_wrong else "kink", claimed, slope.central)


def gradients_on(backend: Backend, run: Run, sources: Mapping[str, str]) -> dict[str, Array]:
    """`sources` has the name of each one's gradient."""
    values = backend.run(
        in_own_scope(Run(run.program, run.feeds, tuple(sources.values()), run.scope))
    )
    tensors: list[Any] = list(map(densified, values))
    return {name: np.array(tensor.data) for name, tensor in zip(sources, tensors, strict=True)}
