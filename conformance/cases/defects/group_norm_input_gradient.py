"""group_norm's input moves the mean and the variance of its group, and its gradient says so.

Fluid 1.8.5 gives another gradient, with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers

WEIGHTS = np.arange(16, dtype="float32").reshape(1, 4, 2, 2) % 5


def layer(w):
    return layers.group_norm(w, 2) * layers.assign(WEIGHTS)


def model(w):
    groups = w.reshape(2, 8)
    centred = groups - groups.mean(1, keepdims=True)
    return (centred / np.sqrt(groups.var(1, keepdims=True) + 1e-5)).reshape(w.shape) * WEIGHTS


casekit.check_each_gradient(("group_norm", [1, 4, 2, 2], layer, model))
