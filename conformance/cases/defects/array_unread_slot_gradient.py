"""An array slot that is written and never read contributes a zero gradient.

Fluid 1.8.5 raises "Tensor holds no memory" in the backward pass if a later slot is read.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
first = layers.fill_constant([1], "int64", 0)
second = layers.fill_constant([1], "int64", 1)
array = layers.array_write(layers.scale(w, 2.0), first)
layers.array_write(layers.tanh(w), second, array)
loss = layers.reduce_sum(layers.array_read(array, second))
fluid.backward.append_backward(loss)


def model(p):
    return np.tanh(p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
