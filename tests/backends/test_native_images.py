"""Convolution and pooling in C, at sizes and in places that generated examples seldom reach."""

import numpy as np
import pytest
from support import fresh_state, lod, on_backend, reporting

from reffluid import fluid

L = fluid.layers


def check(build, feed, monkeypatch):
    """The result and every gradient equal the reference's, and come from one plan."""
    results = {}
    for backend in "reference", "cpu":
        with fresh_state():
            fluid.default_startup_program().random_seed = 1
            x = L.data("x", feed.shape()[1:], dtype="float64", lod_level=len(feed.lod()))
            x.stop_gradient = False
            y = build(x)
            sources = [x, *fluid.default_main_program().all_parameters()]
            gradients = fluid.gradients(
                L.reduce_sum(L.sin(y)), [s for s in sources if not s.stop_gradient]
            )
            exe = on_backend(backend, monkeypatch)
            exe.run(fluid.default_startup_program())
            with reporting() as report:
                results[backend] = exe.run(None, {"x": feed}, [y, *gradients], return_numpy=False)
    assert (report.fallbacks, len(report.compiled)) == ({}, 1)
    for ours, theirs in zip(results["cpu"], results["reference"], strict=True):
        np.testing.assert_allclose(np.array(ours), np.array(theirs), rtol=1e-8, atol=1e-9)


def images(*shape, lengths=()):
    return lod(np.random.default_rng(0).normal(size=shape), *lengths)


@pytest.mark.parametrize("layer", [L.conv2d, L.conv2d_transpose])
@pytest.mark.parametrize(
    ("channels", "filters", "groups", "kernel", "side"),
    [
        pytest.param(70, 300, 1, 3, 9, id="several blocks of rows, filters and places"),
        pytest.param(105, 9, 3, 3, 12, id="groups that straddle blocks"),
        pytest.param(2, 5, 1, 19, 21, id="a window larger than a block"),
        pytest.param(300, 2, 1, 1, 1, id="planes shorter than a vector"),
    ],
)
def test_blocks(layer, channels, filters, groups, kernel, side, monkeypatch):
    def build(x):
        return layer(x, filters, filter_size=kernel, padding=kernel // 2, groups=groups)

    check(build, images(2, channels, side, side), monkeypatch)


def test_a_convolutional_cell_stays_a_scan(monkeypatch):
    def build(x):
        rnn = L.DynamicRNN()
        with rnn.block():
            frame, h = rnn.step_input(x), rnn.memory(shape=[2, 5, 4], dtype="float64")
            mixed = L.conv2d(L.concat([frame, h], 1), 2, 3, padding=1, act="tanh")
            new_h = L.pool2d(L.pool2d(mixed, 3, "max", 1, 1), 3, "avg", 1, 1)
            rnn.update_memory(h, new_h)
            rnn.output(new_h)
        return rnn()

    check(build, images(9, 3, 5, 4, lengths=[[2, 4, 0, 3]]), monkeypatch)


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_a_residual_block(data_format, monkeypatch):
    def build(x):
        def convolved(x, act=None):
            y = L.conv2d(x, 6, 3, padding="SAME", data_format=data_format)
            return L.batch_norm(y, act, data_layout=data_format)

        y = L.relu(x + convolved(convolved(x, "relu")))
        return L.fc(L.pool2d(y, global_pooling=True, pool_type="avg", data_format=data_format), 3)

    check(build, images(3, 6, 6, 6), monkeypatch)
