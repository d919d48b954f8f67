"""How far a backend may be from the reference, for the conformance suite and for the tools."""

import numpy as np

from ..core.values import Array

TOLERANCES = {
    ("float32", "value"): 5e-5,
    ("float32", "gradient"): 2e-4,
    ("float64", "value"): 1e-11,
    ("float64", "gradient"): 1e-10,
    ("float64", "finite difference"): 1e-5,
}
"""An element may be off by this much, times its expected size plus its tensor's typical size.

The typical size is the median of the finite sizes, and at least 1. It allows for sums that cancel.
NaN and the infinities must be in the same places. Integers and booleans must be equal.
"""

FLOAT16_TOLERANCE = 4e-3
"""Only the reference computes in float16, but it may round a backend's float32 the other way."""


def wrong_elements(got: Array, want: Array, aspect: str = "value") -> Array:
    if want.dtype.kind != "f" or not want.size:
        return np.asarray(got != want)
    kind = "value" if aspect == "value" else "gradient"  # what is stored follows from gradients
    tolerance = FLOAT16_TOLERANCE if want.itemsize == 2 else TOLERANCES[want.dtype.name, kind]

    def beyond(typical: float) -> Array:
        with np.errstate(all="ignore"):
            margin = tolerance * typical
            close = np.isclose(got.astype(np.float64), want, tolerance, margin, equal_nan=True)
        return np.asarray(~close)

    if not (wrong := beyond(1.0)).any():  # a median is slow, and can only widen the margin
        return wrong
    sizes = np.abs(want[np.isfinite(want)], dtype=np.float64)
    return beyond(max(1.0, float(np.median(sizes)))) if sizes.size else wrong
