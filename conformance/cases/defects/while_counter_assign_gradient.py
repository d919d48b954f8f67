"""A loop counter advanced by assign(i + 1, i) gives the same gradient as one advanced by
increment.

Fluid 1.8.5 can rewind only increment, so every backward step uses the final index and the
gradient is wrong, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 3)
going = layers.less_than(i, limit)
array = layers.array_write(layers.tanh(w), i)
with layers.While(going).block():
    state = layers.array_read(array, i) + w
    layers.assign(i + 1, i)
    layers.array_write(layers.tanh(state), i, array)
    layers.less_than(i, limit, cond=going)
loss = layers.reduce_sum(layers.array_read(array, i))
fluid.backward.append_backward(loss)


def model(p):
    state = np.tanh(p["w"])
    for _ in range(3):
        state = np.tanh(state + p["w"])
    return state.sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
