"""A loss may read the softmax of softmax_with_cross_entropy, or the length from `norm`.

Fluid 1.8.5 drops the gradients of both, with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers


def loss_and_softmax(w):
    label = layers.zeros([1, 1], "int64")
    loss, softmax = layers.softmax_with_cross_entropy(w, label, return_softmax=True)
    return loss + layers.slice(softmax, [1], [0], [1])


def direction_and_length(w):
    direction = layers.l2_normalize(w, 0)
    length = w.block.var(w.block.ops[-1].output("Norm")[0])
    return direction + length


casekit.check_each_gradient(
    (
        "softmax_with_cross_entropy",
        [1, 2],
        loss_and_softmax,
        lambda w: np.log(np.exp(w).sum()) - w[0, 0] + np.exp(w[0, 0]) / np.exp(w).sum(),
    ),
    ("norm", [2], direction_and_length, lambda w: w / np.linalg.norm(w) + np.linalg.norm(w)),
)
