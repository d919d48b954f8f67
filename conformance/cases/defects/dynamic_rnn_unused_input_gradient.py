"""A step input that only sets the number of steps contributes a zero gradient.

Fluid 1.8.5 raises "There's no element in the input array" in the backward pass.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 3], "float64", lod_level=1)
w = layers.create_parameter([3], "float64", name="w")
scaled = x * w
rnn = layers.DynamicRNN()
with rnn.block():
    rnn.step_input(scaled)
    memory = rnn.memory(shape=[3], dtype="float64")
    state = memory + w
    rnn.update_memory(memory, state)
    rnn.output(state)
loss = layers.reduce_sum(rnn())
fluid.backward.append_backward(loss)
feed = {"x": casekit.lod(np.ones((4, 3)), [1, 3])}


def model(p):
    return sum(step * p["w"].sum() for step in (1, 1, 2, 3))


casekit.check_parameter_gradients(casekit.start(), feed, loss, model)
