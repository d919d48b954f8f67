"""State carried through While by assign gets the gradient of the unrolled loop.

Fluid 1.8.5 returns a wrong gradient with no error. layers.while_loop, which is built on
assign, does the same.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
u = layers.create_parameter([3], "float64", name="u")
state = layers.assign(u)
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 3)
going = layers.less_than(i, limit)
with layers.While(going).block():
    layers.assign(layers.tanh(state + w), state)
    layers.increment(i)
    layers.less_than(i, limit, cond=going)
loss = layers.reduce_sum(state)
fluid.backward.append_backward(loss)


def model(p):
    state = p["u"]
    for _ in range(3):
        state = np.tanh(state + p["w"])
    return state.sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
