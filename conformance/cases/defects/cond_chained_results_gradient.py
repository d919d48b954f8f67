"""A cond branch may compute one of its results from another, at no cost to the other branch.

Fluid 1.8.5 then loses the gradient of the other branch's second result, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers


def not_taken():
    first = layers.tanh(hidden)
    return first, first * 0.5


w = layers.create_parameter([3], "float64", name="w")
hidden = layers.tanh(w)
false = layers.fill_constant([1], "bool", False)
first, second = layers.cond(false, not_taken, lambda: (layers.tanh(hidden), w * 0.5))
loss = layers.reduce_sum(first + second)
fluid.backward.append_backward(loss)


def model(p):
    return (np.tanh(np.tanh(p["w"])) + 0.5 * p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
