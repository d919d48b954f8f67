"""A cond branch uses some scores only to pick a row with argmax, so no gradient flows to them.
The table that the row comes from still gets its gradient, whichever branch runs.

Fluid 1.8.5 raises in the backward pass, because the gradient of the scores "is not
initialized".
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

rows = np.random.RandomState(1).randn(4, 3).astype("float32")

x = fluid.data("x", [4, 3])
flag = fluid.data("flag", [1], "bool")
table = layers.create_parameter([5, 2], "float32", name="table")
scores = layers.tanh(layers.fc(x, 5, param_attr="w", bias_attr=False))


def pick():
    chosen = layers.gather(table, layers.argmax(scores, axis=1), overwrite=False)
    return layers.reduce_sum(layers.square(chosen))


loss = layers.cond(flag, pick, lambda: layers.reduce_sum(table)) * 2.0
fluid.backward.append_backward(loss)

exe = start()
for picking in [True, False]:

    def model(p):
        chosen = p["table"][(rows @ p["w"]).argmax(1)]
        return 2 * ((chosen**2).sum() if picking else p["table"].sum())

    feed = {"x": rows, "flag": np.array([picking])}
    check_parameter_gradients(exe, feed, loss, model, names=["table"])
