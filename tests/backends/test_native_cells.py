"""Cells that use more than the basic ops still become one scan, with the reference's results."""

import numpy as np
import pytest
from support import BACKENDS, fresh_state, lod, on_backend, reporting

from reffluid import fluid

L = fluid.layers
HIDDEN = 5


def sliced_gates(x, h, c):
    gates = L.layer_norm(L.fc([x, h], 3 * HIDDEN))
    keep, forget, new = (gates[:, k * HIDDEN : (k + 1) * HIDDEN] for k in range(3))
    c = L.clip(L.sigmoid(forget) * c + L.sigmoid(keep) * L.leaky_relu(new, 0.1), -0.4, 0.6)
    return L.dropout(L.tanh(c), 0.25, is_test=True), c


def indexed_gates(x, h, c):
    gates = L.reshape(L.fc([x, h], 2 * HIDDEN, act="tanh"), [-1, 2, HIDDEN])
    return gates[:, 0] * c + gates[:, -1], L.layer_norm(c + h + gates[:, 0], scale=False)


def unit(x, h, c):
    return L.lstm_unit(x, h, c, forget_bias=1.0)


@pytest.mark.parametrize("cell", [sliced_gates, indexed_gates, unit])
def test_cell(cell, monkeypatch):
    rng, lengths, results = np.random.RandomState(0), [3, 0, 5, 1], []
    feed = {"x": lod(rng.randn(9, 2), lengths), "label": rng.randint(0, HIDDEN, (9, 1))}
    for name in BACKENDS:
        with fresh_state():
            fluid.default_startup_program().random_seed = 1
            x, label = (
                fluid.data("x", [None, 2], "float64", 1),
                fluid.data("label", [None, 1], "int64"),
            )
            rnn = L.DynamicRNN()
            with rnn.block():
                step = rnn.step_input(x)
                h, c = (rnn.memory(shape=[HIDDEN], dtype="float64") for _ in range(2))
                new_h, new_c = cell(step, h, c)
                rnn.update_memory(h, new_h)
                rnn.update_memory(c, new_c)
                rnn.output(new_h)
            loss = L.mean(L.softmax_with_cross_entropy(rnn(), label, ignore_index=1))
            gradients = [gradient for _, gradient in fluid.backward.append_backward(loss)]
            exe = on_backend(name, monkeypatch)
            exe.run(fluid.default_startup_program())
            with reporting() as report:
                results.append(exe.run(feed=feed, fetch_list=[loss, *gradients]))
    assert report.native and not report.fallbacks
    for want, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, 1e-6, 1e-10)


@pytest.mark.parametrize("origin_mode", [False, True])
def test_an_infinite_gradient_stays_infinite_in_a_grus_update_gate(origin_mode, monkeypatch):
    feed = {"x": np.float32([[0, 0, 1]]), "h": np.float32([[0.25]])}
    for name in BACKENDS:
        with fresh_state():
            x, h = fluid.data("x", [1, 3]), fluid.data("h", [1, 1])
            x.stop_gradient = False
            zeros = fluid.initializer.Constant(0)
            new_h = L.gru_unit(x, h, 3, zeros, origin_mode=origin_mode)[0]
            [d_x] = fluid.gradients(new_h * np.inf, x)
            exe = on_backend(name, monkeypatch)
            exe.run(fluid.default_startup_program())
            [gates] = exe.run(feed=feed, fetch_list=[d_x])
        assert gates[0, 0] == (-np.inf if origin_mode else np.inf), name
