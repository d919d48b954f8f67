"""Choosing a run, recording it, and `reffluid trace` as text and in Python."""

import os
import random
import sys
import textwrap

import numpy as np
import pytest
from support import command, lod, started, stored
from tracekit import (
    EXAMPLE,
    LENGTHS,
    numbered,
    running_sum,
    traced_documents,
    traced_sum,
    with_nan_at_step,
)

import reffluid
from reffluid import debug, fluid

layers = fluid.layers

PRELUDE = """\
import numpy as np
import paddle.fluid as fluid
counter = fluid.layers.create_global_var([1], 0, "float32", persistable=True, name="counter")
fluid.layers.increment(counter)
fluid.layers.assign(fluid.data("x", [None, 1]) if FEEDS else counter)
exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
def step():
    exe.run(feed={"x": np.ones((2, 1), "float32")} if FEEDS else None)
"""


@pytest.fixture
def script(tmp_path):
    def write(text, feeds=True):
        path = tmp_path / "train.py"
        path.write_text(f"FEEDS = {feeds}\n{PRELUDE}{textwrap.dedent(text)}")
        return path

    return write


def count(trace):
    return trace.select(op="increment")[0]["counter"].data.item()


def test_the_first_run_with_a_feed_is_chosen_and_ends_the_script(script):
    trace = debug.trace(script("step(); raise SystemExit('too far')"))
    assert (trace.chosen.number, count(trace)) == (2, 1)


def test_without_a_feed_the_last_run_is_chosen_as_it_began(script):
    ending = "step(); step(); fluid.layers.exp(counter); raise SystemExit(0)"
    trace = debug.trace(script(ending, feeds=False))
    assert (trace.chosen.number, count(trace), len(trace)) == (3, 2, 2)


def test_a_run_is_chosen_by_its_number(script):
    path = script("for _ in range(4): step()")
    assert count(debug.trace(path, run=4)) == 3
    with pytest.raises(reffluid.ProgramError, match="last was run 5"):
        debug.trace(path, run=6)


@pytest.mark.parametrize(
    "ending",
    [
        "import threading; t = threading.Thread(target=step); t.start(); t.join(); step()",
        "while True:\n try: step(); break\n except BaseException: pass",
    ],
)
def test_scripts_that_cannot_be_stopped_go_on(script, ending):
    assert count(debug.trace(script(ending))) == 1


def test_several_devices_are_one_run(script, monkeypatch):
    monkeypatch.setenv("CPU_NUM", "2")
    ending = """\
        both = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel()
        for _ in range(3): exe.run(both, {"x": np.ones((2, 1), "float32")})
    """
    assert count(debug.trace(script(ending), run=4)) == 3


def test_tracing_a_script_leaves_the_process_as_it_was(script, tmp_path):
    (tmp_path / "more_layers.py").write_text(
        "import paddle.fluid as fluid\nfluid.layers.zeros([1], 'int64')"
    )
    path = script(
        "import os, random, more_layers\n"
        "np.random.seed(1); random.seed(1); os.chdir('/'); os.environ['TRACED'] = '1'; step()"
    )

    def state():
        ours = str(fluid.default_main_program()), fluid.global_scope().find_var("counter")
        randoms = random.getstate(), np.random.get_state()[1].tolist()
        return ours, randoms, os.getcwd(), dict(os.environ), [*sys.path], [*sys.argv]

    before = state()
    assert len(debug.trace(path)) == len(debug.trace(path)) == 3
    assert state() == before


def test_tracing_a_program_gives_its_results_and_leaves_its_scope(backend):
    x = fluid.data("x", [None, 1], lod_level=1)
    loss = layers.mean(running_sum(x, lambda step: layers.fc(step, 1, param_attr="w")))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe, feed = started(), {"x": numbered(LENGTHS)}
    before = stored("w")
    trace = debug.trace(None, feed, [loss])
    np.testing.assert_array_equal(stored("w"), before)
    np.testing.assert_allclose(trace.fetched[0].data, exe.run(None, feed, [loss])[0], 1e-5)
    np.testing.assert_allclose(trace.scope(trace[-1])["w"], stored("w"), 1e-5)
    np.testing.assert_array_equal(trace.scope(trace[0])["w"], before)


def assert_rows_hold_their_owners(trace, *types):
    events = trace.select(op=list(types), backward=False)
    parts = [part for event in events for seen in event.outputs for part in seen.parts()]
    assert len(parts) >= len(types)
    for part in parts:
        np.testing.assert_array_equal(part.sequences + 1, part.matrix()[:, 0])


def test_rows_keep_their_sequence_through_a_loop_with_attention():
    x, keys = (fluid.data(name, [None, 1], lod_level=1) for name in ("x", "keys"))
    rnn = layers.DynamicRNN()
    with rnn.block():
        step, held = rnn.step_input(x), rnn.static_input(keys)
        spread = layers.elementwise_max(held, layers.sequence_expand(step, held))
        rnn.output(layers.sequence_pool(spread, "max"))
    trace = debug.trace(feed={"x": numbered(LENGTHS), "keys": numbered([1, 3, 2, 1])})
    assert {e.position[0].running for e in trace.select(step="*")} == {(1, 3, 0), (1, 3), (1,)}
    assert_rows_hold_their_owners(
        trace,
        *["lod_tensor_to_array", "reorder_lod_tensor_by_rank", "shrink_rnn_memory"],
        *["sequence_expand", "elementwise_max", "sequence_pool", "array_to_lod_tensor"],
    )


def test_rows_keep_their_sequence_through_branches_gathers_and_static_steps():
    x = fluid.data("x", [None, 1])
    branches = layers.IfElse(x > layers.fill_constant([1], "float32", 2))
    for block in branches.true_block, branches.false_block:
        with block():
            branches.output(layers.abs(branches.input(x)))
    layers.gather(branches()[0], layers.assign(np.int32([3, 0, 0, 1])))
    rnn, steps = layers.StaticRNN(), layers.stack([x, x, x])
    with rnn.step():
        rnn.step_output(layers.relu(rnn.step_input(steps)))
    across = layers.reduce_sum(layers.expand(x, [1, 4]), 0)
    trace = debug.trace(feed={"x": np.float32([[1], [2], [3], [4]])})
    assert_rows_hold_their_owners(trace, "abs", "merge_lod_tensor", "gather", "relu")
    assert trace.scope(trace[-1])[across].sequences is None


def test_nested_loops_have_a_step_each_in_both_directions():
    trace = traced_documents()
    forward, backward = (trace.select(op=name) for name in ("elementwise_add", "*add_grad"))
    steps = [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2), (1, 3), (2, 0)]
    assert [event.steps for event in forward] == steps + steps[::-1]
    assert [event.forward for event in backward] == list(forward[:7])[::-1]
    assert [turn.running for turn in forward[4].position] == [(2, 0), (2, 0)]
    assert [event.steps for event in forward.select(step="*,1", backward=False)] == [(0, 1), (1, 1)]
    assert_rows_hold_their_owners(trace, "lod_tensor_to_array")


def test_stepping_shows_the_scope_as_it_was():
    trace = traced_sum(numbered(LENGTHS))
    stepper = trace.stepper()
    assert list(stepper.scope) == ["x"]
    assert stepper.until(variable="after", step=2).type == "elementwise_add"
    before = stepper.scope["before"]
    assert (before.data.tolist(), before.sequences.tolist()) == ([[4], [8]], [1, 3])
    assert trace.gradient(before).data.tolist() == [[3], [2]]  # the steps that are left
    stepper.step(-1)
    with pytest.raises(KeyError, match="after has no value here"):
        stepper.scope["after"]
    stepper.until(variable="before@GRAD", step=0)
    assert stepper.scope["before@GRAD"].data.tolist() == [[5], [4], [2]]
    assert stepper.until(line=1) is None


def test_text_follows_one_sequence_of_one_variable():
    text = str(traced_sum(numbered(LENGTHS)).select(variable="after", step=1, sequence=3))
    rows = [line.strip() for line in text.splitlines() if "|" in line]
    assert rows == ["seq 3 | 8", "seq 3 | 2", "seq 3 | 1", "seq 3 | 3"]
    assert (text.count("one share"), text.count("the sum of 2 shares")) == (2, 1)
    assert "Backward, step 1 of the DynamicRNN" in text


def remarks(trace):
    return [line.partition("<-- ")[2] for line in trace.lines() if "<--" in line]


def test_only_the_op_that_makes_a_nan_is_marked():
    trace = traced_sum(with_nan_at_step(3), layers.log)
    assert remarks(trace) == remarks(trace.select(step=3)) == ["makes a NaN in sequence 1"]


def test_a_nan_that_was_fed_is_shown_wherever_it_is():
    rows = np.zeros((40, 30), np.float32)
    rows[33, 21] = np.nan
    layers.tanh(fluid.data("x", [None, 30]))
    trace = debug.trace(feed={"x": rows})
    assert remarks(trace) == ["takes a NaN from x in sequence 33"]
    assert any("seq 33 |" in line and "nan" in line for line in trace.lines())
    assert sum("|" in line for line in trace.lines(full=True)) == 80


def test_a_memory_in_the_wrong_order_is_marked(recwarn):
    running_sum(fluid.data("x", [None, 1], lod_level=1), init=fluid.data("init", [None, 1]))
    feed = {"x": numbered(LENGTHS), "init": np.float32([[1], [2], [3], [4]])}
    [remark] = remarks(debug.trace(feed=feed))
    assert "sequences [0, 1, 2] to sequences [1, 3, 0]" in remark
    assert not remarks(debug.trace(feed=feed | {"init": np.ones((4, 1), np.float32)}))


def test_second_order_gradients_are_events_too():
    x = fluid.data("x", [None, 1])
    x.stop_gradient = False
    fluid.gradients(fluid.gradients(layers.square(x), x)[0], x)
    trace = debug.trace(feed={"x": np.float32([[3]])})
    assert trace.select(op="square_grad_grad")[0]["x@GRAD"].data.item() == 2
    assert "square_grad_grad" in trace.html()


def test_a_failing_run_is_traced_up_to_its_error():
    ids = fluid.data("ids", [None, 1], "int64", lod_level=1)
    running_sum(ids, lambda step: layers.embedding(step, [3, 1]))
    started()
    trace = debug.trace(feed={"ids": lod(np.int64([[0], [1], [7], [2]]), [3, 1])})
    assert isinstance(trace.error, reffluid.RangeError)
    assert (trace[-1].type, trace[-1].steps, trace[-1].error) == ("lookup_table", (2,), trace.error)
    assert "seq 0 | 7" in str(trace)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"variable": "befor"}, "try before"),
        ({"op": "conv2d"}, "no op called"),
        ({"step": "-1"}, "not a step"),
        ({"line": "x"}, "not a line"),
    ],
)
def test_bad_conditions_are_explained(conditions, message):
    with pytest.raises(reffluid.ProgramError, match=message):
        traced_sum(numbered(LENGTHS)).select(**conditions)


def test_the_command_prints_what_is_selected():
    result = command("trace", "--line", "ragged_memory.py:19", "--step", 3, "--forward", EXAMPLE)
    assert result.returncode == 0, result.stderr
    ops = [line.split()[1].partition("(")[0] for line in result.stdout.splitlines() if "#" in line]
    assert ops == ["read_from_array", "shrink_rnn_memory"]
    assert "(state): float32[3, 4]" in result.stdout


def test_the_command_writes_the_page_of_a_failing_run(script, tmp_path):
    path = script("import os; os.chdir('..'); fluid.layers.reshape(counter, [1]); exe.run()")
    result = command("trace", "--html", "page.html", path, cwd=tmp_path)
    assert (result.returncode, result.stderr[:24]) == (1, "FeedError: x was not fed")
    assert "x was not fed" in (tmp_path / "page.html").read_text()
