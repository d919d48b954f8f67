"""An embedding with is_sparse=True is looked up inside a DynamicRNN step.
One SGD step moves the table exactly as the dense gradient would.

Fluid 1.8.5 raises in the backward pass, because its loops cannot sum a sparse gradient.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, get, lod, numeric_gradient, start
from paddle.fluid import layers

lengths = [3, 1, 4]
words = np.array([[2], [0], [2], [5], [1], [2], [5], [0]], "int64")

word = fluid.data("word", [None, 1], "int64", lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    word_t = rnn.step_input(word)
    before = rnn.memory(shape=[3])
    vector = layers.embedding(word_t, [7, 3], is_sparse=True, param_attr="table")
    state = layers.tanh(vector + layers.fc(before, 3, param_attr="u", bias_attr=False))
    rnn.update_memory(before, state)
    rnn.output(state)
loss = layers.reduce_sum(layers.square(rnn()))
fluid.optimizer.SGD(0.5).minimize(loss)


def model(table, u):
    total = 0.0
    for sequence in np.split(words[:, 0], np.cumsum(lengths)[:-1]):
        h = np.zeros(3)
        for index in sequence:
            h = np.tanh(table[index] + h @ u)
            total += (h**2).sum()
    return total


exe = start()
table, u = get("table"), get("u")
exe.run(feed={"word": lod(words, lengths)})
close(get("table"), table - 0.5 * numeric_gradient(lambda t: model(t, u), table), "table", 1e-3)
close(get("u"), u - 0.5 * numeric_gradient(lambda v: model(table, v), u), "u", 1e-3)
