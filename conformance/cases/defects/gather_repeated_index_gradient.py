"""A row that gather takes several times gets the sum of their gradients.

Fluid 1.8.5 keeps only the last one, with no error, unless it is given overwrite=False.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3, 2], "float64", name="w")
loss = layers.reduce_sum(layers.tanh(layers.gather(w, fluid.data("index", [3], "int64"))))
fluid.backward.append_backward(loss)
index = np.array([2, 0, 2], "int64")


def model(p):
    return np.tanh(p["w"][index]).sum()


casekit.check_parameter_gradients(casekit.start(), {"index": index}, loss, model)
