"""A row of softmax_with_cross_entropy whose label is ignore_index has no loss and no gradient.

Fluid 1.8.5 gives it the loss 0 and yet a gradient, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([2, 3], "float64", name="w")
label = fluid.data("label", [2, 1], "int64")
loss = layers.reduce_sum(layers.softmax_with_cross_entropy(w, label, ignore_index=2))
fluid.backward.append_backward(loss)


def model(p):
    return np.log(np.exp(p["w"][0]).sum()) - p["w"][0, 1]


feed = {"label": np.array([[1], [2]], "int64")}
casekit.check_parameter_gradients(casekit.start(), feed, loss, model)
