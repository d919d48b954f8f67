"""An op in a loop body whose result is never used changes no gradient.

Fluid 1.8.5 raises "Tensor not initialized yet" in the backward pass if that op is the only
reader, in the body, of an outer variable that needs a gradient.
"""

import casekit
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
u = layers.create_parameter([3], "float64", name="u")
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 2)
going = layers.less_than(i, limit)
array = layers.array_write(u, i)
with layers.While(going).block():
    layers.tanh(u)
    state = layers.array_read(array, i) * w
    layers.increment(i)
    layers.array_write(state, i, array)
    layers.less_than(i, limit, cond=going)
loss = layers.reduce_sum(layers.array_read(array, i))
fluid.backward.append_backward(loss)


def model(p):
    return (p["u"] * p["w"] ** 2).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
