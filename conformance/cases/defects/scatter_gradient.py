"""What scatter overwrites gets no gradient: a row of its input, or an earlier update of that row.

Fluid 1.8.5 gives both of them one, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([4, 2], "float32", name="w")
u = layers.create_parameter([3, 2], "float32", name="u")
loss = layers.reduce_sum(layers.tanh(layers.scatter(w, fluid.data("index", [3], "int64"), u)))
fluid.backward.append_backward(loss)


def model(p):
    return np.tanh([p["u"][1], p["w"][1], p["u"][2], p["w"][3]]).sum()


feed = {"index": np.array([2, 0, 2], "int64")}
casekit.check_parameter_gradients(casekit.start(), feed, loss, model)
