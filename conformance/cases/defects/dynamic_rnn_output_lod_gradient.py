"""The output of a DynamicRNN can be differentiated through any op, such as a slice of its
rows.

Fluid 1.8.5 raises "Input should be a LoDTensor" in the backward pass when the gradient
comes back without LoD, as it does from slice and from the right side of matmul.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 3], "float64", lod_level=1)
w = layers.create_parameter([3], "float64", name="w")
rnn = layers.DynamicRNN()
with rnn.block():
    rnn.output(layers.tanh(rnn.step_input(x) * w))
loss = layers.reduce_sum(layers.slice(rnn(), axes=[0], starts=[0], ends=[2]))
fluid.backward.append_backward(loss)
rows = np.random.RandomState(0).uniform(-1, 1, (4, 3))
feed = {"x": casekit.lod(rows, [1, 3])}


def model(p):
    return np.tanh(rows[:2] * p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), feed, loss, model)
