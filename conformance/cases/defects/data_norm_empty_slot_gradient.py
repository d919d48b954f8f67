"""An empty slot of data_norm gives zeros whatever else it holds, so none of that has a gradient.

Fluid 1.8.5 passes one on unless `enable_scale_and_shift` is set, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 2])
x.stop_gradient = False
y = layers.data_norm(x, slot_dim=2)
fluid.backward.append_backward(layers.reduce_sum(y))

exe = fluid.Executor(casekit.PLACE)
exe.run(fluid.default_startup_program())
feed = {"x": np.array([[0, 5], [1, 5]], "float32")}
(got, _), (gradient, _) = casekit.fetch(exe, feed, [y, "x@GRAD"])
casekit.close(got, [[0, 0], [1, 5]], "y")
casekit.close(gradient[:, 1], [0, 1], "x@GRAD")
