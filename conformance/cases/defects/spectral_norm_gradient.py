"""Each element of a weight moves its largest singular value, and so all of spectral_norm's result.

Fluid 1.8.5 counts only its effect on the same element of the result, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

WEIGHTS = np.arange(6, dtype="float32").reshape(2, 3)


def model(p):
    return (p["w"] / np.linalg.norm(p["w"], 2) * WEIGHTS).sum()


w = layers.create_parameter([2, 3], "float32", name="w")
loss = layers.reduce_sum(layers.spectral_norm(w, power_iters=30) * layers.assign(WEIGHTS))
fluid.backward.append_backward(loss)
casekit.check_parameter_gradients(casekit.start(), {}, loss, model, names=["w"])
