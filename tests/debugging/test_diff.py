"""`diff` finds a backend's fault, says where it is, saves it, and lets rounding pass."""

from dataclasses import replace

import faulty_backends
import numpy as np
import pytest
from reffluid_accel.compiler import passes
from support import lod, started, stored

import reffluid
from reffluid import debug, fluid
from reffluid.reference import ReferenceBackend

L = fluid.layers


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fluid.default_startup_program().random_seed = 1
    x, rnn = fluid.data("x", [None, 2], lod_level=1), L.DynamicRNN()
    with rnn.block():
        step, h = rnn.step_input(x), rnn.memory(shape=[3])
        new = L.tanh(2 * L.fc(L.concat([step, h], 1), 3))
        rnn.update_memory(h, new)
        rnn.output(L.dropout(new, 0.1))
    loss = L.mean(L.sequence_last_step(rnn()))
    fluid.optimizer.SGD(1e-3).minimize(loss)
    started()
    return None, {"x": lod(np.linspace(-1, 1, 18, dtype="f").reshape(9, 2), [2, 4, 3])}, [loss]


@pytest.mark.parametrize(
    ("name", "place", "together", "cure"),
    [
        ("WrongTanh", ("tanh", 0, 1), [], []),
        ("WrongTanhSlope", ("tanh_grad", 3, 1), [], []),
        ("WrongFusedTanh", ("tanh", 0, 1), ["scale", "tanh"], ["without fuse_maps"]),
        ("LostTail", ("tanh", 0, 0), [], []),
        ("Shout", ("tanh", 0, None), [], []),
    ],
)
def test_a_wrong_kernel(model, conform, name, place, together, cure):
    before, backend = stored("fc_0.w_0"), f"faulty_backends:{name}"
    found = debug.diff(*model, backend=backend)
    assert not found.ok and "L.tanh(2 *" in found.location.site.text
    assert (found.location.op, found.location.step, found.location.sequence) == place
    assert [op.type for op in found.together] == together and found.cured_by[:1] == cure
    assert conform(f"replay {found.case} -j0 --backend {backend}").status == 1
    assert conform(f"replay {found.case} -j0 --backend cpu").status == 0
    np.testing.assert_array_equal(stored("fc_0.w_0"), before)


def test_a_pass_that_is_wrong_only_in_a_whole_loop(model, monkeypatch):
    block = passes.g.block
    monkeypatch.setattr(passes.g, "block", lambda weight, start, *size: block(weight, 0, *size))
    found = debug.diff(*model, failures=None)
    assert found.location.site.text == "with rnn.block():" and found.location.step == 1
    assert found.cured_by[0] == "without split_products" and found.case is None
    assert "compiled region from" in str(found) and "changes the work of" in str(found)


class Meddler(ReferenceBackend):
    """Changes what a run gives, if the program has an op of some type."""

    def __init__(self, op_type, change):
        self.op_type, self.change = op_type, change

    def run(self, run, report=None):
        values = super().run(run)
        if any(op.type == self.op_type for op in run.program.global_block().ops):
            values[0] = values[0].with_data(self.change(run, values[0].data))
        return values


def test_an_update_that_is_a_little_too_long(model):
    def overshoot(run, new):
        old = run.feeds.get(run.fetches[0])
        return new if old is None else new + (new - old.data) * np.float32(0.1)

    found = debug.diff(*model, backend=Meddler("sgd", overshoot), failures=None)
    assert found.location.op == "sgd" and "in the update" in str(found)


def test_a_small_tensor_is_magnified_in_its_case(conform):
    y = L.tanh(fluid.data("x", [2]))
    found = debug.diff(None, {"x": np.float32([0.03, 0.05])}, [y], backend="faulty_backends:Slight")
    assert found.location.op == "tanh" and "The suite passes it" not in str(found)
    assert conform(f"replay {found.case} -j0 --backend faulty_backends:Slight").status == 1


def test_a_backend_that_keeps_stale_weights(model):
    class Stale(ReferenceBackend):
        kept = None, None

        def run(self, run, report=None):
            if self.kept[0] is run.scope:
                run.scope.commit("fc_0.w_0", self.kept[1])
            self.kept = run.scope, run.scope.read("fc_0.w_0")
            return super().run(run)

    fluid.global_scope().find_var("learning_rate_0").get_tensor().set(np.ones(1, "f"))
    assert "It takes a second one" in str(debug.diff(*model, backend=Stale()))


def test_an_error_that_the_backend_misses_and_one_that_it_shares(tmp_path):
    class Careless(ReferenceBackend):
        def run(self, run, report=None):
            feeds = {name: x.with_data(x.data % 2) for name, x in run.feeds.items()}
            return super().run(replace(run, feeds=feeds))

    y = L.gather(fluid.data("x", [2]), fluid.data("i", [1], "int64"))
    run = None, {"x": np.float32([0, 1]), "i": np.int64([3])}, [y]
    found = debug.diff(*run, backend=Careless(), failures=tmp_path)
    assert found.location.op == "gather" and "the reference raises RangeError" in str(found)
    assert (shared := debug.diff(*run)).ok and "Both raise RangeError" in str(shared)


def test_a_run_that_the_backend_refuses(model):
    with pytest.raises(reffluid.UnsupportedError, match="only dense"):
        debug.diff(*model, backend=faulty_backends.Limited())


def test_rounding_that_a_model_blows_up_is_no_divergence():
    """The bias under a softmax has a gradient of pure noise, which Adam makes into whole steps."""
    fluid.default_startup_program().random_seed = 1
    x = fluid.data("x", [None, 8])
    scores = L.softmax(L.reshape(L.fc(x, 1), [-1, 50]))
    chaos = L.reduce_mean(x, 0)
    for _ in range(40):
        chaos = 3.9 * chaos * (1 - chaos)
    fluid.optimizer.Adam(0.1).minimize(L.reduce_sum(L.square(scores)) * 100)
    started()
    rows = np.random.default_rng(0).random((2000, 8), "f")
    found = debug.diff(None, {"x": rows}, [chaos], failures=None)
    assert found.ok and "no more than rounding can explain" in str(found)
