"""The gradient of a product at a zero factor is the product of the other factors.

Fluid 1.8.5 divides the product by each factor, and so returns NaN at the zero.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

w = layers.create_parameter([3], "float64", name="w")
loss = layers.reduce_prod(w)
fluid.backward.append_backward(loss)

exe = casekit.start()
casekit.put("w", np.array([0.0, 2.0, 3.0]))
((got, _),) = casekit.fetch(exe, {}, ["w@GRAD"])
want = casekit.numeric_gradient(np.prod, casekit.get("w"))
casekit.close(got, want, "w@GRAD")
