"""Ops that draw random tensors, in row-major order, each from an `Engine` of its own.

With a seed other than 0, every run draws the same.
"""

import math

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import INT64, Shape, VarType, as_dtype
from ..core.values import Array, LoDTensor
from .checks import require_float
from .creation import SHAPE_FROM_TENSORS, BatchSizeLike, Filler
from .engine import Engine
from .quantile import inverse_erf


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


@op("truncated_gaussian_random", "")
class TruncatedGaussianRandom(GaussianRandom):
    """Normal, but never more than two standard deviations from `mean`.

    Each uniform draw is spread over the quantiles between those limits, and mapped to its quantile.
    """

    def elements(self, shape: Shape) -> Array:
        dtype = as_dtype(self.dtype)
        low, high = (dtype.type((1 + math.erf(limit / math.sqrt(2))) / 2) for limit in (-2, 2))
        shares = low + (high - low) * Engine(self.seed).uniform(math.prod(shape), dtype)
        numbers = math.sqrt(2) * inverse_erf(2 * shares - 1).astype(np.float64)
        return (numbers * self.std + self.mean).reshape(shape)


@op("uniform_random_batch_size_like", "Input")
class UniformRandomBatchSizeLike(BatchSizeLike, UniformRandom):
    """`uniform_random`, sized like Input."""


@op("gaussian_random_batch_size_like", "Input")
class GaussianRandomBatchSizeLike(BatchSizeLike, GaussianRandom):
    """`gaussian_random`, sized like Input."""


@op("sampling_id")
class SamplingId:
    """Draw a class for each row of probabilities: [rows, classes] -> int64 [rows]. Keeps the LoD.

    A number is drawn from [min, max), and the row's entries are subtracted from it in turn.
    The class is the first that takes it below 0, or else the last.
    """

    min: float = 0.0
    max: float = 1.0
    seed: int = 0

    def infer(self, x: VarType) -> VarType:
        if x.rank != 2 or x.shape[1] == 0:
            raise ShapeError(
                "sampling_id needs a matrix with a row of probabilities for each draw.",
                fix="reshape x to [-1, classes].",
            )
        return VarType(INT64, x.shape[:1], x.lod_level)

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        draws = Engine(self.seed).uniform(len(x.data), x.dtype) * (self.max - self.min) + self.min
        passed = np.subtract.accumulate(np.column_stack([draws, x.data]), axis=1)[:, 1:] < 0
        passed[:, -1] = True
        return x.with_data(passed.argmax(1).astype(INT64))
