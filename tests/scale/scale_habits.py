"""Things that a long-lived process does over and over. Each gives a function that does it once."""

import numpy as np
from scale_models import WIDTH, WORDS, count, noise, ragged, recur, repeat, search, words

from reffluid import fluid
from reffluid.fluid import layers

rng = np.random.default_rng(0)


def started():
    exe = fluid.Executor()
    exe.run(fluid.default_startup_program())
    return exe


def training(result):
    fluid.optimizer.Adam().minimize(loss := layers.mean(layers.square(result)))
    exe = started()
    return lambda feed: exe.run(feed=feed, fetch_list=[loss])


def ragged_batches():
    train = training(recur(words([1], sparse=True)[0]))

    def step():
        lengths = [1, *rng.integers(4, size=rng.integers(40)).tolist()]
        train({"ids": ragged(rng.integers(WORDS, size=(sum(lengths), 1)), lengths)})

    return step


def shapes_and_turns():
    x = layers.fc(fluid.data("x", [None, None, WIDTH]), WIDTH, 2)
    x = layers.reduce_mean(layers.matmul(layers.matmul(x, x, transpose_y=True), x), 1)
    repeat(count(0)[0], lambda i: layers.assign(layers.tanh(x), x))
    train = training(x)
    return lambda: train({"x": noise(*rng.integers(1, 60, 2), WIDTH), "n": rng.integers(3, size=1)})


def beam_searches():
    result, exe = search(1, 1)[0], started()

    def step():
        ones = [1] * rng.integers(1, 9)
        feed = {"n": rng.integers(1, 3, size=1)}
        feed["ids"] = ragged(rng.integers(WORDS, size=(len(ones), 1)), ones, ones)
        feed["scores"] = ragged(noise(len(ones), 1), ones, ones)
        exe.run(feed=feed, fetch_list=[result], return_numpy=False)

    return step


def new_fetch_lists():
    x, exe = fluid.data("x", [None, WIDTH]), started()
    choices = [x * 2, x + 1, layers.tanh(x)]
    return lambda: exe.run(
        None, {"x": noise(2, WIDTH)}, [choices[k] for k in rng.integers(3, size=12)]
    )


def new_programs():
    def step():
        programs = fluid.program_guard(fluid.Program(), fluid.Program())
        with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
            x, _, feed = words([1, 2])
            training(recur(x * rng.random(), layers.sequence_last_step(x)))(feed)  # it warns

    return step


def inference(way, folder):
    """A function that runs a trained While for so many turns, each with a new state of 64 KiB."""
    x, turns = layers.fc(fluid.data("x", [None, WIDTH]), 64), count(0)[0]
    zero = layers.fill_constant([1], "int64", 0)
    latest = layers.array_write(x, zero)

    def turn(i):
        old = layers.array_read(latest, zero)
        new = layers.cond(i < turns, lambda: layers.tanh(old + x), lambda: old)
        layers.array_write(new, zero, latest)

    repeat(turns, turn)
    result = layers.array_read(latest, zero)
    fluid.optimizer.SGD(0.1).minimize(layers.mean(result))
    exe, rows = started(), noise(256, WIDTH)
    fluid.io.save_inference_model(folder, ["x", "n"], [result], exe)
    if way == "predictor":
        predictor = fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig(folder))
        return lambda n: predictor.run(list(map(fluid.core.PaddleTensor, [rows, np.array([n])])))
    if way == "loaded":
        program, _, [result] = fluid.io.load_inference_model(folder, exe)
    else:
        program = fluid.default_main_program().clone(for_test=True)
    return lambda n: exe.run(program, {"x": rows, "n": np.array([n])}, [result])
