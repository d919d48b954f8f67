"""Errors name the user's line, the variables and a remedy, and leave everything as it was."""

import inspect

import numpy as np
import pytest
from support import BACKENDS, lod, on_backend, started, stored

import reffluid
from reffluid import fluid

L = fluid.layers


def this_line():
    return inspect.currentframe().f_back.f_lineno


def failure(exe, feed, fetches=(), **options):
    with pytest.raises(fluid.core.EnforceNotMet) as caught:
        exe.run(feed=feed, fetch_list=list(fetches), **options)
    text = str(caught.value)
    assert len(text.splitlines()) <= 20
    assert "test_errors.py:" in text
    assert "\nFix: " in text
    return caught.value


def test_attention_without_static_input_is_explained_alike_on_every_backend(monkeypatch):
    target, encoded = (
        fluid.data("target", [None, 2], lod_level=1),
        fluid.data("source", [None, 2], lod_level=1),
    )
    rnn = L.DynamicRNN()
    with rnn.block():
        opened = this_line() - 1
        rnn.step_input(target)
        state = rnn.memory(shape=[2])
        spread = L.sequence_expand(x=state, y=encoded)
        failing = this_line() - 1
        rnn.update_memory(state, L.sequence_pool(L.lod_reset(spread, encoded), "sum"))
        rnn.output(state)
    feed = {
        "target": lod(np.ones((11, 2), "f"), [4, 3, 4]),
        "source": lod(np.ones((9, 2), "f"), [4, 2, 3]),
    }
    errors = [failure(on_backend(name, monkeypatch), feed) for name in BACKENDS]
    [text] = set(map(str, errors))
    assert isinstance(errors[0], reffluid.LoDError)
    for fact in [
        "x has 2 rows and y has 3 sequences",
        f"test_errors.py:{failing}",
        f"at step 3 of the DynamicRNN opened on line {opened}",
        "spread = L.sequence_expand(x=state, y=encoded)",
        "float32[2, 2], no LoD: a memory",
        "batch item 1 ended after 3 steps",
        "float32[9, 2], lengths [4, 2, 3]: made outside the loop",
        "rnn.static_input(source)",
    ]:
        assert fact in text


def test_nested_loops_each_give_their_step(backend):
    x, table = fluid.data("x", [None, 1], lod_level=1), fluid.data("table", [2, 1])
    rnn = L.DynamicRNN()
    with rnn.block():
        step, i = rnn.step_input(x), L.zeros([1], "int64")
        going = L.less_than(i, i + 1)
        with L.While(going).block():
            L.gather(table, i)
            L.less_than(L.increment(i), L.fill_constant([1], "int64", 5), cond=going)
        rnn.output(step)
    error = failure(started(), {"x": lod(np.ones((1, 1), "f"), [1]), "table": np.ones((2, 1), "f")})
    assert "at step 2 of the While" in str(error)
    assert "at step 0 of the DynamicRNN" in str(error)


@pytest.mark.parametrize(
    ("fed", "kind", "advice"),
    [
        (lod(np.ones((2, 5), "f"), [2]), reffluid.ShapeError, "with shape [-1, 3]"),
        (lod(np.ones((2, 3)), [2]), reffluid.DTypeError, "as float32"),
        (np.ones((2, 3), "f"), reffluid.LoDError, "create_lod_tensor"),
    ],
)
def test_a_mismatch_is_traced_to_the_feed_that_differs(backend, fed, kind, advice):
    out = L.sequence_pool(L.fc(L.tanh(L.data("frames", [3], lod_level=1)), 2), "sum")
    exe = started()
    error = failure(exe, {"frames": fed}, [out])
    assert isinstance(error, kind)
    assert "goes back to the feed frames: declared as float32[-1, 3], lod_level 1" in str(error)
    assert advice in error.fix
    assert exe.run(feed={"frames": lod(np.ones((2, 3), "f"), [2])}, fetch_list=[out])[0].shape == (
        1,
        2,
    )


@pytest.mark.parametrize("mistake", ["id", "label", "rows", "later op", "missing feed", "fetch"])
def test_a_failed_training_step_changes_nothing(backend, mistake):
    ids, label = fluid.data("ids", [None, 1], "int64", 1), fluid.data("label", [None, 1], "int64")
    probabilities = L.fc(L.embedding(ids, [4, 3]), 2, act="softmax")
    loss = L.mean(L.cross_entropy(probabilities, label))
    fluid.optimizer.Adam(0.1).minimize(loss)
    L.gather(probabilities, fluid.data("row", [1], "int64"))
    good = {"ids": lod([[1], [3]], [2]), "label": np.array([[0], [1]]), "row": np.array([1])}
    bad = good | {
        "id": {"ids": lod([[1], [4]], [2])},
        "label": {"label": np.array([[0], [-1]])},
        "rows": {"label": np.array([[0]])},
        "later op": {"row": np.array([2])},
    }.get(mistake, {})
    if mistake == "missing feed":
        del bad["row"]
    exe = started()
    names = [v.name for v in fluid.default_startup_program().list_vars()]
    exe.run(feed=good)
    before = {name: stored(name) for name in names}
    failure(exe, bad, [probabilities if mistake == "fetch" else loss])
    for name in names:
        np.testing.assert_array_equal(stored(name), before[name], name)
    exe.run(feed=good)
    assert not np.array_equal(stored("fc_0.w_0"), before["fc_0.w_0"])


def test_forgetting_the_startup_program(backend):
    out = L.fc(fluid.data("x", [None, 3]), 2)
    error = failure(fluid.Executor(), {"x": np.ones((1, 3), "f")}, [out])
    assert "fc_0.w_0" in error.cause
    assert "startup program" in error.fix


def test_a_long_list_of_inputs_is_cut_short(backend):
    parts = [L.data(f"part{k}", [2]) for k in range(40)]
    feed = {part.name: np.ones((1 + k % 2, 2), "f") for k, part in enumerate(parts)}
    assert "more" in str(failure(fluid.Executor(), feed, [L.concat(parts, 1)]))


def test_a_mismatch_known_at_build_time_is_raised_then():
    x, y = fluid.data("x", [None, 3]), fluid.data("y", [None, 4])
    with pytest.raises(reffluid.ShapeError, match="while adding elementwise_add") as caught:
        x + y
    assert caught.value.site.line == this_line() - 1
    assert "float32[-1, 4]" in str(caught.value)
    assert not fluid.default_main_program().global_block().ops


@pytest.mark.parametrize(
    ("lengths", "words"),
    [
        ([[1, 1]], "add up to 2, but the data has 3 rows"),
        ([[4, -1]], "negative"),
        ([3], "list of levels"),
    ],
)
def test_bad_lengths_are_refused_when_they_are_set(lengths, words):
    with pytest.raises(reffluid.LoDError, match=words):
        fluid.create_lod_tensor(np.ones((3, 1)), lengths, fluid.CPUPlace())


def test_misusing_a_dynamic_rnn():
    x, rnn = fluid.data("x", [None, 2], lod_level=1), L.DynamicRNN()
    with pytest.raises(reffluid.ProgramError, match="outside"):
        rnn.step_input(x)
    with pytest.raises(reffluid.ProgramError, match="no value for the next step"), rnn.block():
        with pytest.raises(reffluid.ProgramError, match="needs a step input before memory"):
            rnn.memory(shape=[2])
        inside = rnn.step_input(x) + rnn.memory(shape=[2])
    with pytest.raises(reffluid.ProgramError, match="made inside a loop"):
        L.tanh(inside)


def test_a_while_that_cannot_end(backend):
    with L.While(L.fill_constant([1], "bool", True)).block():
        L.zeros([1], "float32")
    assert "never end" in failure(fluid.Executor(), {}).cause
