"""The inverse error function, rounded at each step as Fluid rounds it.

This is Wichura's algorithm AS 241 for normal quantiles (Applied Statistics 37, 1988), without its
branch for the far tails. Each polynomial lists its coefficients from the highest power down.
"""

import math

import numpy as np

from ..core.values import Array

CENTRE_ABOVE = (
    2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
    13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608,
)  # fmt: skip
CENTRE_BELOW = (
    5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
    5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0,
)  # fmt: skip
TAIL_ABOVE = (
    7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
    1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055,
    4.6303378461565452959, 1.42343711074968357734,
)  # fmt: skip
TAIL_BELOW = (
    1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
    0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494,
    2.05319162663775882187, 1.0,
)  # fmt: skip


def inverse_erf(x: Array) -> Array:
    """For x no nearer to -1 or 1 than 3e-11. It works in the dtype of x.

    >>> [round(math.erf(y), 12) for y in inverse_erf(np.array([-0.95, 0.0, 0.5]))]
    [-0.95, 0.0, 0.5]
    """
    wide = x.astype(np.float64)
    r = (0.180625 - 0.25 * wide * wide).astype(x.dtype)
    centre = x * _polynomial(CENTRE_ABOVE, r, 1 / math.sqrt(8)) / _polynomial(CENTRE_BELOW, r)
    root = np.sqrt(x.dtype.type(math.log(2)) - np.log(1 - abs(wide))).astype(x.dtype)
    r = (root.astype(np.float64) - 1.6).astype(x.dtype)
    tail = _polynomial(TAIL_ABOVE, r) / _polynomial(TAIL_BELOW, r, math.sqrt(2))
    return np.where(abs(wide) <= 0.85, centre, np.copysign(tail, x))


def _polynomial(coefficients: tuple[float, ...], x: Array, factor: float = 1.0) -> Array:
    return np.polyval((factor * np.array(coefficients)).astype(x.dtype), x)
