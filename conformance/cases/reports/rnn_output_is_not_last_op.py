"""A DynamicRNN emits a value, then goes on to compute a further layer that nothing reads.
The loss and gradients are those of the same network without that layer.

Fluid 1.8.5 raises "Tensor not initialized yet" in the backward pass.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, lod, start
from paddle.fluid import layers

lengths = [2, 4, 1]
rows = np.random.RandomState(1).randn(7, 3).astype("float32")

x = fluid.data("x", [None, 3], lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    step = rnn.step_input(x)
    before = rnn.memory(shape=[4])
    state = layers.fc([step, before], 4, act="tanh", param_attr=["w", "u"], bias_attr=False)
    rnn.update_memory(before, state)
    rnn.output(state)
    layers.fc(state, 2, act="sigmoid", param_attr="spare", bias_attr=False)
loss = layers.reduce_sum(layers.square(rnn()))
fluid.backward.append_backward(loss)


def model(p):
    total = 0.0
    for sequence in np.split(rows, np.cumsum(lengths)[:-1]):
        h = np.zeros(4)
        for row in sequence:
            h = np.tanh(row @ p["w"] + h @ p["u"])
            total += (h**2).sum()
    return total


check_parameter_gradients(start(), {"x": lod(rows, lengths)}, loss, model, names=["u", "w"])
