"""The inverse error function, rounded at each step as Fluid rounds it.

This is the central branch of Wichura's algorithm AS 241 for normal quantiles: a quotient of two
polynomials, whose coefficients are listed from the highest power down.
"""

import math

import numpy as np

from ..core.values import Array

NUMERATOR = (
    2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
    13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608,
)  # fmt: skip
DENOMINATOR = (
    5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
    5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0,
)  # fmt: skip


def inverse_erf(x: Array) -> Array:
    """Good to 1e-5 for x from -0.955 to 0.955, which two standard deviations need, and no further.

    >>> [round(math.erf(y), 6) for y in inverse_erf(np.array([-0.95, 0.0, 0.5]))]
    [-0.95, 0.0, 0.5]
    """
    r = (0.180625 - 0.25 * np.square(x, dtype=np.float64)).astype(x.dtype)
    numerator = np.polyval((np.array(NUMERATOR) / math.sqrt(8)).astype(x.dtype), r)
    return x * numerator / np.polyval(np.array(DENOMINATOR, x.dtype), r)
