"""while_loop carries two differentiable values, and the loss reads only one of them.
The other one does not disturb the backward pass.

Fluid 1.8.5 raises "Tensor holds no memory" in the backward pass.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

values = np.array([1.5, -2.0, 0.75], "float32")

x = fluid.data("x", [3])
w = layers.create_parameter([3], "float32", name="w")
count = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 4)


def body(i, total, side):
    return [layers.increment(i, in_place=False), total + layers.tanh(w * x), side * 0.5 + w]


state = [count, w * 2.0, w * 3.0]
state = layers.while_loop(lambda i, total, side: i < limit, body, state)
loss = layers.reduce_sum(state[1])
fluid.backward.append_backward(loss)


def model(p):
    return (2 * p["w"] + 4 * np.tanh(p["w"] * values)).sum()


check_parameter_gradients(start(), {"x": values}, loss, model)
