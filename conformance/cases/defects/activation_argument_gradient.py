"""An activation's gradient is its derivative for any arguments, and on both sides of its threshold.

Fluid 1.8.5 is wrong, with no error, for hard_swish whose threshold is not its scale, and for
soft_relu and mish beyond their thresholds.
"""

import casekit
import numpy as np
from paddle.fluid import layers


def mish(x):
    return x * np.tanh(np.where(x > 1, x, np.where(x < -1, np.exp(x), np.log1p(np.exp(x)))))


casekit.check_each_gradient(
    (
        "hard_swish",
        [8],
        lambda w: layers.hard_swish(w * 10.0, 6.0, 1.5),
        lambda w: 10 * w * np.clip(10 * w + 3, 0, 6) / 1.5,
    ),
    (
        "soft_relu",
        [8],
        lambda w: layers.soft_relu(w - 3.0, 2.0),
        lambda w: np.log1p(np.exp(np.clip(w - 3, -2, 2))),
    ),
    ("mish", [8], lambda w: layers.mish(w - 2.0, 1.0), lambda w: mish(w - 2)),
)
