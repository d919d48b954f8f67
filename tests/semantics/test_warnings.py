"""The warnings for Fluid's silent traps: each comes once, at its line, and only when it is due."""

import warnings

import numpy as np
import pytest
from support import lod, started

import reffluid
from reffluid import fluid
from reffluid.fluid import _traps

L = fluid.layers
ROWS = np.float32([[1], [2], [3]])


@pytest.fixture
def warned():
    """The source line and the text of each warning so far."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", reffluid.ReffluidWarning)
        yield lambda: [
            (reffluid.core.source.Site(w.filename, w.lineno, "").text, str(w.message))
            for w in caught
        ]


def running_sum(make_first=lambda x, first: first, **options):
    x, first = fluid.data("x", [None, 1], lod_level=1), fluid.data("first", [None, 1])
    init, rnn = make_first(x, first), L.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        total = rnn.memory(init, **options)
        rnn.update_memory(total, total + step)
        rnn.output(total + step)
    return L.sequence_last_step(rnn())


def feed(lengths, first=ROWS):
    return {"x": lod(np.arange(sum(lengths), dtype="f").reshape(-1, 1), lengths), "first": first}


def test_a_memory_in_the_wrong_order_is_warned_of_once(backend, warned):
    last, exe = running_sum(), started()
    twin = fluid.default_main_program().clone(for_test=True)
    for program in None, None, twin:
        exe.run(program, feed([1, 3, 2]), [last])
    [(line, text)] = warned()
    assert line == "total = rnn.memory(init, **options)"
    assert "sequence 1 starts from row 0" in text and "need_reorder=True" in text


@pytest.mark.parametrize(
    "earlier", [[feed([3, 2, 1])] * 5, [feed([1, 3, 2], 0 * ROWS)]], ids=["sorted", "zeros"]
)
def test_the_order_may_come_to_matter_later(earlier, warned):
    last, exe = running_sum(), started()
    for batch in earlier:
        exe.run(None, batch, [last])
    assert not warned()
    exe.run(None, feed([1, 3, 2]), [last])
    assert len(warned()) == 1


@pytest.mark.parametrize(
    ("make_first", "is_due"),
    [
        (lambda x, first: L.fc(L.sequence_last_step(x), 1), True),
        (lambda x, first: L.assign(ROWS), True),
        (lambda x, first: L.fill_constant_batch_size_like(first, [-1, 1], "float32", 1), False),
        (lambda x, first: L.fc(L.zeros_like(first) + 1, 1), False),
        (lambda x, first: L.expand(L.create_parameter([1, 1], "float32"), [3, 1]), False),
        (lambda x, first: L.fc(L.uniform_random_batch_size_like(first, [-1, 1]), 1), False),
        (
            lambda x, first: 2 * L.reorder_lod_tensor_by_rank(first, L.lod_rank_table(x)),
            False,
        ),
    ],
    ids=["encoded", "listed", "filled", "from zeros", "one learnt row", "noise", "ranked"],
)
def test_which_first_values_have_an_order(make_first, is_due, warned):
    last = running_sum(make_first)
    started().run(None, feed([1, 3, 2]), [last])
    assert len(warned()) == is_due


def test_a_memory_that_is_reordered_is_never_looked_at(monkeypatch, warned):
    monkeypatch.delattr(_traps._Probe, "look")
    last = running_sum(need_reorder=True)
    started().run(None, feed([1, 3, 2]), [last])
    assert not warned()


def test_few_runs_are_looked_at(monkeypatch):
    looks = []
    monkeypatch.setattr(_traps._Probe, "look", lambda probe: looks.append(probe))
    last, exe = running_sum(), started()
    for lengths in [[3, 2, 1], [1, 3, 2]] * 40:
        exe.run(None, feed(lengths), [last])
    assert len(looks) == 1 + len([1, 2, 4, 8, 16, 32])


def test_looking_prints_nothing(capsys, warned):
    last = running_sum(lambda x, first: L.Print(first, first_n=1))
    started().run(None, feed([1, 3, 2]), [last])
    assert capsys.readouterr().out.count("Tensor[first]") == len(warned()) == 1


def test_an_inner_memory_is_judged_by_each_outer_step(warned):
    x, outer, inner = fluid.data("x", [None, 1], lod_level=2), L.DynamicRNN(), L.DynamicRNN()
    with outer.block():
        sentence = outer.step_input(x)
        summary = L.sequence_pool(sentence, "sum")
        with inner.block():
            word, h = inner.step_input(sentence), inner.memory(summary)
            inner.update_memory(h, h + word)
            inner.output(h + word)
        outer.output(L.sequence_last_step(inner()))
    total, exe, rows = L.reduce_sum(outer()), started(), np.float32(range(6)).reshape(6, 1)
    exe.run(None, {"x": lod(rows, [2, 1], [2, 3, 1])}, [total])
    assert not warned()
    exe.run(None, {"x": lod(rows, [2, 1], [1, 3, 2])}, [total])
    assert len(warned()) == 1


def accumulated(stop_gradient=None):
    w = L.create_parameter([1], "float32", name="w")
    total = L.zeros([1], "float32")
    if stop_gradient is not None:
        total.stop_gradient = stop_gradient
    counter = L.zeros([1], "float32")
    L.while_loop(lambda i, _: i < 3, lambda i, s: [i + 1, s + w * i], [counter, total])
    return w, total


@pytest.mark.parametrize("loss_of", [L.mean, lambda total: total], ids=["behind", "the loss"])
def test_a_stopped_accumulator_is_warned_of_once(loss_of, warned):
    loss = loss_of(accumulated()[1])
    fluid.backward.append_backward(loss)
    fluid.backward.append_backward(loss)
    [(line, text)] = warned()
    assert line == 'total = L.zeros([1], "float32")'
    assert f"cuts the gradient of {loss.name} off from w." in text


def test_an_accumulator_that_cuts_one_of_two_ways(warned):
    w, total = accumulated()
    fluid.gradients(total + w * w, w)
    assert "cuts part of the gradient" in warned()[0][1]


@pytest.mark.parametrize("stop_gradient", [True, False])
def test_an_accumulator_that_the_user_has_thought_of(stop_gradient, warned):
    fluid.backward.append_backward(L.mean(accumulated(stop_gradient)[1]))
    assert not warned()


def test_an_accumulator_that_cuts_nothing(warned):
    w, total = accumulated()
    early = L.ones([1], "float32")
    loss = L.mean(w * early)
    L.assign(loss, early)
    fluid.backward.append_backward(loss)
    fluid.backward.append_backward(L.mean(total + w), no_grad_set=[total])
    assert not warned()
