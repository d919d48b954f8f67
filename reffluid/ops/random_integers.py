"""Ops that draw random integers. With a seed other than 0, every run draws the same."""

import itertools
import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.types import Shape, TypeCode, VarType
from ..core.values import Array, LoDTensor, dense
from .creation import SHAPE_FROM_TENSORS, Filler
from .engine import MODULUS, RANGE, Engine
from .sorting import integer_dtype


def _draws(seed: int) -> Iterator[int]:
    """The engine's numbers, each below RANGE."""
    engine = Engine(seed)
    while True:
        yield from (engine.states(1024) - 1).tolist()


def _below(limit: int, draws: Iterator[int]) -> int:
    """Each number below `limit` is as likely: a draw that would favour some is thrown away."""
    while True:
        if limit <= RANGE:
            number = next(draws) // max((RANGE - 1) // limit, 1)
        else:  # one draw is too few, and gives only the last digit
            number = RANGE * _below((limit - 1) // RANGE + 1, draws) + next(draws)
        if number < limit:
            return number


def _c_library_draws(seed: int) -> Iterator[int]:
    """What `rand` gives after `srand(seed)` on Linux: each word is the sum of two earlier ones.

    >>> next(_c_library_draws(1))
    1804289383
    """
    first = (seed + 2**31) % 2**32 - 2**31 or Engine(0).state
    words = deque([first, *(first * 16807**k % MODULUS for k in range(1, 31))], maxlen=31)
    words.rotate(-3)
    for count in itertools.count():
        words.append((words[0] + words[-3]) % 2**32)
        if count >= 310:  # the first ones are too much like the seed
            yield words[-1] >> 1


@op("randint", "", overrides=SHAPE_FROM_TENSORS)
class RandomIntegers(Filler):
    """Integers from `low` to below `high`, each as likely.

    >>> RandomIntegers((4,), high=100, seed=3).forward().data.tolist()
    [0, 25, 80, 67]
    """

    dtype: int = TypeCode.INT64
    low: int = 0
    high: int = 0
    seed: int = 0

    def infer(self) -> VarType:
        limits = np.iinfo(integer_dtype(self.dtype))
        if not limits.min <= self.low < self.high <= limits.max + 1:
            raise RangeError(
                f"randint cannot draw {limits.dtype} from {self.low} to below {self.high}.",
                fix="give a high above low, and a dtype that holds both.",
            )
        return super().infer()

    def elements(self, shape: Shape) -> Array:
        draws, count = _draws(self.seed), math.prod(shape)
        numbers = (self.low + _below(self.high - self.low, draws) for _ in range(count))
        return np.fromiter(numbers, np.int64, count).reshape(shape)


@op("randperm", "")
class RandomPermutation:
    """The integers below `n`, in a random order.

    From the second on, each in turn swaps places with itself or an earlier one.

    >>> RandomPermutation(8, seed=3).forward().data.tolist()
    [7, 2, 0, 5, 3, 1, 4, 6]
    """

    n: int
    dtype: int = TypeCode.INT64
    seed: int = 0

    def infer(self) -> VarType:
        if self.n < 1:
            raise RangeError(f"randperm cannot order {self.n} numbers.", fix="give an n above 0.")
        return VarType(integer_dtype(self.dtype), (self.n,))

    def forward(self) -> LoDTensor:
        order, draws = list(range(self.n)), _c_library_draws(self.seed)
        for place in range(1, self.n):
            other = next(draws) % (place + 1)
            order[place], order[other] = order[other], order[place]
        return dense(order, self.infer().dtype)
