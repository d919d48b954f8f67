"""Ops that draw random tensors. With a seed other than 0, every run draws the same."""

import math

from ..core.record import op
from ..core.types import Shape, as_dtype
from ..core.values import Array
from .creation import SHAPE_FROM_TENSORS, BatchSizeLike, Filler
from .engine import Engine


@op("uniform_random", "", overrides=SHAPE_FROM_TENSORS)
class UniformRandom(Filler):
    """Uniform in [min, max). Then `diag_num` elements, `diag_step` + 1 apart, become `diag_val`."""

    min: float = -1.0
    max: float = 1.0
    seed: int = 0
    diag_num: int = 0
    diag_step: int = 0
    diag_val: float = 1.0

    def elements(self, shape: Shape) -> Array:
        dtype = as_dtype(self.dtype)
        low, high = dtype.type(self.min), dtype.type(self.max)
        numbers = Engine(self.seed).uniform(math.prod(shape), dtype) * (high - low) + low
        numbers[[k * (self.diag_step + 1) for k in range(self.diag_num)]] = self.diag_val
        return numbers.reshape(shape)


@op("gaussian_random", "", overrides=SHAPE_FROM_TENSORS)
class GaussianRandom(Filler):
    """Normal, with `mean` and standard deviation `std`."""

    mean: float = 0.0
    std: float = 1.0
    seed: int = 0

    def elements(self, shape: Shape) -> Array:
        numbers = Engine(self.seed).normal(math.prod(shape), as_dtype(self.dtype))
        return (numbers * self.std + self.mean).reshape(shape)


@op("uniform_random_batch_size_like", "Input")
class UniformRandomBatchSizeLike(BatchSizeLike, UniformRandom):
    """`uniform_random`, sized like Input."""


@op("gaussian_random_batch_size_like", "Input")
class GaussianRandomBatchSizeLike(BatchSizeLike, GaussianRandom):
    """`gaussian_random`, sized like Input."""
