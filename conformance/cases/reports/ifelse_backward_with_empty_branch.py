"""IfElse sends rows through one of two layers. In some batches a branch gets no row;
its weights then have a zero gradient and the other branch is unaffected.

The fault to catch is a backward pass that fails on the branch that did not run. Fluid 1.8.5
passes.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

x = fluid.data("x", [None, 3])
side = fluid.data("side", [None, 1])
hidden = layers.fc(x, 3, param_attr="shared", bias_attr=False)
positive = side > layers.fill_constant([1], "float32", 0.0)
choice = layers.IfElse(positive)
with choice.true_block():
    choice.output(layers.fc(choice.input(hidden), 2, act="tanh", param_attr="a", bias_attr=False))
with choice.false_block():
    choice.output(layers.fc(choice.input(hidden), 2, param_attr="b", bias_attr=False))
[merged] = choice()
loss = layers.reduce_sum(layers.square(merged))
fluid.backward.append_backward(loss)

exe = start(scale=1.0)
rows = np.random.RandomState(1).randn(4, 3).astype("float32")
for signs in [[1, -1, -1, 1], [-1, -1, -1, -1], [1, 1, 1, 1]]:
    sides = np.array(signs, "float32").reshape(4, 1)

    def model(p):
        h = rows @ p["shared"]
        return (np.where(sides > 0, np.tanh(h @ p["a"]), h @ p["b"]) ** 2).sum()

    check_parameter_gradients(exe, {"x": rows, "side": sides}, loss, model)
