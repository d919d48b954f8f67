"""Functions that take each element to a whole number."""

import numpy as np

from ..core.record import op
from ..core.values import Array
from .activation import PiecewiseLinear


class Staircase(PiecewiseLinear):
    """Made of level pieces, so the gradient is 0."""

    takes_integers = True

    def slope(self, x: Array, y: Array) -> float:
        return 0.0


@op("floor")
class Floor(Staircase):
    """Round down."""

    def value(self, x: Array) -> Array:
        return np.floor(x)


@op("ceil")
class Ceil(Staircase):
    """Round up."""

    def value(self, x: Array) -> Array:
        return np.ceil(x)


@op("round")
class Round(Staircase):
    """Round to the nearest whole number, and halves away from 0.

    >>> Round().forward(dense([0.5, 2.5, -0.5, 0.4])).data.tolist()
    [1.0, 3.0, -1.0, 0.0]
    """

    def value(self, x: Array) -> Array:
        whole = np.trunc(x)
        return whole + np.sign(x) * (np.abs(x - whole) >= 0.5)


@op("sign")
class Sign(Staircase):
    """-1, 0 or 1."""

    def value(self, x: Array) -> Array:
        return np.sign(x)
