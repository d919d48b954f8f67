"""`explain`, `check_nan` and `gradcheck`, and the four faults that one command must find."""

import re

import numpy as np
import pytest
from support import ROOT, command, lod, started, stored

import reffluid
from reffluid import debug, fluid

L = fluid.layers
pytestmark = pytest.mark.filterwarnings("ignore::reffluid.ReffluidWarning")


@pytest.fixture
def manual(tmp_path):
    """A folder with the scripts of the manual."""
    page = (ROOT / "docs/debugging.md").read_text()
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    for name in "tests", "examples":
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run --check-nan train.py nan", 1, "train.py:12, at step 3 of .* in sequence 1\n"),
        ("explain --backward train.py stop", 1, "start.b_0: stopped: .* at train.py:9\n"),
        (
            "run train.py order",
            0,
            "train.py:13: ReffluidWarning: this memory is in the wrong order",
        ),
        ("diff --backend mine:Backend train.py", 1, "train.py:14, at step 0 .*without fuse_maps"),
    ],
)
def test_one_command_finds_the_fault(manual, line, status, words):
    done = command(*line.split(), cwd=manual)
    assert re.search(words, done.stdout + done.stderr, re.DOTALL)
    assert done.returncode == status


@pytest.mark.filterwarnings("error::reffluid.ReffluidWarning")
def test_without_a_fault_nothing_is_found(manual):
    script = manual / "train.py"
    assert debug.explain(script, backward=True, plan=True).ok
    assert debug.check_nan(script).ok and debug.diff(script).ok
    assert [verdict.status for verdict in debug.gradcheck(script).verdicts] == ["ok"] * 5


def test_explain_shows_a_program_that_is_never_run(tmp_path):
    source = "from reffluid import fluid\nfluid.layers.tanh(fluid.data('x', [1]))"
    (tmp_path / "build.py").write_text(source)
    done = command("explain", tmp_path / "build.py")
    assert "ran no program" in done.stdout and "= tanh(x)" in done.stdout
    assert done.returncode == 0


def test_a_script_that_fails_its_own_check_can_be_looked_at(tmp_path):
    (tmp_path / "check.py").write_text(
        "from reffluid import fluid\n"
        "assert fluid.Executor().run(fetch_list=[fluid.layers.ones([1], 'float32')]) == [2], 'off'"
    )
    assert "the script ends with AssertionError: off" in str(debug.explain(tmp_path / "check.py"))


def test_explain_shows_a_run_that_fails():
    y = L.tanh(fluid.data("x", [1]) + fluid.data("missing", [1]))
    found = debug.explain(None, {"x": np.ones(1, "f")}, [y])
    assert not found.ok and "= tanh(" in str(found) and "missing was not fed" in str(found)


def weights(*names, **options):
    fluid.default_startup_program().random_seed = 1
    attrs = (fluid.ParamAttr(name, **options) for name in names)
    return [L.create_parameter([2], "float32", attr=attr) for attr in attrs]


def test_each_reason_for_a_missing_gradient():
    good, unread, aside, stopped, listed, late, hard, half = weights(*"abcdefgh")
    [fixed] = weights("i", trainable=False)
    L.tanh(aside)
    cut, excluded, early = stopped + half, listed * 2, late * 2
    cut.stop_gradient = early.stop_gradient = True
    rounded = L.cast(L.argmax(hard), "float32")
    loss = L.mean(good + cut + excluded + early + half + fixed) + rounded
    fluid.backward.append_backward(loss, no_grad_set=[excluded])
    early.stop_gradient = False
    found = debug.explain(backward=True)
    expected = {
        good: ("reached", ""),
        unread: ("unused", "no op reads it"),
        aside: ("unused", "does not depend on that"),
        stopped: ("stopped", f"is set on {cut.name} at {cut.stop_gradient_site}"),
        listed: ("stopped", "no_grad_set"),
        late: ("stopped", "too late"),
        hard: ("no derivative", "arg_max"),
        half: ("cut in part", cut.name),
        fixed: ("frozen", "not trainable"),
    }
    for parameter, (status, words) in expected.items():
        reach = found.parameters[parameter.name]
        assert reach.status == status and words in reach.why
    assert not found.ok


def test_a_loss_that_is_itself_a_stopped_accumulator():
    [w], total = weights("w"), L.zeros([2], "float32")
    fluid.optimizer.SGD(1).minimize(L.assign(total + w, total))
    started()
    assert f"default, from {total.site}" in debug.explain(backward=True).parameters["w"].why
    assert debug.gradcheck()["w"].status == "stopped"


def over_sequences(cell):
    """A loss over three sequences, whose only 0 is at step 3 of the last."""
    x, rnn = fluid.data("x", [None, 1], lod_level=1), L.DynamicRNN()
    scaled = L.fc(x, 1, bias_attr=False, param_attr=fluid.initializer.Constant(1))
    with rnn.block():
        step, h = rnn.step_input(scaled), rnn.memory(shape=[1])
        rnn.update_memory(h, new := cell(step) + h)
        rnn.output(new)
    loss = L.mean(rnn())
    fluid.optimizer.SGD(0.1).minimize(loss)
    started()
    rows = np.float32([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0]).reshape(-1, 1)
    return None, {"x": lod(rows, [2, 5, 4])}, [loss]


@pytest.mark.parametrize("on", [None, "cpu"])
@pytest.mark.parametrize(
    ("cell", "op", "kind"),
    [
        (lambda x: x / x, "elementwise_div", "A NaN"),
        (L.log, "log", "An infinity"),
        (L.sqrt, "sqrt_grad", "An infinity"),
    ],
)
def test_where_a_nan_is_born(cell, op, kind, on):
    found = debug.check_nan(*over_sequences(cell), backend=on)
    assert (found.location.op, found.location.step, found.location.sequence) == (op, 3, 2)
    assert str(found).startswith(kind) and stored("fc_0.w_0") == 1


def test_a_nan_that_is_fed():
    _, feed, fetches = over_sequences(L.tanh)
    feed["x"] = lod(np.float32([[1], [2], [np.nan]]), [1, 2])
    assert re.search(
        "in the feed x.*at step 1 of sequence 1", str(debug.check_nan(None, feed, fetches)), re.S
    )


def test_a_mask_of_infinities_is_no_fault_until_it_makes_a_nan():
    x, mask = fluid.data("x", [2]), fluid.data("mask", [2])
    feed = {"x": np.float32([0, 1]), "mask": np.float32([-np.inf, 0])}
    masked = x + mask + L.assign(feed["mask"])
    assert debug.check_nan(None, feed, [L.softmax(masked)]).ok
    assert debug.check_nan(None, feed, [masked]).variable == "mask"
    assert debug.check_nan(None, feed, [x * mask]).location.op == "elementwise_mul"


def test_a_gradient_that_nothing_uses_may_be_infinite():
    [w], x = weights("w"), fluid.data("x", [2])
    fluid.optimizer.SGD(1).minimize(L.mean(w * L.sqrt(x * x)))
    started()
    assert debug.check_nan(None, {"x": np.zeros(2, "f")}).ok


def test_a_nan_of_the_backends_own():
    y = L.tanh(fluid.data("x", [1]))
    found = debug.check_nan(None, {"x": np.ones(1, "f")}, [y], backend="faulty_backends:OwnNan")
    assert not found.ok and "the reference does not" in str(found)


def test_gradcheck_minds_kinks_noise_sparse_rows_and_clipping():
    fluid.default_startup_program().random_seed = 1
    ids = fluid.data("ids", [None, 1], "int64")
    words = L.embedding(ids, [5, 3], is_sparse=True, padding_idx=0)
    hidden = L.dropout(L.fc(words, 4, act="relu"), 0.3)  # the padding's row is right on the kink
    hidden._set_error_clip(fluid.clip.ErrorClipByValue(1e-3))
    noisy = hidden * L.uniform_random([4]) + L.ones([4], "float32")
    fluid.optimizer.Adam().minimize(L.mean(L.square(noisy)))
    started()
    found = debug.gradcheck(None, {"ids": np.int64([[0], [2], [2], [4]])}, directions=2)
    assert [verdict.status for verdict in found.verdicts] == ["ok"] * 3
    assert found["fc_0.b_0"].note == "just beside a kink"


def test_gradcheck_holds_still_what_the_user_has_stopped():
    [w] = weights("w")
    target = L.tanh(w)
    target.stop_gradient = True
    fluid.backward.append_backward(L.mean(L.square(w - target)))
    started()
    verdict = debug.gradcheck()["w"]
    assert verdict.ok and verdict.gradient != 0 and "cut in part" in verdict.note


def test_gradcheck_finds_a_backends_wrong_gradient():
    found = debug.gradcheck(*over_sequences(L.tanh), backend="faulty_backends:WrongTanhSlope")
    assert not found.ok and found["fc_0.w_0"].status == "wrong"
    assert re.search("first at tanh_grad.*reference's is right", found["fc_0.w_0"].note)


@pytest.mark.parametrize(("power", "status"), [(2, "ok"), (3, "wrong")])
def test_gradcheck_of_a_python_function_in_float32(power, status):
    [w], out = weights("w"), fluid.default_main_program().global_block().create_var(shape=[2])

    def gradient(x, out, d_out):
        return np.array(d_out) * (1 - np.array(out) ** power)

    L.py_func(lambda x: np.tanh(np.array(x, "float32")), w + 0.5, out, gradient)
    fluid.backward.append_backward(L.mean(out * w))
    started()
    verdict = debug.gradcheck()["w"]
    assert verdict.status == status and ("py_func_grad" in verdict.note) == (status == "wrong")


def test_what_gradcheck_refuses():
    [w] = weights("w")
    started()
    with pytest.raises(reffluid.ProgramError, match="no backward pass"):
        debug.gradcheck()
    fluid.backward.append_backward(L.mean(w))
    with pytest.raises(reffluid.ProgramError, match="no parameter matches 'v'"):
        debug.gradcheck(only="v")


ON_TWO_DEVICES = """\
import numpy as np
from reffluid import fluid
x = fluid.data("x", [None, 1], lod_level=1)
loss = fluid.layers.mean(fluid.layers.fc(fluid.layers.log(x), 1))
fluid.optimizer.SGD(0.1).minimize(loss)
exe = fluid.Executor()
exe.run(fluid.default_startup_program())
both = fluid.CompiledProgram(fluid.default_main_program())
both.with_data_parallel(loss.name, places=fluid.cpu_places(2))
for last in 1, -1:
    rows = np.float32([[1], [1], [1], [1], [last]])
    exe.run(both, {"x": fluid.create_lod_tensor(rows, [[1, 1, 1, 2]], fluid.CPUPlace())}, [loss])
"""


def test_on_several_devices_runs_and_sequences_are_numbered_as_the_user_has_them(tmp_path):
    (script := tmp_path / "two.py").write_text(ON_TWO_DEVICES)
    found = debug.check_nan(script)
    assert (found.location.sequence, found.location.step) == (3, 1)
    assert re.search("run 3, at .*two.py:12, on device 1 of 2", str(found))
    assert "on device 0 of 2, feeds x and fetches mean_0.tmp_0.\n" in str(debug.explain(script))


FAILING = """\
import sys
import numpy as np
from reffluid import fluid
x = fluid.data("x", [None, 1], lod_level=1)
y = fluid.layers.fc(x, 1)
fluid.optimizer.SGD(0.1).minimize(fluid.layers.mean(y))
fluid.Executor().run(fluid.default_startup_program())
feed = {"x": fluid.create_lod_tensor(np.float32([[1]]), [[1]], fluid.CPUPlace())}
fluid.Executor().run(feed={} if "unfed" in sys.argv else feed, fetch_list=[y])
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("explain bad.py", "FetchError: .*\n  bad.py:9\n"),
        ("diff bad.py --backend=cpu", "FetchError: .*\n  bad.py:9\n.*--backend after SCRIPT"),
        ("gradcheck bad.py unfed", "FeedError: .*\n  bad.py:5\n.* as float32"),
    ],
)
def test_a_run_that_fails_is_shown_at_the_users_line(tmp_path, line, words):
    (tmp_path / "bad.py").write_text(FAILING)
    done = command(*line.split(), cwd=tmp_path)
    assert re.search(words, done.stdout + done.stderr, re.DOTALL)
    assert done.returncode == 1


def test_check_nan_says_that_it_found_nothing(manual):
    done = command("run", "--check-nan", "train.py", cwd=manual)
    assert (done.returncode, done.stderr) == (0, "No NaN or infinity was made, in 2 runs.\n")


def test_the_functions_take_what_the_commands_do(manual):
    script = manual / "train.py"
    assert not debug.check_nan(script, args="--first nan").ok
    assert [event.steps for event in debug.trace(script, op="log", step=3, backward=False)] == [
        (3,)
    ]
    assert "is ReferenceBackend." in str(debug.diff(script, backend=fluid.ReferencePlace()))
    with pytest.raises(reffluid.BackendError, match="not a backend"):
        debug.diff(script, backend=fluid.Executor())
