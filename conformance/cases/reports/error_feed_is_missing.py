"""The program needs two inputs and the feed holds only one.
The right result is a short error that names the missing input.

Fluid 1.8.5 raises, but with a message of over 40 lines.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import clear_error, close, fetch, get, lod, start
from paddle.fluid import layers

ids = lod(np.array([[1], [4], [2]], "int64"), [1, 2])
targets = np.ones((2, 3), "float32")

tokens = fluid.data("title_tokens", [None, 1], "int64", lod_level=1)
target = fluid.data("target", [None, 3])
pooled = layers.sequence_pool(layers.embedding(tokens, [5, 3], param_attr="table"), "sum")
loss = layers.reduce_sum(layers.square(pooled - target))

exe = start()
with clear_error("title_tokens"):
    fetch(exe, {"target": targets}, [loss])

# The executor is still usable, and the full feed gives the right loss.
[(got, _)] = fetch(exe, {"title_tokens": ids, "target": targets}, [loss])
table = get("table")
close(got, [((np.array([table[1], table[4] + table[2]]) - 1) ** 2).sum()], "loss")
