"""`layers.py_func`: each call happens exactly once, and a failure names the user's lines."""

import numpy as np
import pytest
from support import lod, reporting, started, stored

from reffluid import ProgramError, RangeError, ReffluidError, ShapeError, UnsupportedError, fluid
from reffluid.fluid import layers as L
from reffluid.reference import py_func

ONES = np.ones((2, 1), "float32")


def declared_like(x):
    block = fluid.default_main_program().current_block()
    return block.create_var(shape=x.shape, dtype=x.dtype)


def source(lod_level=0):
    x = fluid.data("x", [None, 1], lod_level=lod_level)
    x.stop_gradient = False
    return x


def doubled(x, calls):
    def forward(rows):
        calls.append("forward")
        return 2 * np.array(rows)

    def backward(d_out):
        calls.append("backward")
        return 2 * np.array(d_out)

    out = declared_like(x)
    return L.py_func(forward, x, out, backward, [x, out])


def test_in_a_dynamic_rnn(backend):
    x, rnn, calls = source(1), L.DynamicRNN(), []
    with rnn.block():
        step, state = rnn.step_input(x), rnn.memory(shape=[1])
        new = doubled(state + step, calls)
        rnn.update_memory(state, new)
        rnn.output(new)
    last = L.sequence_last_step(rnn())
    fetches, exe = [last, *fluid.gradients(last, x)], started()
    for _ in range(2):
        calls.clear()
        feed = {"x": lod(np.ones((4, 1), "float32"), [1, 3])}
        got = exe.run(feed=feed, fetch_list=fetches, return_numpy=False)
        assert [np.ravel(each).tolist() for each in got] == [[2, 14], [2, 8, 4, 2]]
        assert calls == ["forward"] * 3 + ["backward"] * 3


def test_a_loop_calls_a_function_that_only_looks(backend):
    seen = []

    def body(i):
        L.py_func(seen.append, i, None)
        return i + 1

    L.while_loop(lambda i: i < 3, body, [L.fill_constant([1], "int64", 0)])
    started().run()
    assert [np.array(tensor).item() for tensor in seen] == [0, 1, 2]


def test_a_branch_that_is_not_taken_calls_nothing(backend):
    x, calls = source(), []
    out = L.cond(L.reduce_sum(x) > 0, lambda: doubled(x, calls), lambda: x * 3)
    exe = started()
    assert exe.run(feed={"x": -ONES}, fetch_list=[out])[0].tolist() == [[-3], [-3]]
    assert not calls
    assert exe.run(feed={"x": ONES}, fetch_list=[out])[0].tolist() == [[2], [2]]


def test_the_backward_function_runs_even_if_nothing_uses_its_gradient(backend):
    calls = []
    fluid.optimizer.SGD(0.1).minimize(L.mean(L.fc(doubled(source() * 2, calls), 1)))
    started().run(feed={"x": ONES})
    assert calls == ["forward", "backward"]


def test_a_region_that_is_replayed_does_not_call_it_again(backend):
    calls, index = [], fluid.data("index", [None], "int64")
    out = L.gather(L.tanh(doubled(source() + 1, calls)), index)
    exe = started()
    exe.run(feed={"x": ONES, "index": np.int64([1])}, fetch_list=[out])
    with pytest.raises(RangeError):
        exe.run(feed={"x": ONES, "index": np.int64([2])}, fetch_list=[out])
    exe.run(feed={"x": ONES[:0], "index": np.int64([])}, fetch_list=[out])
    assert calls == ["forward"] * 3


def test_its_neighbours_stay_compiled(monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "cpu")
    fluid.optimizer.SGD(0.1).minimize(L.mean(L.fc(doubled(L.fc(source(), 1), []), 1)))
    exe = started()
    with reporting() as report:
        exe.run(feed={"x": ONES})
    assert {operator.type for operator in report.fallbacks} == {"py_func", "backward"}


def test_what_it_keeps_does_not_change(backend):
    weight, kept = L.create_parameter([2], "float32", "w"), []
    L.py_func(kept.append, weight, None)
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(weight))
    exe, first = started(), stored("w")
    for _ in range(3):
        exe.run()
    np.testing.assert_allclose(np.array(kept), [first, first - 1, first - 2], 1e-6)


def test_pruning_keeps_a_call_whose_inputs_are_fed(backend):
    x, label, seen = source(), fluid.data("label", [None, 1]), []
    out = x * 2
    L.py_func(lambda rows: seen.append("of x"), x + 1, None)
    L.py_func(lambda rows: seen.append("of label"), out - label, None)
    started().run(feed={"x": ONES}, fetch_list=[out], use_prune=True)
    assert seen == ["of x"]


def test_each_device_calls_it_once(backend):
    seen = []
    L.py_func(lambda rows: seen.append(np.array(rows).item()), source(), None)
    compiled = fluid.CompiledProgram(fluid.default_main_program())
    compiled = compiled.with_data_parallel(places=fluid.cpu_places(2))
    started().run(compiled, {"x": np.float32([[1], [2]])})
    assert seen == [1, 2]


@pytest.mark.parametrize("in_backward", [False, True])
def test_an_exception_names_both_lines_and_changes_nothing(backend, in_backward):
    def broken(*tensors):
        return {}["missing"]

    hidden = L.fc(source(), 1, param_attr="w")
    out = L.py_func(np.array if in_backward else broken, hidden, declared_like(hidden), broken)
    fluid.optimizer.SGD(1.0).minimize(L.mean(out))
    exe, before = started(), stored("w")
    with pytest.raises(ReffluidError, match="broken raised KeyError: 'missing'") as caught:
        exe.run(feed={"x": ONES})
    text = str(caught.value)
    assert "out = L.py_func(" in text and 'return {}["missing"]' in text
    assert ("in the backward pass" in text) == in_backward
    assert stored("w") == before


@pytest.mark.parametrize(
    ("forward", "backward", "error", "text"),
    [
        (lambda x: None, None, ProgramError, "returned None"),
        (lambda x: "one", None, ProgramError, "returned a str"),
        (np.array, lambda *_: np.ones(3), ShapeError, r"shape \[3\] for x"),
        (np.array, lambda *_: (ONES, ONES), ProgramError, "needs 1 results"),
    ],
)
def test_a_wrong_result(forward, backward, error, text):
    x = source()
    fluid.gradients(L.py_func(forward, x, declared_like(x), backward), x)
    with pytest.raises(error, match=text):
        started().run(feed={"x": ONES})


def test_mistakes_in_the_call():
    x = source()
    with pytest.raises(ProgramError, match="needs a function"):
        L.py_func(3, x, None)
    with pytest.raises(ProgramError, match="Variables for x"):
        L.py_func(print, ONES, None)
    with pytest.raises(ProgramError, match="neither x nor out"):
        L.py_func(print, x, None, print, x + 1)


def test_second_order_is_refused():
    x = source()
    fluid.gradients(fluid.gradients(L.square(doubled(x, [])), x), x)
    with pytest.raises(UnsupportedError, match="py_func has no second-order"):
        started().run(feed={"x": ONES})


@pytest.mark.parametrize("others", [0, 1000])
def test_a_saved_model_needs_its_functions(tmp_path, monkeypatch, others):
    monkeypatch.setattr(py_func, "_functions", [])
    out, exe = doubled(L.fc(source(), 1), []), started()
    fluid.io.save_inference_model(str(tmp_path), ["x"], [out], exe)
    program, _, fetches = fluid.io.load_inference_model(str(tmp_path), exe)
    assert (exe.run(program, {"x": ONES}, fetches)[0] == 2 * stored("fc_0.w_0")).all()
    monkeypatch.setattr(py_func, "_functions", [np.array] * others)  # as in another process
    with pytest.raises(ProgramError, match=r"function doubled.*forward, which a saved program"):
        exe.run(program, {"x": ONES}, fetches)
