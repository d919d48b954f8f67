"""Write a gated recurrent cell in plain ops, and train it in a DynamicRNN.

Each sequence is a run of symbols, one of which is marked. The net must name the marked symbol
after the sequence has ended, so the cell has to learn when to store and when to keep.
"""

import numpy as np

from reffluid import fluid

layers = fluid.layers

SYMBOLS, HIDDEN = 6, 16

rng = np.random.default_rng(0)


def sample():
    symbols = rng.integers(SYMBOLS, size=rng.integers(3, 11))
    marked = np.arange(len(symbols)) == rng.integers(len(symbols))
    return symbols, marked.astype("float32"), symbols[marked]


def cell(x, state):
    """One gate decides how much of the state to overwrite. The gradient needs no code."""
    gate = layers.sigmoid(layers.fc([x, state], HIDDEN))
    candidate = layers.tanh(layers.fc([x, gate * state], HIDDEN))
    return (1 - gate) * state + gate * candidate


def last_state(inputs):
    rnn = layers.DynamicRNN()
    with rnn.block():
        x = rnn.step_input(inputs)
        state = rnn.memory(shape=[HIDDEN])
        new_state = cell(x, state)
        rnn.update_memory(state, new_state)
        rnn.output(new_state)
    return layers.sequence_last_step(rnn())


def main():
    fluid.default_startup_program().random_seed = 1
    symbols = fluid.data("symbols", [None, 1], "int64", lod_level=1)
    marks = fluid.data("marks", [None, 1], lod_level=1)
    answer = fluid.data("answer", [None, 1], "int64")
    inputs = layers.concat([layers.embedding(symbols, [SYMBOLS, 8]), marks], axis=1)
    predicted = layers.fc(last_state(inputs), SYMBOLS, act="softmax")
    loss = layers.mean(layers.cross_entropy(predicted, answer))
    accuracy = layers.accuracy(predicted, answer)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(0.05).minimize(loss)

    place = fluid.CPUPlace()
    exe, feeder = fluid.Executor(place), fluid.DataFeeder([symbols, marks, answer], place)
    exe.run(fluid.default_startup_program())
    held_out = feeder.feed([sample() for _ in range(200)])

    print(f"accuracy before training: {float(exe.run(test_program, held_out, [accuracy])[0]):.3f}")
    for step in range(1, 91):
        [cost] = exe.run(feed=feeder.feed([sample() for _ in range(32)]), fetch_list=[loss])
        if step % 30 == 0:
            print(f"step {step}: loss {float(cost):.3f}")
    print(f"accuracy after training: {float(exe.run(test_program, held_out, [accuracy])[0]):.3f}")


if __name__ == "__main__":
    main()
