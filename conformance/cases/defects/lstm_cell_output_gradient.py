"""A loss may read the cell output of dynamic_lstm or dynamic_lstmp, and gets its derivative.

Fluid 1.8.5 drops the gradient of that output, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 4], "float64", lod_level=1)
x.stop_gradient = False
options = {"use_peepholes": False, "dtype": "float64"}
outputs = [
    *layers.dynamic_lstm(x, 4, bias_attr="plain", **options),
    *layers.dynamic_lstmp(x, 4, 1, bias_attr="projected", **options),
]
hidden, cell, projection, projected_cell = map(layers.reduce_sum, outputs)
loss = cell + projected_cell + 0.0 * (hidden + projection)  # Fluid needs both outputs to be read
fluid.backward.append_backward(loss)
row = np.array([[0.3, -0.2, 0.5, 0.1]])


def model(p):
    gates = row + np.concatenate([p["plain"], p["projected"]])
    return (np.tanh(gates[:, 0]) / (1 + np.exp(-gates[:, 1]))).sum()


feed = {"x": casekit.lod(row, [1])}
casekit.check_parameter_gradients(casekit.start(), feed, loss, model, ["plain", "projected"])
