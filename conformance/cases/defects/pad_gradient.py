"""pad's gradient is the part of the output's gradient that lies over the input.

At some widths, Fluid 1.8.5 gives the first elements of a row the gradient of the padding before
them, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([2, 6], "float32", name="w")
weights = np.arange(18, dtype="float32").reshape(2, 9)
loss = layers.reduce_sum(layers.pad(w, [0, 0, 1, 2]) * layers.assign(weights))
fluid.backward.append_backward(loss)


def model(p):
    return (p["w"] * weights[:, 1:7]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
