"""Each Switch branch computes its own layer and assigns it to one outer variable.
The branch that ran gets its gradient and the other gets zeros.

The fault to catch is a gradient that is lost at the assignment, or sent to both branches. Fluid
1.8.5 passes.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import check_parameter_gradients, start
from paddle.fluid import layers

x = fluid.data("x", [4, 3])
task = fluid.data("task", [1], "int64")
is_first = layers.equal(task, layers.fill_constant([1], "int64", 0))
hidden = layers.fc(x, 3, param_attr="shared", bias_attr=False)
out = layers.create_tensor("float32")
with layers.Switch() as switch:
    with switch.case(is_first):
        layers.assign(layers.fc(hidden, 2, act="tanh", param_attr="a", bias_attr=False), out)
    with switch.default():
        layers.assign(layers.fc(hidden, 2, param_attr="b", bias_attr=False), out)
loss = layers.reduce_sum(layers.square(out))
fluid.backward.append_backward(loss)

exe = start(scale=1.0)
rows = np.random.RandomState(1).randn(4, 3).astype("float32")
for number in [0, 1, 0]:

    def model(p):
        h = rows @ p["shared"]
        return ((np.tanh(h @ p["a"]) if number == 0 else h @ p["b"]) ** 2).sum()

    check_parameter_gradients(exe, {"x": rows, "task": np.array([number], "int64")}, loss, model)
