"""sequence_pad's pad value gets the gradient of every place that it fills.

Fluid 1.8.5 gives it none, and loses what it gets from its other uses too.
"""

import casekit
from paddle.fluid import layers


def padded_with(w):
    rows = layers.lod_reset(layers.zeros([2, 1], "float32"), target_lod=[0, 2])
    return layers.sequence_pad(rows, w, 5)[0]


casekit.check_each_gradient(("sequence_pad", [1], padded_with, lambda w: 3 * w))
