"""A program with dropout inside a DynamicRNN is cloned for testing after minimize.
The clone drops nothing, computes the plain forward loss, and leaves the weights alone.

The fault to catch is a clone that keeps training ops, or leaves dropout on inside the loop.
Fluid 1.8.5 passes.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, get, lod, start
from paddle.fluid import layers

lengths = [2, 4, 1]
rows = np.random.RandomState(1).randn(7, 3).astype("float32")

x = fluid.data("x", [None, 3], lod_level=1)
rnn = layers.DynamicRNN()
with rnn.block():
    step = rnn.step_input(x)
    before = rnn.memory(shape=[4])
    state = layers.fc([step, before], 4, act="tanh", param_attr=["w", "u"], bias_attr=False)
    state = layers.dropout(state, 0.5, dropout_implementation="upscale_in_train")
    rnn.update_memory(before, state)
    rnn.output(state)
loss = layers.reduce_sum(layers.square(rnn()))
fluid.optimizer.Adam(0.1).minimize(loss)
testing = fluid.default_main_program().clone(for_test=True)

exe = start()
feed = {"x": lod(rows, lengths)}
exe.run(feed=feed)
w, u = get("w"), get("u")
want = 0.0
for sequence in np.split(rows, np.cumsum(lengths)[:-1]):
    h = np.zeros(4)
    for row in sequence:
        h = np.tanh(row @ w + h @ u)
        want += (h**2).sum()

for _ in range(2):
    [(got, _)] = fetch(exe, feed, [loss], testing)
    close(got, [want], "test loss")
close(get("w"), w, "w after testing", 0)
close(get("u"), u, "u after testing", 0)
