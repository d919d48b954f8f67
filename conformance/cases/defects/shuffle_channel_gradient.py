"""shuffle_channel's gradient goes back to the channel that each value came from.

Fluid 1.8.5 shuffles it forward once more, with no error. That is the same only where the number of
channels is the square of `group`.
"""

import casekit
import numpy as np
from paddle.fluid import layers

WEIGHTS = np.arange(6, dtype="float32").reshape(1, 6, 1, 1)

casekit.check_each_gradient(
    (
        "shuffle_channel",
        [1, 6, 1, 1],
        lambda w: layers.shuffle_channel(w, 2) * layers.assign(WEIGHTS),
        lambda w: w[:, [0, 3, 1, 4, 2, 5]] * WEIGHTS,
    )
)
