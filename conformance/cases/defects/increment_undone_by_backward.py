"""Appending the backward pass changes no forward result: the counter of a three-step loop
is fetched as 3.

Fluid 1.8.5 runs increment in reverse during the backward pass, so the counter is fetched as
0.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 3)
going = layers.less_than(i, limit)
array = layers.array_write(w, i)
with layers.While(going).block():
    state = layers.tanh(layers.array_read(array, i))
    layers.increment(i)
    layers.array_write(state, i, array)
    layers.less_than(i, limit, cond=going)
loss = layers.reduce_sum(layers.array_read(array, i))
fluid.backward.append_backward(loss)

((steps, _),) = casekit.fetch(casekit.start(), {}, [i])
casekit.close(steps, np.array([3]), "the counter")
