"""Learn to write digits backwards, with an attention decoder. docs/tutorial.md explains it."""

import numpy as np

from reffluid import fluid
from reffluid.fluid import layers

START, END, TOKENS, WIDTH, STEPS = 10, 11, 12, 32, 400
rng = np.random.default_rng(0)
fluid.default_startup_program().random_seed = 1


def sample():
    digits = rng.integers(10, size=rng.integers(1, 7)).tolist()
    return digits, [START, *digits[::-1]], [*digits[::-1], END]


names = "source", "previous", "label"
source, previous, label = (fluid.data(name, [None, 1], "int64", lod_level=1) for name in names)
feeder = fluid.DataFeeder([source, previous, label], fluid.CPUPlace())

gates = layers.fc(layers.embedding(source, [TOKENS, WIDTH]), 3 * WIDTH)
encoded = layers.dynamic_gru(gates, WIDTH)  # a row for each digit
summary = layers.sequence_last_step(encoded)  # a row for each sample


def attend(query, rows):
    spread = layers.sequence_expand_as(query, rows)
    weights = layers.sequence_softmax(layers.reduce_sum(rows * spread, dim=1, keep_dim=True))
    return layers.sequence_pool(rows * weights, "sum"), weights


words = layers.embedding(previous, [TOKENS, WIDTH])
rnn = layers.DynamicRNN()
with rnn.block():
    word = rnn.step_input(words)
    state = rnn.memory(init=summary, need_reorder=True)
    query = layers.fc([word, state], WIDTH, act="tanh")
    context, weights = attend(query, rnn.static_input(encoded))
    rnn.update_memory(state, layers.fc([query, context], WIDTH, act="tanh"))
    rnn.output(layers.fc([context, query], TOKENS, act="softmax"), weights)
predicted, attention = rnn()

predictor = fluid.default_main_program().clone(for_test=True)  # has no loss, so needs no label
loss = layers.mean(layers.cross_entropy(predicted, label))
fluid.optimizer.Adam(layers.polynomial_decay(0.01, STEPS)).minimize(loss)

exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
for step in range(STEPS + 1):
    [cost] = exe.run(feed=feeder.feed([sample() for _ in range(32)]), fetch_list=[loss])
    if step in (0, 10, STEPS):
        print(f"step {step}: loss {float(cost):.1f}")


def reverse(digits):
    said = [START]
    while said[-1] != END and len(said) < 10:
        feed = feeder.feed([(digits, said, [])])
        odds, looks = exe.run(predictor, feed, [predicted, attention], return_numpy=False)
        said.append(int(np.array(odds)[-1].argmax()))
    return said[1:-1], np.array(looks).reshape(-1, len(digits))


answer, looks = reverse([3, 1, 4, 5])
print(answer, "looking at", looks[:-1].argmax(axis=1).tolist())
