"""A StaticRNN step uses a tensor computed outside it twice, as attention keys and as values.
The gradient from every step and both uses reaches the weights that made that tensor.

Fluid 1.8.5 raises in append_backward, because no step input needs a gradient.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

rng = np.random.RandomState(1)
steps = rng.randn(4, 2, 3).astype("float32")
notes = rng.randn(5, 3).astype("float32")

x = fluid.data("x", [4, 2, 3])
bank = layers.fc(fluid.data("notes", [5, 3]), 3, param_attr="k", bias_attr=False)
first = layers.fill_constant([2, 3], "float32", 0.1)


def cell(step, before):
    query = step + layers.fc(before, 3, param_attr="u", bias_attr=False)
    return layers.matmul(layers.softmax(layers.matmul(query, bank, transpose_y=True)), bank)


rnn = layers.StaticRNN()
with rnn.step():
    step = rnn.step_input(x)
    before = rnn.memory(init=first)
    state = cell(step, before)
    rnn.update_memory(before, state)
    rnn.step_output(state)
states = rnn()
loss = layers.reduce_sum(layers.square(states))
fluid.backward.append_backward(loss)


def model(p):
    keys, h, total = notes @ p["k"], np.full((2, 3), 0.1), 0.0
    for row in steps:
        weights = np.exp((row + h @ p["u"]) @ keys.T)
        h = (weights / weights.sum(1, keepdims=True)) @ keys
        total += (h**2).sum()
    return total


check_parameter_gradients(start(), {"x": steps, "notes": notes}, loss, model)
