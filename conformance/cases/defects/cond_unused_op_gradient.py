"""A parameter read only by an unused op in a cond branch has a zero gradient, or is not
listed by append_backward.

Fluid 1.8.5 lists it, and returns an empty tensor when that branch is taken.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers


def taken():
    layers.tanh(u)
    return layers.tanh(w)


w = layers.create_parameter([3], "float64", name="w")
u = layers.create_parameter([3], "float64", name="u")
true = layers.fill_constant([1], "bool", True)
loss = layers.reduce_sum(layers.cond(true, taken, lambda: layers.scale(w, 2.0)))
names = sorted({"w"} | {p.name for p, _ in fluid.backward.append_backward(loss)})
casekit.check_parameter_gradients(casekit.start(), {}, loss, lambda p: np.tanh(p["w"]).sum(), names)
