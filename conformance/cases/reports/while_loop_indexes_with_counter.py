"""while_loop walks over the columns of a fed matrix with ids[:, i] and adds up their one-hot
codes. Each round sees its own column, so the result counts the ids in each row.

Fluid 1.8.5 gives wrong counts, with no error.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, start
from paddle.fluid import layers

ids = fluid.data("ids", [None, None], "int64")
width = layers.shape(ids)[1]
column = layers.fill_constant([1], "int32", 0)
counts = layers.fill_constant_batch_size_like(ids, [-1, 6], "float32", 0.0)


def body(i, seen):
    return [i + 1, seen + fluid.one_hot(ids[:, i], 6)]


_, counts = layers.while_loop(lambda i, seen: i < width, body, [column, counts])

exe = start()
rng = np.random.RandomState(1)
for shape in [(3, 5), (2, 2), (4, 7)]:
    batch = rng.randint(0, 6, shape).astype("int64")
    [(got, _)] = fetch(exe, {"ids": batch}, [counts])
    close(got, [np.bincount(row, minlength=6) for row in batch], f"counts for {shape}")
