"""After assign overwrites a variable, earlier readers are differentiated at the old value,
and later readers send gradient to the new value only.

Fluid 1.8.5 differentiates earlier readers at the new value, and also sends the later
gradient to whatever made the old value. It gives no error.
"""

import casekit
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
u = layers.create_parameter([3], "float64", name="u")
value = layers.scale(u, 2.0)
early = value * w
layers.assign(layers.scale(w, 3.0), value)
loss = layers.reduce_sum(early + value)
fluid.backward.append_backward(loss)


def model(p):
    return (2 * p["u"] * p["w"] + 3 * p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {}, loss, model)
