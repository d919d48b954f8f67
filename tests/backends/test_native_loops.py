"""Loops, branches and arrays inside a plan, in the corners that generated programs do not reach."""

import contextlib

import numpy as np
import pytest
from support import command, on_both

import reffluid
from reffluid import fluid

L = fluid.layers


def number(value, dtype="int64"):
    return L.fill_constant([1], dtype, value)


def differentiable(name, shape):
    x = fluid.data(name, shape)
    x.stop_gradient = False
    return x


@contextlib.contextmanager
def loop(limit):
    i = number(0)
    going = i < limit
    with L.While(going).block():
        yield i
        L.less_than(L.increment(i), limit, cond=going)


def turns():
    return fluid.data("n", [1], "int64")


def counts(*values, **others):
    return [{"n": np.array([value]), **others} for value in values]


def test_a_static_rnn_may_write_an_outer_variable_with_a_row_for_each_sequence(monkeypatch):
    def build():
        total, rnn = L.fill_constant([2, 2], "float32", 0), L.StaticRNN()
        x = fluid.data("x", [3, 2, 2])
        with rnn.step():
            L.assign(total + rnn.step_input(x), total)
            rnn.step_output(total * 2)
        return [total, rnn()]

    assert not on_both(build, [{"x": np.ones((3, 2, 2), "float32")}], monkeypatch).fallbacks


def test_a_condition_that_only_branches_have_set(monkeypatch):
    def build():
        n, i, going = turns(), number(0), L.create_tensor("bool")
        with L.Switch() as switch:
            with switch.case(n < number(5)):
                L.assign(i < n, going)
            with switch.default():
                L.assign(i > n, going)
        with L.While(going).block():
            L.less_than(L.increment(i), n, cond=going)
        return [i]

    assert not on_both(build, counts(3, 7), monkeypatch).fallbacks


def test_a_parameter_that_a_loop_overwrites_sums_the_gradients_of_its_values(monkeypatch):
    def build():
        w = L.create_parameter([1], "float32", "w")
        with loop(turns()):
            L.assign(w * 0.5, w)
        fluid.optimizer.SGD(0.1).minimize(L.mean(w * w))
        return ["w@GRAD"]

    on_both(build, counts(2, 0), monkeypatch)


def test_a_value_that_the_next_turn_overwrites_passes_no_gradient(monkeypatch):
    def build():
        x = differentiable("x", [2])
        h, out = L.assign(x), L.assign(x)
        with loop(turns()):
            L.assign(L.sqrt(h), out)
            L.assign(h + 1, h)
        return fluid.gradients(out, x)

    assert not on_both(build, counts(2, x=np.float32([0, 1])), monkeypatch).fallbacks


def test_a_branch_whose_result_is_not_used_passes_no_gradient(monkeypatch):
    def build():
        x, n = differentiable("x", [2]), turns()
        steep = L.cond(n > number(0), lambda: L.sqrt(x), lambda: x * 2)
        return fluid.gradients(L.cond(n > number(1), lambda: steep + 1, lambda: x + 1), x)

    assert not on_both(build, counts(1, 0, x=np.float32([0, 1])), monkeypatch).fallbacks


def test_a_huge_limit_does_not_hide_an_error_in_an_early_turn(backend):
    table, rows = L.fill_constant([3, 1], "float32", 1), L.create_array("float32")
    with loop(turns()) as i:
        L.array_write(L.gather(table, i), i, rows)
    joined, _ = L.tensor_array_to_tensor(rows, 0)
    with pytest.raises(reffluid.RangeError, match="holds 3"):
        fluid.Executor().run(feed=counts(2**40)[0], fetch_list=[joined])


def test_a_switch_of_many_cases(monkeypatch):
    def build():
        cases = {k: lambda k=k: number(k * k, "float32") for k in range(40)}
        return [L.switch_case(turns(), cases)]

    assert on_both(build, counts(38, 2), monkeypatch).native


def test_the_profile_ties_products_and_fallbacks_to_the_scripts_lines(tmp_path):
    (script := tmp_path / "model.py").write_text(
        "import numpy, paddle.fluid as fluid\n"
        "y = fluid.layers.fc(fluid.data('x', [None, 64]), 64)\n"
        "fluid.optimizer.SGD(0.1).minimize(fluid.layers.reduce_prod(y))\n"
        "exe = fluid.Executor(fluid.CPUPlace())\n"
        "exe.run(fluid.default_startup_program())\n"
        "for _ in range(3): exe.run(feed={'x': numpy.ones((8, 64), 'float32')})\n"
    )
    lines = command("run", "--profile", script).stderr.splitlines()
    assert lines[0].startswith("4 runs took")
    rows = {
        line.split("  ")[-1].strip(): (line.split(), lines[k + 1])
        for k, line in enumerate(lines[:-1])
    }
    (_, _, times, rate, *_), where = rows["matmul<a.T> 64 x 64 x rows(x)"]
    assert times == "3" and float(rate) > 0
    assert "gradient of" in where and "model.py:2: y = fluid.layers.fc(" in where
    assert "model.py:3" in rows["reduce_prod, on the reference"][1]
