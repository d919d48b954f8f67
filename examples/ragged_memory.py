"""A small RNN learns whether a sequence ends above where it began. To look inside it:

reffluid trace --html trace.html examples/ragged_memory.py
"""

import numpy as np

from reffluid import fluid

layers = fluid.layers
fluid.default_startup_program().random_seed = 3

x = fluid.data("x", [None, 1], lod_level=1)
rises = fluid.data("rises", [None, 1], "int64")

rnn = layers.DynamicRNN()
with rnn.block():
    reading = rnn.step_input(x)
    state = rnn.memory(shape=[4])
    new_state = layers.fc([reading, state], 4, act="tanh")
    rnn.update_memory(state, new_state)
    rnn.output(new_state)

last = layers.sequence_last_step(rnn())
guess = layers.fc(last, 2, act="softmax")
loss = layers.mean(layers.cross_entropy(guess, rises))
fluid.optimizer.Adam(0.05).minimize(loss)

place, rng = fluid.CPUPlace(), np.random.default_rng(0)
exe, feeder = fluid.Executor(place), fluid.DataFeeder([x, rises], place)
exe.run(fluid.default_startup_program())

sequences = [rng.normal(size=(length, 1)) for length in (3, 7, 2, 6, 5)]
batch = feeder.feed([(rows, rows[-1] > rows[0]) for rows in sequences])
for step in range(30):
    [cost] = exe.run(feed=batch, fetch_list=[loss])
    if step % 10 == 9:
        print(f"step {step + 1}: loss {float(cost):.3f}")
