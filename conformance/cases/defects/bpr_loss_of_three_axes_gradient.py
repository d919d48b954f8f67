"""bpr_loss ranks along the last axis, and has the same gradient however many axes come before it.

Fluid 1.8.5 computes the right loss for three axes, but a wrong gradient, with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers

casekit.check_each_gradient(
    (
        "bpr_loss",
        [2, 2, 3],
        lambda w: layers.bpr_loss(w, layers.zeros([2, 2, 1], "int64")),
        lambda w: np.log1p(np.exp(w[..., 1:] - w[..., :1])).mean(-1),
    )
)
