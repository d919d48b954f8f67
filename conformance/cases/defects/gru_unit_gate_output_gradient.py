"""A loss may read gru_unit's second and third outputs, and gets their derivatives.

Fluid 1.8.5 drops the gradients of both, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = layers.create_parameter([1, 3], "float64", name="x")
h = layers.create_parameter([1, 1], "float64", name="h")
outputs = layers.gru_unit(x, h, 3, param_attr="w", bias_attr=False)
loss = layers.sums([layers.reduce_sum(output) for output in outputs])
fluid.backward.append_backward(loss)


def model(p):
    x, h, w = p["x"][0], p["h"].item(), p["w"][0]
    update, reset = 1 / (1 + np.exp(-x[:2] - h * w[:2]))
    candidate = np.tanh(x[2] + reset * h * w[2])
    hidden = (1 - update) * h + update * candidate
    return hidden + reset * h + (update + reset + candidate)


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
