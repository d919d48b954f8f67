"""Answer questions about a table, by attending over its rows inside a DynamicRNN.

Each sample is a table of (key, value) rows and a sequence of keys to look up. Tables and
questions both vary in length, and nothing is padded or masked: the LoD says which rows belong
together. Each step asks for the key of the step before, so the decoder needs its state too.
"""

import numpy as np

from reffluid import fluid

layers = fluid.layers

KEYS, VALUES, WIDTH = 8, 10, 16

rng = np.random.default_rng(0)


def sample():
    keys = rng.permutation(KEYS)[: rng.integers(2, 7)]
    values = rng.integers(VALUES, size=len(keys))
    asked = rng.integers(len(keys), size=rng.integers(2, 6))
    answers = [VALUES, *values[asked[:-1]]]  # the first step has nothing to answer yet
    return keys, values, keys[asked], answers


def attend(query, keys, values):
    """One query per table in, and one mixture of that table's values out."""
    spread = layers.sequence_expand_as(query, keys)
    weights = layers.sequence_softmax(layers.reduce_sum(keys * spread, dim=1, keep_dim=True))
    return layers.sequence_pool(values * weights, "sum")


def decoder(keys, values, questions):
    rnn = layers.DynamicRNN()
    with rnn.block():
        question = rnn.step_input(questions)
        # Static inputs follow the batch, which shrinks as the shorter samples end.
        table_keys, table_values = rnn.static_input(keys), rnn.static_input(values)
        state = rnn.memory(shape=[WIDTH])
        context = attend(state, table_keys, table_values)
        rnn.output(layers.fc([context, state], VALUES + 1, act="softmax"))
        rnn.update_memory(state, layers.fc([question, state], WIDTH, act="tanh"))
    return rnn()


def main():
    fluid.default_startup_program().random_seed = 1
    names = "keys", "values", "questions", "answers"
    inputs = [fluid.data(name, [None, 1], "int64", lod_level=1) for name in names]
    keys, values, questions, answers = inputs
    predicted = decoder(
        layers.embedding(keys, [KEYS, WIDTH]),
        layers.embedding(values, [VALUES, WIDTH]),
        layers.embedding(questions, [KEYS, WIDTH]),
    )
    loss = layers.mean(layers.cross_entropy(predicted, answers))
    accuracy = layers.accuracy(predicted, answers)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(0.03).minimize(loss)

    place = fluid.CPUPlace()
    exe, feeder = fluid.Executor(place), fluid.DataFeeder(inputs, place)
    exe.run(fluid.default_startup_program())
    held_out = feeder.feed([sample() for _ in range(200)])

    print(f"accuracy before training: {float(exe.run(test_program, held_out, [accuracy])[0]):.3f}")
    for step in range(1, 121):
        [cost] = exe.run(feed=feeder.feed([sample() for _ in range(32)]), fetch_list=[loss])
        if step % 40 == 0:
            print(f"step {step}: loss {float(cost):.3f}")
    print(f"accuracy after training: {float(exe.run(test_program, held_out, [accuracy])[0]):.3f}")


if __name__ == "__main__":
    main()
