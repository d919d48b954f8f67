"""A loss with several elements is differentiated as its sum.

Fluid 1.8.5 seeds the backward pass with a single 1. Elementwise ops broadcast it and give
the gradient of the sum, but an activation returns a gradient of shape [1], with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
loss = layers.tanh(w)
fluid.backward.append_backward(loss)

exe = casekit.start()
((got, _),) = casekit.fetch(exe, {}, ["w@GRAD"])
want = casekit.numeric_gradient(lambda value: np.tanh(value).sum(), casekit.get("w"))
casekit.close(got, want, "w@GRAD")
