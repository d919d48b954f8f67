"""A While advances its counter before it writes, so slot 0 of the array is never written.
Reading that slot is a mistake, and the right result is a short error.

Fluid 1.8.5 raises, but with a message of over 40 lines.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import clear_error, fetch, start
from paddle.fluid import layers

values = np.ones((2, 3), "float32")

with clear_error():
    x = fluid.data("x", [2, 3])
    history = layers.create_array("float32")
    i = layers.fill_constant([1], "int64", 0)
    limit = layers.fill_constant([1], "int64", 3)
    going = layers.less_than(i, limit)
    with layers.While(going).block():
        layers.increment(i)
        layers.array_write(layers.scale(x, 2.0), i, history)
        layers.less_than(i, limit, cond=going)
    oldest = layers.array_read(history, layers.fill_constant([1], "int64", 0))
    fetch(start(), {"x": values}, [layers.reduce_sum(oldest)])
