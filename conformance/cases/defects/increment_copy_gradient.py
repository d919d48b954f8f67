"""increment(x, in_place=False) is x + step, so the gradient passes through unchanged.

Fluid 1.8.5 drops the gradient along that path, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([1], "float64", name="w")
shifted = layers.increment(layers.tanh(w), 1.0, in_place=False)
loss = layers.reduce_sum(shifted * shifted + w)
fluid.backward.append_backward(loss)


def model(p):
    return ((np.tanh(p["w"]) + 1) ** 2 + p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
