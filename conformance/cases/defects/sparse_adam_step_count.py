"""Adam takes the same steps for a sparse embedding as for a dense one.

Fluid 1.8.5 uses the bias correction of step t + 1 at step t when the gradient is sparse, so
the first step is 0.744 of its right size.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

ids = fluid.data("ids", [None, 1], "int64")
rows = layers.embedding(ids, [4, 2], is_sparse=True, param_attr="table")
fluid.optimizer.Adam(0.1).minimize(layers.reduce_sum(rows * rows))

exe = casekit.start()
want = casekit.get("table").astype("float64")
m = v = 0.0
for t, batch in enumerate([[0, 0, 1], [1, 2], [2, 2]], 1):
    exe.run(feed={"ids": np.array(batch, "int64").reshape(-1, 1)})
    gradient = 2 * want * np.bincount(batch, minlength=4)[:, None]
    m = 0.9 * m + 0.1 * gradient
    v = 0.999 * v + 0.001 * gradient**2
    want -= 0.1 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-8)
    casekit.close(casekit.get("table"), want, f"the table after step {t}")
