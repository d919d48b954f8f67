"""Native sequence ops in whole models, and what no comparison of one op can show."""

import numpy as np
import pytest
from support import lod, on_backend, on_both, reporting, rows

from reffluid import fluid

L = fluid.layers
BATCHES = ([3, 1, 4], [2, 0, 5, 5], [1])


def tags(lengths, limit):
    return lod(np.random.RandomState(0).randint(0, limit, (sum(lengths), 1)), lengths)


def trained(loss):
    fluid.optimizer.SGD(0.1).minimize(loss)
    return loss


def assert_one_plan(report):
    assert not report.fallbacks
    assert len(report.compiled) == 1


def test_unseeded_dropout_draws_anew_for_each_run_op_and_step(monkeypatch):
    x, rnn = fluid.data("x", [None, 200], lod_level=1), L.DynamicRNN()
    x.stop_gradient = False
    with rnn.block():
        step = rnn.step_input(x)
        rnn.output(L.dropout(step, 0.25), L.dropout(step, 0.25))
    first, second = rnn()
    fetches = [first, second, *fluid.gradients(L.reduce_sum(first), x)]
    exe, feed = on_backend("cpu", monkeypatch), {"x": lod(np.ones((5, 200), "float32"), [3, 2])}
    with reporting() as report:
        runs = [np.array(exe.run(None, feed, fetches, return_numpy=False)) for _ in range(2)]
    assert not report.fallbacks
    masks = np.concatenate([run[:2] for run in runs]).reshape(-1, 200)
    assert len(np.unique(masks, axis=0)) == len(masks)
    assert 0.65 < masks.mean() < 0.85
    for kept, _, gradient in runs:
        np.testing.assert_array_equal(gradient, kept)


@pytest.mark.parametrize("loop", ["DynamicRNN", "While"])
def test_unseeded_dropout_of_an_outer_tensor_differs_from_step_to_step(loop, monkeypatch):
    x, ones = fluid.data("x", [None, 200], lod_level=1), L.ones([200], "float32")
    if loop == "DynamicRNN":
        rnn = L.DynamicRNN()
        with rnn.block():
            rnn.output(rnn.step_input(x) * L.dropout(ones, 0.5))
        total = L.sequence_pool(rnn(), "sum")
    else:
        two = L.fill_constant([1], "int64", 2)
        start = [L.zeros([1], "int64"), ones * 0]
        turn = lambda i, total: [i + 1, total + L.dropout(ones, 0.5)]  # noqa: E731
        total = L.while_loop(lambda i, _: i < two, turn, start)[1]
    feed = {"x": lod(np.ones((2, 200), "float32"), [2])}
    [counts] = on_backend("cpu", monkeypatch).run(None, feed, [total])
    assert set(counts.ravel()) == {0, 1, 2}


def test_unseeded_dropout_draws_anew_in_nested_loops_and_keeps_its_masks(monkeypatch):
    x, turns = fluid.data("x", [4000]), fluid.data("turns", [1], "int64")
    x.stop_gradient = False

    def repeated(body, total):
        def turn(i, total):
            return [i + 1, body(total)]

        return L.while_loop(lambda i, _: i < turns, turn, [L.zeros([1], "int64"), total])[1]

    total = repeated(lambda outer: repeated(lambda inner: inner + L.dropout(x, 0.5), outer), x * 0)
    fetches = [total, *fluid.gradients(L.reduce_sum(total), x)]
    feed = {"x": np.ones(4000, "float32"), "turns": np.array([4])}
    with reporting() as report:
        counts, gradient = on_backend("cpu", monkeypatch).run(None, feed, fetches)
    assert not report.fallbacks
    assert 3 < counts.var() < 5  # 4 for 16 independent masks, and 8 if they came in equal pairs
    np.testing.assert_array_equal(gradient, counts)


def test_seeded_dropout_follows_a_row_to_its_place_in_the_step(monkeypatch):
    def build():
        x, context = (fluid.data(name, [None, 6], lod_level=1) for name in ("x", "context"))
        rnn = L.DynamicRNN()
        with rnn.block():
            step, seen = rnn.step_input(x), L.dropout(rnn.static_input(context), 0.5, seed=3)
            parts = L.dropout(L.reshape(step, [-1, 3, 2]), 0.5, seed=4)
            state = rnn.memory(shape=[6])
            new = L.fc([L.sequence_pool(seen, "sum"), parts, state], 6, act="tanh")
            rnn.update_memory(state, L.dropout(new, 0.3, seed=5))
            rnn.output(new)
        return [rnn(), trained(L.mean(rnn()))]

    feeds = [
        {"x": lod(rows(sum(n), 6), n), "context": lod(rows(sum(n), 6), n[::-1])} for n in BATCHES
    ]
    assert_one_plan(on_both(build, feeds, monkeypatch))


def test_a_tagger_trains_and_is_scored_in_one_plan(monkeypatch):
    def build():
        words, wanted = (fluid.data(name, [None, 1], "int64", 1) for name in ("words", "wanted"))
        features = L.sequence_conv(L.embedding(words, [20, 4], is_sparse=True), 12)
        scores = L.fc(L.dynamic_gru(features, 4, is_reverse=True), 9)
        cost = L.linear_chain_crf(scores, wanted, "moves")
        path = L.crf_decoding(scores, "moves")
        return [path, *L.chunk_eval(path, wanted, "IOB", 4), trained(L.mean(cost))]

    feeds = [{"words": tags(n, 20), "wanted": tags(n, 9)} for n in BATCHES]
    assert_one_plan(on_both(build, feeds, monkeypatch))


@pytest.mark.parametrize("trains", [False, True])
def test_a_cell_that_reads_its_own_choice_stays_a_scan(trains, monkeypatch):
    def build():
        x, rnn = fluid.data("x", [None, 6], lod_level=1), L.DynamicRNN()
        with rnn.block():
            step, state = rnn.step_input(x), rnn.memory(shape=[6])
            scores = L.fc(step + state, 11)
            rnn.update_memory(state, L.embedding(L.topk(scores, 1)[1], [11, 6]))
            rnn.output(scores)
        return [trained(L.mean(rnn())) if trains else rnn()]

    feeds = [{"x": lod(rows(sum(n), 6), n)} for n in BATCHES]
    assert_one_plan(on_both(build, feeds, monkeypatch))


def test_fed_lengths_are_read_in_every_run(monkeypatch):
    def build():
        x, length = fluid.data("x", [None, 4, 3]), fluid.data("length", [None], "int64")
        return [L.sequence_reverse(L.sequence_unpad(x, length))]

    feeds = [{"x": rows(2, 4, 3), "length": np.array(n)} for n in ([1, 4], [3, 2], [0, 0])]
    assert_one_plan(on_both(build, feeds, monkeypatch))


@pytest.mark.parametrize("spread", [1, 150, 2000])
def test_a_crf_keeps_paths_whose_odds_no_float_can_hold(spread, monkeypatch):
    def build():
        scores, moves = fluid.data("scores", [None, 9], "float64", 1), fluid.ParamAttr("moves")
        moves.initializer = fluid.initializer.Uniform(-spread, spread)
        scores.stop_gradient = False
        cost = L.linear_chain_crf(scores, fluid.data("wanted", [None, 1], "int64", 1), moves)
        sources = [scores, scores.block.var("moves")]
        return [cost, *fluid.gradients(L.reduce_sum(cost), sources)]

    feeds = [
        {"scores": lod(rows(sum(n), 9).astype("float64") * spread, n), "wanted": tags(n, 9)}
        for n in BATCHES
    ]
    assert_one_plan(on_both(build, feeds, monkeypatch))
