"""`fluid.average`: a running mean, kept in Python."""

from typing import Any

import numpy as np

from ..core.errors import ProgramError, ShapeError
from ..core.values import Array
from ._exchange import OneElement

__all__ = ["WeightedAverage"]


class WeightedAverage:
    """The weighted mean of numbers, or of arrays of one shape."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.numerator: Any = 0
        self.denominator: Any = 0

    def add(self, value: Any, weight: Any) -> None:
        weight = _one_number(weight, "weight")
        self.numerator = self.numerator + _numbers(value, "value")[()] * weight
        self.denominator = self.denominator + weight

    def eval(self) -> Any:
        _require_data(self.denominator, self, "add")
        return self.numerator / self.denominator


def _numbers(value: Any, name: str) -> Array:
    """The value as an array. Like a fetched one, `float` and `"%f"` accept it if its size is 1."""
    array = np.asarray(value) if hasattr(value, "__array__") or _is_plain(value) else None
    if array is None or array.dtype.kind not in "biuf":
        raise ProgramError(
            f"{name} must be numbers, not a {type(value).__name__}.",
            fix="pass what Executor.run fetched, not the Variable.",
        )
    return array.view(OneElement) if array.size == 1 and array.ndim else array


def _is_plain(value: Any) -> bool:
    return isinstance(value, int | float | list | tuple)


def _one_number(value: Any, name: str) -> Any:
    array = _numbers(value, name)
    if array.size != 1:
        raise ShapeError(
            f"{name} must be one number, but has {array.size}.",
            fix="sum the values first, for example those of several devices.",
        )
    return array if array.ndim else array.item()


def _require_data(amount: Any, total: object, method: str) -> None:
    if not amount:
        raise ProgramError(
            f"this {type(total).__name__} has no data to evaluate.",
            fix=f"call {method} with at least one batch first.",
        )
