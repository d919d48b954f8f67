"""clip_by_norm and elementwise_mod pass gradients on.

Fluid 1.8.5 has no rule for them, and treats their results as constants with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers

casekit.check_each_gradient(
    (
        "clip_by_norm",
        [2],
        lambda w: layers.clip_by_norm(w, 0.125),
        lambda w: w * min(1, 0.125 / np.linalg.norm(w)),
    ),
    (
        "elementwise_mod",
        [2],
        lambda w: layers.elementwise_mod(w + 1.5, layers.ones([2], "float32")),
        lambda w: (w + 1.5) % 1,
    ),
)
