"""The circular functions and their inverses, in radians."""

import numpy as np

from ..core.record import op
from ..core.values import Array
from .activation import Activation


@op("sin")
class Sin(Activation):
    """The sine."""

    def value(self, x: Array) -> Array:
        return np.sin(x)

    def slope(self, x: Array, y: Array) -> Array:
        return np.cos(x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -y


@op("cos")
class Cos(Activation):
    """The cosine."""

    def value(self, x: Array) -> Array:
        return np.cos(x)

    def slope(self, x: Array, y: Array) -> Array:
        return -np.sin(x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -y


@op("asin")
class Asin(Activation):
    """The inverse sine."""

    def value(self, x: Array) -> Array:
        return np.arcsin(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 1 / np.sqrt(1 - x * x)

    def curvature(self, x: Array, y: Array) -> Array:
        return x * (1 - x * x) ** -1.5


@op("acos")
class Acos(Activation):
    """The inverse cosine."""

    def value(self, x: Array) -> Array:
        return np.arccos(x)

    def slope(self, x: Array, y: Array) -> Array:
        return -1 / np.sqrt(1 - x * x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -x * (1 - x * x) ** -1.5


@op("atan")
class Atan(Activation):
    """The inverse tangent."""

    def value(self, x: Array) -> Array:
        return np.arctan(x)

    def slope(self, x: Array, y: Array) -> Array:
        return 1 / (1 + x * x)

    def curvature(self, x: Array, y: Array) -> Array:
        return -2 * x / (1 + x * x) ** 2
