"""Probability distributions. Their methods add ordinary ops, so gradients reach the parameters.

A parameter is a Variable, or else a number, list or array, which becomes float32 unless another
parameter is a Variable of another dtype.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from ...core.errors import DTypeError, ProgramError, ShapeError, UnsupportedError
from ...core.variable import Variable
from ...ops.checks import fits
from .._training import is_number
from . import shaping
from .activations import exp, log, square
from .arithmetic import elementwise_add, elementwise_mul, reduce_max, reduce_sum
from .comparison import logical_and
from .creation import assign, zeros_like
from .sampling import gaussian_random, uniform_random
from .shaping import gather, reshape

__all__ = ["Categorical", "MultivariateNormalDiag", "Normal", "Uniform"]

Given = Variable | float | Sequence[Any] | np.ndarray

_LOG_TWO_PI = math.log(2 * math.pi)


class Distribution:
    """The base of the distributions. Each has only the methods that Fluid gives it."""

    def sample(self, *arguments: Any, **options: Any) -> Variable:
        self._lacks("sample")

    def entropy(self) -> Variable:
        self._lacks("entropy")

    def kl_divergence(self, other: Self) -> Variable:
        self._lacks("kl_divergence")

    def log_prob(self, value: Variable) -> Variable:
        self._lacks("log_prob")

    def _lacks(self, method: str) -> NoReturn:
        raise UnsupportedError(
            f"{type(self).__name__} has no {method}, as in Fluid.",
            fix="write it with layers; sampling_id draws classes from probabilities.",
        )

    def _require_same_kind(self, other: object) -> None:
        if not isinstance(other, type(self)):
            raise DTypeError(
                f"a {type(self).__name__} cannot be compared with a {type(other).__name__}.",
                fix="pass kl_divergence a distribution of the same class.",
            )


def _as_variables(*parameters: Given, broadcast: bool = False) -> list[Variable]:
    dtype = next((p.var_type.dtype for p in parameters if isinstance(p, Variable)), "float32")
    try:
        arrays = [np.array(p, dtype, ndmin=1) for p in parameters if not isinstance(p, Variable)]
        remaining = iter(np.broadcast_arrays(*arrays) if broadcast else arrays)
    except (TypeError, ValueError) as error:
        raise ProgramError(
            f"these are not the parameters of a distribution: {error}",
            fix="give numbers, lists, arrays or Variables, of shapes that broadcast.",
        ) from None
    return [p if isinstance(p, Variable) else assign(next(remaining)) for p in parameters]


def _drawn(
    draw: Callable[[list[Any]], Variable],
    shape: Sequence[int],
    start: Variable,
    scale: Variable,
    is_scalar: bool,
) -> Variable:
    """start + scale * noise, of shape `shape` and then that of the parameters."""
    zeros = zeros_like(start + scale)
    start, scale = zeros + start, zeros + scale
    sizes = [shaping.shape(zeros)[k] if size == -1 else size for k, size in enumerate(zeros.shape)]
    noise = draw([*shape, *sizes])
    noise.stop_gradient = True
    out = elementwise_add(elementwise_mul(noise, scale), start)
    return reshape(out, list(shape)) if is_scalar and len(shape) else out


class Uniform(Distribution):
    """Uniform from `low` to below `high`, for each element of their broadcast."""

    def __init__(self, low: Given, high: Given) -> None:
        self._is_scalar = is_number(low) and is_number(high)
        self.low, self.high = _as_variables(low, high, broadcast=True)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:
        """Draws of shape `shape` and then that of the parameters, if those are not two numbers."""

        def draw(sizes: list[Any]) -> Variable:
            return uniform_random(sizes, self.low.dtype, 0.0, 1.0, seed)

        return _drawn(draw, shape, self.low, self.high - self.low, self._is_scalar)

    def log_prob(self, value: Variable) -> Variable:
        """The logarithm of the density. As in Fluid, it is -inf at both ends too."""
        is_inside = logical_and(value > self.low, value < self.high).astype(value.dtype)
        is_inside.stop_gradient = True
        return log(is_inside) - self.entropy()

    def entropy(self) -> Variable:
        return log(self.high - self.low)


class Normal(Distribution):
    """Normal with mean `loc` and standard deviation `scale`, which broadcast together."""

    def __init__(self, loc: Given, scale: Given) -> None:
        self._is_scalar = is_number(loc) and is_number(scale)
        self.loc, self.scale = _as_variables(loc, scale, broadcast=True)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:
        """Draws of shape `shape` and then that of the parameters, if those are not two numbers."""

        def draw(sizes: list[Any]) -> Variable:
            return gaussian_random(sizes, seed=seed, dtype=self.loc.dtype)

        return _drawn(draw, shape, self.loc, self.scale, self._is_scalar)

    def log_prob(self, value: Variable) -> Variable:
        """The logarithm of the density."""
        deviations = (value - self.loc) / self.scale
        return square(deviations) * -0.5 - log(self.scale) - _LOG_TWO_PI / 2

    def entropy(self) -> Variable:
        return zeros_like(self.loc) + log(self.scale) + (1 + _LOG_TWO_PI) / 2

    def kl_divergence(self, other: Self) -> Variable:
        """KL(self || other), for each element."""
        self._require_same_kind(other)
        ratio = square(self.scale / other.scale)
        return _normal_divergence(square((self.loc - other.loc) / other.scale), ratio)


def _normal_divergence(squared_distance: Variable, variance_ratio: Variable) -> Variable:
    """The distance between the means is measured in the second distribution's deviations."""
    return (squared_distance + variance_ratio - log(variance_ratio) - 1) * 0.5


class Categorical(Distribution):
    """The softmax of `logits` along their last axis, which the results keep with size 1."""

    def __init__(self, logits: Given) -> None:
        [self.logits] = _as_variables(logits)

    def entropy(self) -> Variable:
        logs = self._log_probabilities()
        return -_total(exp(logs) * logs)

    def kl_divergence(self, other: Self) -> Variable:
        """KL(self || other)."""
        self._require_same_kind(other)
        logs = self._log_probabilities()
        return _total(exp(logs) * (logs - other._log_probabilities()))

    def _log_probabilities(self) -> Variable:
        largest = reduce_max(self.logits, -1, keep_dim=True)
        largest.stop_gradient = True  # it cancels out
        shifted = self.logits - largest
        return shifted - log(_total(exp(shifted)))


def _total(x: Variable) -> Variable:
    return reduce_sum(x, -1, keep_dim=True)


class MultivariateNormalDiag(Distribution):
    """Normal over vectors, with the mean `loc`, [k], and the diagonal matrix `scale`, [k, k].

    As in Fluid, that diagonal holds the variances. The other elements are taken to be 0.
    """

    def __init__(self, loc: Given, scale: Given) -> None:
        self.loc, self.scale = _as_variables(loc, scale)
        size = max(self.scale.shape, default=-1)
        if size < 1 or not fits(self.scale.shape + self.loc.shape, (size,) * 3):
            raise ShapeError(
                f"loc has shape {list(self.loc.shape)}, and scale {list(self.scale.shape)}.",
                fix="give a vector of k means, and a matrix of shape [k, k].",
            )
        self._size = size

    def entropy(self) -> Variable:
        return reduce_sum(log(self._variances()) + (1 + _LOG_TWO_PI)) * 0.5

    def kl_divergence(self, other: Self) -> Variable:
        """KL(self || other)."""
        self._require_same_kind(other)
        variances = other._variances()
        distances = square(self.loc - other.loc) / variances
        return reduce_sum(_normal_divergence(distances, self._variances() / variances))

    def _variances(self) -> Variable:
        diagonal = assign(np.arange(self._size) * (self._size + 1))
        return gather(reshape(self.scale, [-1]), diagonal)
