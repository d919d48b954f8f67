"""The padding_idx row of an embedding takes no part in the output, so training leaves it
alone.

Fluid 1.8.5 updates that row when is_sparse=True. With is_sparse=False it is right.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

ids = fluid.data("ids", [None, 1], "int64")
rows = layers.embedding(ids, [4, 2], is_sparse=True, padding_idx=3, param_attr="table")
fluid.optimizer.SGD(0.5).minimize(layers.reduce_sum(rows))

exe = casekit.start()
want = casekit.get("table")
want[1] -= 0.5
exe.run(feed={"ids": np.array([[1], [3]], "int64")})
casekit.close(casekit.get("table"), want, "the table after one step")
