"""Whatever is done to the gradients and the rate, a step stays one plan that updates in place."""

import numpy as np
import pytest
from support import fresh_state, lod, on_backend, reporting, stored

from reffluid import fluid

L, clip, optimizer, regularizer = fluid.layers, fluid.clip, fluid.optimizer, fluid.regularizer

OPTIMIZERS = {
    "sgd": lambda **more: optimizer.SGD(0.1, **more),
    "momentum": lambda **more: optimizer.Momentum(0.1, 0.9, **more),
    "lars": lambda **more: optimizer.LarsMomentum(0.1, 0.9, **more),
    "adagrad": lambda **more: optimizer.Adagrad(0.1, **more),
    "decayed_adagrad": lambda **more: optimizer.DecayedAdagrad(0.1, **more),
    "adadelta": lambda **more: optimizer.Adadelta(0.1, **more),
    "rmsprop": lambda **more: optimizer.RMSProp(0.1, **more),
    "adam": lambda **more: optimizer.Adam(0.1, **more),
    "lazy_adam": lambda **more: optimizer.Adam(0.1, lazy_mode=True, **more),
    "adamax": lambda **more: optimizer.Adamax(0.1, **more),
    "lamb": lambda **more: optimizer.Lamb(0.1, **more),
    "ftrl": lambda **more: optimizer.Ftrl(0.1, **more),
}
TREATMENTS = {
    "by_value": lambda: {"grad_clip": clip.GradientClipByValue(0.01)},
    "by_norm": lambda: {"grad_clip": clip.GradientClipByNorm(0.01)},
    "by_global_norm": lambda: {"grad_clip": clip.GradientClipByGlobalNorm(0.01)},
    "l1": lambda: {"regularization": regularizer.L1Decay(0.1)},
    "l2": lambda: {"regularization": regularizer.L2Decay(0.1)},
}
SCHEDULES = {
    "exponential": lambda: L.exponential_decay(0.1, 2, 0.5, staircase=True),
    "natural_exp": lambda: L.natural_exp_decay(0.1, 2, 0.5),
    "inverse_time": lambda: L.inverse_time_decay(0.1, 2, 0.5),
    "polynomial": lambda: L.polynomial_decay(0.1, 2, power=2.0, cycle=True),
    "piecewise": lambda: L.piecewise_decay([1, 2], [0.1, 0.05, 0.01]),
    "noam": lambda: L.noam_decay(16, 2),
    "cosine": lambda: L.cosine_decay(0.1, 1, 4),
    "warmup": lambda: L.linear_lr_warmup(L.exponential_decay(0.1, 2, 0.5), 2, 0.0, 0.1),
}


def classifier():
    """Its sparse table is read twice, once within a loop."""
    words = L.data("words", [1], dtype="int64", lod_level=1)
    label = L.data("label", [1], dtype="int64")

    def embedded(ids):
        return L.embedding(ids, [30, 4], True, param_attr="table", dtype="float64")

    rnn = L.DynamicRNN()
    with rnn.block():
        word, h = rnn.step_input(words), rnn.memory(shape=[4], dtype="float64")
        new_h = L.fc([embedded(word), h], 4, act="tanh")
        rnn.update_memory(h, new_h)
        rnn.output(new_h)
    features = L.sequence_pool(rnn() + embedded(words), "sum")
    probabilities = L.fc(features, 3, act="softmax")
    return L.mean(L.cross_entropy(probabilities, label)), L.accuracy(probabilities, label)


def train(backend, make_optimizer, monkeypatch, averaged):
    """What is fetched and stored, the steps' report, and the persistables that got new memory."""
    with fresh_state():
        fluid.default_startup_program().random_seed = 1
        loss, accuracy = classifier()
        make_optimizer().minimize(loss)
        if averaged:
            optimizer.ModelAverage(0.5, 2, 2)
        exe, rng = on_backend(backend, monkeypatch), np.random.default_rng(0)
        exe.run(fluid.default_startup_program())
        names = [v.name for v in fluid.default_main_program().list_vars() if v.persistable]
        before, fetched = {name: fluid.global_scope().read(name).data for name in names}, []
        with reporting() as report:
            for _ in range(3):
                words, labels = rng.integers(0, 30, (12, 1)), rng.integers(0, 3, (3, 1))
                feed = {"words": lod(words, [5, 3, 4]), "label": labels}
                fetched += exe.run(feed=feed, fetch_list=[loss, accuracy])
        moved = [n for n in names if fluid.global_scope().read(n).data is not before[n]]
        return [*fetched, *map(stored, names)], report, [n for n in moved if before[n].size > 1]


def check(make_optimizer, monkeypatch, averaged=False):
    expected, _, _ = train("reference", make_optimizer, monkeypatch, averaged)
    values, report, moved = train("cpu", make_optimizer, monkeypatch, averaged)
    assert (report.fallbacks, len(report.compiled), moved) == ({}, 1, [])
    for ours, theirs in zip(values, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)
    return report.compiled[0]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer(name, monkeypatch):
    check(OPTIMIZERS[name], monkeypatch)


@pytest.mark.parametrize("name", ["sgd", "adagrad", "lazy_adam", "adam"])
@pytest.mark.parametrize("treatment", TREATMENTS)
def test_clipping_and_decay(name, treatment, monkeypatch):
    listing = check(lambda: OPTIMIZERS[name](**TREATMENTS[treatment]()), monkeypatch)
    passes = [line for line in listing.splitlines() if "# 30 x 4" in line]
    assert sum("scatter_add" in line for line in passes) <= 1
    if name != "adam" and treatment.startswith("by_"):
        assert passes and not any("map<" in line for line in passes)


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules(name, monkeypatch):
    check(lambda: optimizer.Adam(SCHEDULES[name]()), monkeypatch)


def test_model_average(monkeypatch):
    check(OPTIMIZERS["momentum"], monkeypatch, averaged=True)
