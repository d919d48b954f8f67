"""Two step inputs whose sequence lengths differ raise a clear error.

Fluid 1.8.5 cuts the second input by the lengths of the first and returns a result.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 3], "float64", lod_level=1)
y = fluid.data("y", [None, 3], "float64", lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    rnn.output(rnn.step_input(x) + rnn.step_input(y))
out = rnn()

exe = casekit.start()
feed = {"x": casekit.lod(np.ones((4, 3)), [1, 3]), "y": casekit.lod(np.ones((4, 3)), [3, 1])}
with casekit.clear_error():
    casekit.fetch(exe, feed, [out])
