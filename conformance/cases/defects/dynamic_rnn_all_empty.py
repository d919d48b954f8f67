"""A batch of nothing but empty sequences gives an output with no rows and the same LoD.

Fluid 1.8.5 crashes with a segmentation fault. A batch in which only some sequences are
empty works.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [None, 3], "float64", lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    rnn.output(layers.tanh(rnn.step_input(x)))
out = rnn()

sizes = [0, 0]
rows = np.ones((sum(sizes), 3))
((got, lengths),) = casekit.fetch(casekit.start(), {"x": casekit.lod(rows, sizes)}, [out])
casekit.close(got, np.tanh(rows), "the output")
assert lengths == [sizes], lengths
