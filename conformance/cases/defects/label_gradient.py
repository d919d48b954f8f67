"""A float label or prior that is computed, as by a teacher network, gets its gradient.

Fluid 1.8.5 drops it, with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers

p = np.array([[0.25, 0.75]], "float32")
casekit.check_each_gradient(
    (
        "cross_entropy",
        [1, 2],
        lambda w: layers.cross_entropy(layers.assign(p), w, soft_label=True),
        lambda w: -w * np.log(p),
    ),
    (
        "sigmoid_cross_entropy_with_logits",
        [1, 2],
        lambda w: layers.sigmoid_cross_entropy_with_logits(layers.assign(p), w),
        lambda w: np.log1p(np.exp(p)) - p * w,
    ),
    (
        "log_loss",
        [2, 1],
        lambda w: layers.log_loss(layers.assign(p.T), w, epsilon=0.0),
        lambda w: -w * np.log(p.T) - (1 - w) * np.log(1 - p.T),
    ),
    (
        "label_smooth",
        [1, 2],
        lambda w: layers.label_smooth(layers.assign(p), w, epsilon=0.5),
        lambda w: (p + w) / 2,
    ),
)
