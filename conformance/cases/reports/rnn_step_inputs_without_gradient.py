"""A DynamicRNN steps over word ids, per-word gates and targets, none of which has a gradient,
and looks the words up inside the step. The table and the weights still get their gradients.

The fault to catch is a loop's backward pass that demands a gradient for every step input. Fluid
1.8.5 passes.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, lod, start
from paddle.fluid import layers

lengths = [3, 1, 4]
rng = np.random.RandomState(1)
words = rng.randint(0, 5, (8, 1)).astype("int64")
gates = rng.rand(8, 1).astype("float32")
targets = rng.randn(8, 3).astype("float32")

word = fluid.data("word", [None, 1], "int64", lod_level=1)
gate = fluid.data("gate", [None, 1], lod_level=1)
target = fluid.data("target", [None, 3], lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    word_t, gate_t, target_t = [rnn.step_input(v) for v in (word, gate, target)]
    before = rnn.memory(shape=[3])
    vector = layers.embedding(word_t, [5, 3], param_attr="table")
    mixed = layers.fc(before, 3, param_attr="u", bias_attr=False)
    state = layers.tanh(layers.elementwise_mul(vector, gate_t, axis=0) + mixed)
    rnn.update_memory(before, state)
    rnn.output(layers.square(state - target_t))
loss = layers.reduce_sum(rnn())
fluid.backward.append_backward(loss)


def model(p):
    total = 0.0
    for sequence in np.split(np.arange(8), np.cumsum(lengths)[:-1]):
        h = np.zeros(3)
        for i in sequence:
            h = np.tanh(p["table"][words[i, 0]] * gates[i] + h @ p["u"])
            total += ((h - targets[i]) ** 2).sum()
    return total


feed = {"word": lod(words, lengths), "gate": lod(gates, lengths), "target": lod(targets, lengths)}
check_parameter_gradients(start(), feed, loss, model)
