"""A sparse feature is missing for most samples, so the batch has more sequences than rows.
Empty sequences pool to zeros, and the table gets gradients from the rest.

Fluid 1.8.5 refuses a batch that has fewer rows than sequences.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, lod, start
from paddle.fluid import layers

lengths = [0, 2, 0, 0, 1, 0]
ids = np.array([[3], [1], [3]], "int64")
offsets = np.random.RandomState(1).randn(6, 2).astype("float32")

tag = fluid.data("tag", [None, 1], "int64", lod_level=1)
offset = fluid.data("offset", [None, 2])
vectors = layers.embedding(tag, [5, 2], param_attr="table")
pooled = layers.sequence_pool(vectors, "sum")
loss = layers.reduce_sum(layers.square(pooled + offset))
fluid.backward.append_backward(loss)


def model(p):
    groups = np.split(ids[:, 0], np.cumsum(lengths)[:-1])
    sums = np.array([p["table"][group].sum(0) for group in groups])
    return ((sums + offsets) ** 2).sum()


check_parameter_gradients(start(), {"tag": lod(ids, lengths), "offset": offsets}, loss, model)
