"""reduce_sum over all axes has the same gradient with keep_dim as without.

Fluid 1.8.5 gives a wrong one with keep_dim=True, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([2, 3], "float64", name="w")
loss = layers.reduce_sum(layers.tanh(layers.reduce_sum(w, keep_dim=True)))
fluid.backward.append_backward(loss)
casekit.check_parameter_gradients(casekit.start(), {}, loss, lambda p: np.tanh(p["w"].sum()))
