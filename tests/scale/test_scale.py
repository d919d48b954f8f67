"""Work and memory follow size. These tests count calls and bytes; tests/scale measures time."""

import contextlib
import cProfile
import gc
import inspect
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import scale_habits as habits
import scale_models as models
from reffluid_accel.compiler import host
from support import fresh_state, on_both, started

import reffluid
from reffluid import fluid
from reffluid.core import dataflow, remembering
from reffluid.core.program import DEEPEST_NESTING
from reffluid.core.values import Patch, SparseRows
from reffluid.fluid import _traps, layers

pytestmark = pytest.mark.filterwarnings("ignore::reffluid.ReffluidWarning")


def run_once(build, size, trains=True):
    with fresh_state():
        result, feed = build(size)
        loss = layers.mean(result)
        if trains:
            fluid.optimizer.SGD(0.1).minimize(loss)
        return started().run(feed=feed, fetch_list=[loss])


def calls(*arguments):
    with cProfile.Profile() as profile:
        run_once(*arguments)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    ("backend", "build", "size", "trains"),
    [
        ("reference", models.one_long_among_many, 10, True),
        ("reference", models.many_loops, 6, True),
        ("cpu", models.many_rnns, 3, True),
        ("cpu", models.many_conds, 4, True),
        ("cpu", models.split_and_concat, 25, True),
        ("cpu", models.unrolled_arrays, 25, False),
    ],
    indirect=["backend"],
)
def test_each_further_piece_costs_as_many_calls_as_the_last(backend, build, size, trains):
    run_once(build, 2, trains)  # imports
    small, medium, large = (calls(build, size * k, trains) for k in (1, 2, 4))
    assert large - medium < 2.06 * (medium - small)


def test_the_links_of_a_backward_op_are_as_many_as_its_variables():
    models.gradient_penalty(40)
    block = fluid.default_main_program().global_block()
    assert sum(map(len, dataflow.gradient_links(block.ops).values())) < 4 * len(block.vars)


@pytest.mark.parametrize("build", [models.gathered_rows, models.sliced_rows, models.unrolled_rnn])
def test_the_gradients_of_many_parts_are_spelled_out_once(build, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    shapes, to_dense = [], Patch.to_dense
    monkeypatch.setattr(Patch, "to_dense", lambda x: shapes.append(x.whole.shape) or to_dense(x))
    run_once(build, 20)
    assert len(shapes) <= 1


def test_the_sparse_gradients_of_all_steps_are_joined_once(monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    sizes, made = [], SparseRows.__init__
    monkeypatch.setattr(
        SparseRows, "__init__", lambda x, ids, *more: sizes.append(len(ids)) or made(x, ids, *more)
    )
    run_once(models.lookups_in_a_step, [40])
    assert 40 <= sum(sizes) <= 5 * 40


@contextlib.contextmanager
def stack_of(frames):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize(
    ("build", "size"),
    [
        (models.chain, 400),  # which also has more values in use than the C runtime watches
        (models.changing_lod, 60),
        (models.growing_batch, 50),
        (models.many_cases, 30),
        (models.arrays, 100),
    ],
)
def test_long_programs_need_no_deep_stack(build, size, monkeypatch):
    def with_gradient(size):
        loss = layers.mean(build(size)[0])
        return [loss, *(gradient for _, gradient in fluid.backward.append_backward(loss))]

    with fresh_state():
        feed = build(size)[1]
    run_once(build, 3)  # imports go deep
    with stack_of(90):
        assert not on_both(lambda: with_gradient(size), [feed], monkeypatch).fallbacks


@pytest.mark.parametrize("true", [[], [0], [9, 10], [10, 3], [19]])
def test_a_long_list_of_cases_takes_the_first_that_is_true(true, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    flags = fluid.data("flags", [20])
    pairs = [(flags[k] > 0, lambda k=k: layers.fill_constant([1], "int64", k)) for k in range(20)]
    chosen = layers.case(pairs, lambda: layers.fill_constant([1], "int64", -1))
    feed = {"flags": np.isin(np.arange(20), true).astype("f")}
    assert fluid.Executor().run(feed=feed, fetch_list=[chosen])[0] == min(true, default=-1)


def test_blocks_nest_up_to_a_limit(monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    x, yes = layers.zeros([1], "float32"), layers.ones([1], "bool")
    with contextlib.ExitStack() as blocks:
        for _ in range(DEEPEST_NESTING):
            blocks.enter_context(layers.ConditionalBlock([yes], True).block())
        layers.increment(x)
        with pytest.raises(reffluid.UnsupportedError, match=f"nested {DEEPEST_NESTING} deep"):
            layers.cond(yes, lambda: x, lambda: x)
    assert fluid.Executor().run(fetch_list=[x])[0] == 1


def traced(action):
    """The bytes that the action leaves behind, and the most that it needed."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("way", ["clone", "loaded", "predictor"])
def test_inference_keeps_no_turns(backend, way, tmp_path):
    infer = habits.inference(way, str(tmp_path))
    infer(2)
    few, many = (traced(lambda turns=turns: infer(turns))[1] for turns in (4, 24))
    assert many < few + 64 * 1024


def test_a_dynamic_rnn_in_inference_keeps_only_its_last_state(monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    x, rnn = fluid.data("x", [None, 1], lod_level=1), layers.DynamicRNN()
    with rnn.block():
        row, state = rnn.step_input(x), rnn.memory(shape=[2**14])
        rnn.update_memory(state, new := layers.elementwise_add(state, row, axis=0))
        rnn.output(layers.reduce_mean(new, 1, keep_dim=True))
    last, exe = layers.sequence_last_step(rnn()), fluid.Executor()

    def infer(steps):
        feed = {"x": models.ragged(np.ones((steps, 1), "f"), [steps])}
        assert exe.run(feed=feed, fetch_list=[last])[0] == steps

    few, many = (traced(lambda steps=steps: infer(steps))[1] for steps in (4, 24))
    assert many < few + 64 * 1024


@pytest.mark.parametrize("use", ["fetch", "after", "within"])
def test_a_slot_that_is_still_wanted_is_kept(use, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    (turns, feed), zero = models.count(3), layers.zeros([1], "int64")
    held, first = (
        layers.array_write(layers.ones([1], "float32"), zero),
        layers.zeros([1], "float32"),
    )

    def turn(i):
        layers.array_write(layers.array_read(held, i) * 2, i + 1, held)
        if use == "within":
            layers.assign(layers.array_read(held, zero), first)

    models.repeat(turns, turn)
    fetch = layers.array_read(held, zero) if use == "after" else held if use == "fetch" else first
    assert fluid.Executor().run(feed=feed, fetch_list=[fetch])[0][0] == 1


def test_a_program_remembers_only_so_many_fetch_lists(monkeypatch):
    monkeypatch.setattr(remembering, "MOST_REMEMBERED", 6)
    step = habits.new_fetch_lists()
    for _ in range(12):
        step()
    assert len(fluid.default_main_program()._remembered[1]) == 6


def test_a_dropped_program_leaves_nothing_behind(backend, monkeypatch):
    programs, make = weakref.WeakSet(), fluid.Program
    monkeypatch.setattr(fluid, "Program", lambda: programs.add(new := make()) or new)
    step, sizes = habits.new_programs(), []
    for _ in range(2):
        step()
        gc.collect()
        sizes.append((len(programs), len(host._made), len(_traps._warned)))
    assert sizes[0][0] == 0
    assert sizes[1] == sizes[0]
