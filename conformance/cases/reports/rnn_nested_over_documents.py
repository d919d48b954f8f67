"""An outer DynamicRNN steps over each document's sentences; an inner one reads a sentence's
words. Both have a memory. The loss and gradients match two plain nested loops.

Fluid 1.8.5 raises "Not all inputs are tensor array" in append_backward.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, lod, start
from paddle.fluid import layers

sentences, words = [2, 1, 3], [2, 3, 1, 2, 4, 1]
rows = np.random.RandomState(1).randn(13, 3).astype("float32")

x = fluid.data("x", [None, 3], lod_level=2)


def encode(sentence):
    inner = layers.DynamicRNN()
    with inner.block():
        word = inner.step_input(sentence)
        before = inner.memory(shape=[2])
        h = layers.fc([word, before], 2, act="tanh", param_attr=["w", "u"], bias_attr=False)
        inner.update_memory(before, h)
        inner.output(h)
    return layers.sequence_last_step(inner())


outer = layers.DynamicRNN()
with outer.block():
    summary = encode(outer.step_input(x))
    before = outer.memory(shape=[2])
    g = layers.fc([summary, before], 2, act="tanh", param_attr=["a", "b"], bias_attr=False)
    outer.update_memory(before, g)
    outer.output(g)
loss = layers.reduce_sum(outer())
fluid.backward.append_backward(loss)


def model(p):
    pieces = iter(np.split(rows, np.cumsum(words)[:-1]))
    total = 0.0
    for count in sentences:
        g = np.zeros(2)
        for _ in range(count):
            h = np.zeros(2)
            for row in next(pieces):
                h = np.tanh(row @ p["w"] + h @ p["u"])
            g = np.tanh(h @ p["a"] + g @ p["b"])
            total += g.sum()
    return total


check_parameter_gradients(start(scale=1.0), {"x": lod(rows, sentences, words)}, loss, model)
