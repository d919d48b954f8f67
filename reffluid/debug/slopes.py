"""Hold a gradient to a finite difference, minding kinks.

A tensor is moved along a random direction, all its elements at once. So one check costs two
forward passes, and a single wrong element still shows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.backend import Backend, Run
from ..core.values import Array
from ..reference.interpreter import densified
from .choosing import copy_of_scope
from .finite_differences import STEP, Differences
from .tolerances import TOLERANCES

_ROUNDING = 1e-8
"""What rounding leaves of a slope, as a share of the loss."""
_KINK_REACH = 10
"""A kink explains an error of up to this many times the gap between the slopes on its sides."""
_COARSE = 1000
"""How much longer the step is, and wider the tolerance, where some arithmetic is float32."""
_FINE = 0.01
"""How much shorter it is on a second try. In a large net, most steps cross some kink."""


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
    may_be_float32: bool = False

    def check(self, name: str, rng: np.random.Generator) -> Slopes:
        slopes = self._along(name, rng, 1)
        if slopes.status in ("wrong", "kink") and self.may_be_float32:
            slopes = self._along(name, rng, _COARSE)
        elif slopes.status == "kink":
            slopes = self._along(name, rng, _FINE)
        # Kinks can happen to cancel, but would not do so twice.
        if slopes.status == "wrong":
            again = self._along(name, rng, _COARSE if self.may_be_float32 else 1)
            return slopes if again.status == "wrong" else replace(again, status="kink")
        return slopes

    def _along(self, name: str, rng: np.random.Generator, coarseness: float) -> Slopes:
        gradient, loss = self.gradients[name], self.differences.objective
        direction = rng.uniform(-1, 1, gradient.shape)
        with np.errstate(all="ignore"):
            claimed = float((gradient * direction).sum())
        if not np.isfinite(claimed + loss):
            return Slopes("not finite", claimed)
        slope = self.differences.slope(name, direction, STEP * coarseness)
        size = max(float(np.linalg.norm(gradient)), abs(slope.central))
        tolerance = TOLERANCES["float64", "finite difference"] * max(coarseness, 1)
        rounding = _ROUNDING * max(coarseness, 1 / coarseness)
        allowed = tolerance * size + rounding * max(abs(loss), 0.1)
        error, gap = abs(claimed - slope.central), abs(slope.after - slope.before)
        if np.isfinite(gap) and error <= allowed:
            return Slopes("ok", claimed, slope.central)
        is_wrong = error > allowed + _KINK_REACH * gap
        return Slopes("wrong" if is_wrong else "kink", claimed, slope.central)


def gradients_on(backend: Backend, run: Run, sources: Mapping[str, str]) -> dict[str, Array]:
    """`sources` has the name of each one's gradient."""
    values = backend.run(Run(run.program, run.feeds, tuple(sources.values()), copy_of_scope(run)))
    tensors: list[Any] = list(map(densified, values))
    return {name: np.array(tensor.data) for name, tensor in zip(sources, tensors, strict=True)}
