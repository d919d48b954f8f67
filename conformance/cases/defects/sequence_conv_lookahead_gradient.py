"""sequence_conv's filter gets its derivative when the window starts after the row.

With padding_start > 0, Fluid 1.8.5 gives the filter a wrong gradient, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 2], "float32", lod_level=1)
out = layers.sequence_conv(x, 1, 1, padding_start=1, bias_attr=False, param_attr="w")
loss = layers.reduce_sum(out)
fluid.backward.append_backward(loss)
rows = np.random.RandomState(0).uniform(-1, 1, (5, 2)).astype("float32")


def model(p):
    return (rows[[1, 2, 4]] @ p["w"]).sum()


casekit.check_parameter_gradients(casekit.start(), {"x": casekit.lod(rows, [3, 2])}, loss, model)
