"""With axis=1, a y of shape [3, 1] lines up with the columns of an x of shape [2, 3], as it
does when x has more dimensions than y. The result has the shape of x.

Fluid 1.8.5 returns shape [3, 2], with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

x = fluid.data("x", [2, 3], "float64")
y = fluid.data("y", [3, 1], "float64")
out = layers.elementwise_add(x, y, axis=1)

feed = {"x": np.arange(6.0).reshape(2, 3), "y": np.array([[10.0], [20.0], [30.0]])}
((got, _),) = casekit.fetch(casekit.start(), feed, [out])
want = feed["x"] + feed["y"].reshape(1, 3)
casekit.close(got, want, "the sum")
