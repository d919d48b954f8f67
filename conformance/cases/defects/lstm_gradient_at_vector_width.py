"""dynamic_lstm has the same, right gradient at every hidden size.

In float32, with a hidden size that is a multiple of 8, Fluid 1.8.5 takes an AVX kernel that loses
the gradient of the cell state. The candidate, input and forget gates then get none, with no error.
At size 7, or in float64, it is right.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, lod, start
from paddle.fluid import layers

HIDDEN, LENGTHS = 8, [3, 2]

x = fluid.data("x", [None, 4 * HIDDEN], lod_level=1)
hidden, _ = layers.dynamic_lstm(x, 4 * HIDDEN, param_attr="w", bias_attr="b", use_peepholes=False)
loss = layers.reduce_sum(hidden)
fluid.backward.append_backward(loss)
rows = np.random.RandomState(1).randn(sum(LENGTHS), 4 * HIDDEN).astype("float32")


def model(p):
    total = 0.0
    for sequence in np.split(rows, np.cumsum(LENGTHS)[:-1]):
        h = c = np.zeros(HIDDEN)
        for row in sequence:
            gates = (row + h @ p["w"] + p["b"]).reshape(4, HIDDEN)
            keep, forget, show = 1 / (1 + np.exp(-gates[1:]))
            c = keep * np.tanh(gates[0]) + forget * c
            h = show * np.tanh(c)
            total += h.sum()
    return total


check_parameter_gradients(start(), {"x": lod(rows, LENGTHS)}, loss, model)
