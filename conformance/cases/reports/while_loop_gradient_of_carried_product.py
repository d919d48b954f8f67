"""while_loop multiplies a carried vector by a parameter three times. The backward pass needs
the value the vector had in each round, not its last value.

Fluid 1.8.5 gives the parameter a wrong gradient, with no error.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

values = np.array([1.5, -2.0, 0.75], "float32")

x = fluid.data("x", [3])
seed = layers.create_parameter([3], "float32", name="seed")
rate = layers.create_parameter([3], "float32", name="rate")
count = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 3)


def body(i, value):
    return [layers.increment(i, in_place=False), value * rate]


_, result = layers.while_loop(lambda i, value: i < limit, body, [count, x + seed])
loss = layers.reduce_sum(result)
fluid.backward.append_backward(loss)


def model(p):
    return ((values + p["seed"]) * p["rate"] ** 3).sum()


check_parameter_gradients(start(scale=1.5), {"x": values}, loss, model)
