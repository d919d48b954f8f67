"""When an array slot is written twice, a later read sends gradient to the second value
only.

Fluid 1.8.5 sends it to both values, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
index = layers.fill_constant([1], "int64", 0)
array = layers.array_write(layers.scale(w, 2.0), index)
layers.array_write(layers.tanh(w), index, array)
loss = layers.reduce_sum(layers.array_read(array, index))
fluid.backward.append_backward(loss)


def model(p):
    return np.tanh(p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
