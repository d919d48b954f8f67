"""A DynamicRNN inside a DynamicRNN (or a While) can be differentiated.

Fluid 1.8.5 raises "Not all inputs are tensor array" in append_backward when the inner
memory is made from a shape. With memory(init=...) it is right.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 3], "float64", lod_level=2)
w = layers.create_parameter([3], "float64", name="w")
scaled = x * w
outer = layers.DynamicRNN()
with outer.block():
    sentence = outer.step_input(scaled)
    inner = layers.DynamicRNN()
    with inner.block():
        word = inner.step_input(sentence)
        memory = inner.memory(shape=[3], dtype="float64")
        state = memory + word
        inner.update_memory(memory, state)
        inner.output(state)
    outer.output(inner())
loss = layers.reduce_sum(outer())
fluid.backward.append_backward(loss)
rows = np.random.RandomState(0).uniform(-1, 1, (6, 3))
feed = {"x": casekit.lod(rows, [1, 2], [2, 1, 3])}


def model(p):
    return sum(np.cumsum(words * p["w"], 0).sum() for words in np.split(rows, [2, 3]))


casekit.check_parameter_gradients(casekit.start(), feed, loss, model)
