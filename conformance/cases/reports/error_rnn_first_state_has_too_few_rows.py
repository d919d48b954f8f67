"""A DynamicRNN runs over 13 sequences, but its first state has only 11 rows.
The right result is a short error that gives both counts.

Fluid 1.8.5 raises, but with a message of over 40 lines.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import clear_error, fetch, lod, start
from paddle.fluid import layers

lengths = [2] * 13
rows = np.ones((26, 3), "float32")
states = np.zeros((11, 4), "float32")

with clear_error("11", "13"):
    x = fluid.data("x", [None, 3], lod_level=1)
    first = fluid.data("first", [None, 4])
    rnn = layers.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        before = rnn.memory(init=first, need_reorder=True)
        state = layers.fc([step, before], 4, act="tanh")
        rnn.update_memory(before, state)
        rnn.output(state)
    fetch(start(), {"x": lod(rows, lengths), "first": states}, [rnn()])
