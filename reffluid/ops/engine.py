"""Fluid's random numbers, bit for bit. Nearly all come from the "minimal standard" generator.

Each op starts an engine of its own from its `seed`. Seed 0 asks for a fresh one on every run.
"""

from collections.abc import Iterator

import numpy as np

from ..core.errors import DTypeError
from ..core.types import FLOAT32
from ..core.values import Array

MODULUS = 2**31 - 1
MULTIPLIER = 48271
RANGE = MODULUS - 1


class Engine:
    """The states s, s * 48271, s * 48271**2, ... modulo 2**31 - 1, and numbers made from them.

    s is the seed, which is not itself used. With d = state - 1 and R = 2**31 - 2, a uniform float32
    is float32(d) / float32(R), and a float64 is (d1 + d2 * R) / R**2 from two states; one that
    rounds to 1 becomes the number below 1. Normal numbers come in pairs: x and y are 2u - 1 for
    two uniforms, drawn again until 0 < r = x*x + y*y <= 1, and give y * m and then x * m, where
    m = sqrt(-2 * log(r) / r).

    >>> Engine(1).states(3).tolist()
    [48271, 182605794, 1291394886]
    """

    def __init__(self, seed: int) -> None:
        self.state = _chosen(seed) % MODULUS or 1

    def states(self, count: int) -> Array:
        states, known = np.empty(count + 1, np.int64), 1
        states[0] = self.state
        while known <= count:  # jumping ahead by as many as are known doubles them
            more = min(known, count + 1 - known)
            states[known : known + more] = states[:more] * pow(MULTIPLIER, known, MODULUS) % MODULUS
            known += more
        self.state = int(states[count])
        return states[1:]

    def uniform(self, count: int, dtype: np.dtype) -> Array:
        """Numbers in [0, 1). A float32 takes one state, and a float64 two."""
        if dtype.kind != "f":
            raise DTypeError(
                f"random numbers are drawn as floats, not as {dtype}.",
                fix="draw float32, and convert with layers.cast.",
            )
        if dtype == FLOAT32:
            numbers = (self.states(count) - 1).astype(dtype) / np.float32(RANGE)
        else:
            low, high = (self.states(2 * count) - 1.0).reshape(count, 2).T
            numbers = (low + high * RANGE) / float(RANGE) ** 2
        return np.minimum(numbers, np.nextafter(dtype.type(1), dtype.type(0)))

    def normal(self, count: int, dtype: np.dtype) -> Array:
        """Standard normal numbers, two from each point that falls inside the unit circle."""
        numbers = np.zeros(0, dtype)
        while len(numbers) < count:
            pairs = (count - len(numbers) + 1) // 2
            x, y = (2 * self.uniform(2 * pairs, dtype) - 1).reshape(pairs, 2).T
            radius = x * x + y * y
            inside = (radius > 0) & (radius <= 1)
            x, y, radius = x[inside], y[inside], radius[inside]
            factor = np.sqrt(-2 * np.log(radius.astype(np.float64)).astype(dtype) / radius)
            numbers = np.concatenate([numbers, np.stack([y * factor, x * factor], 1).ravel()])
        return numbers[:count]


def twister_uniforms(seed: int) -> Iterator[float]:
    """Numbers in [0, 1) from the 64-bit Mersenne Twister, with which Fluid samples classes.

    >>> round(next(twister_uniforms(5489)) * 2**64, -6)  # the generator's published first output
    1.4514284786278e+19
    """
    size, lag, low_bits = 312, 156, 2**31 - 1
    state = [_chosen(seed)]
    while len(state) < size:
        state.append((6364136223846793005 * (state[-1] ^ state[-1] >> 62) + len(state)) % 2**64)
    while True:
        for k in range(size):
            joined = state[k] & ~low_bits | state[(k + 1) % size] & low_bits
            word = state[(k + lag) % size] ^ joined >> 1 ^ (joined & 1) * 0xB5026F5AA96619E9
            state[k] = word
            word ^= word >> 29 & 0x5555555555555555
            word ^= word << 17 & 0x71D67FFFEDA60000
            word ^= word << 37 & 0xFFF7EEE000000000
            yield min((word ^ word >> 43) / 2**64, 1 - 2**-53)


def _chosen(seed: int) -> int:
    return seed % 2**32 if seed else int(np.random.default_rng().integers(1, MODULUS))
