"""The adapter for a real Fluid, with our own `paddle` on the other side."""

import os
import shlex
import signal
import sys

import numpy as np
import pytest
from reffluid_conformance.case import Batch, Case, UnclassifiedError, observe
from reffluid_conformance.checks import all_checks
from reffluid_conformance.judging import Mismatch, compare
from reffluid_conformance.real_fluid import Crash, FluidBackend
from reffluid_conformance.trial import Trial
from support import command

from reffluid import BackendError, UnsupportedError, fluid
from reffluid.core.backend import load_backend
from reffluid.core.values import dense

L = fluid.layers


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    path = tmp_path_factory.mktemp("fluid") / "python"
    run = f"{shlex.quote(sys.executable)} -m reffluid run --backend reference"
    path.write_text(f'#!/bin/sh\nexec {run} "$@"\n')
    path.chmod(0o755)
    return str(path)


@pytest.fixture(scope="module")
def adapter(python):
    return FluidBackend(python)


@pytest.fixture
def run_script(adapter, tmp_path):
    def run(source):
        (tmp_path / "script.py").write_text(source)
        adapter.run_script(tmp_path / "script.py", tmp_path)

    return run


def agreed(adapter, fetches, **feeds):
    """The adapter's outcome for the default program, which must also be the reference's."""
    batch = Batch({name: dense(data) for name, data in feeds.items()})
    case = Case(fluid.default_main_program(), tuple(v.name for v in fetches), (batch,))
    outcomes = observe(case, adapter)
    assert not compare(case, outcomes, observe(case, load_backend("reference")))
    return outcomes[0]


def varying(name):
    variable = fluid.data(name, [2], "float64")
    variable.stop_gradient = False
    return variable


@pytest.mark.parametrize(
    "name",
    [
        "recorded/recurrence/dynamic_rnn",
        "recorded/control/static_rnn",
        "recorded/optimizers/sparse_adagrad",
        "recorded/optimizers/scheduled_rate",
        "recorded/images/conv2d_second_order",
        "case/founding/while_inside_rnn",
    ],
)
def test_checks_pass_through_it(adapter, name):
    [check] = [check for check in all_checks() if check.name == name]
    check.run(Trial(name, adapter))


def test_gradients_keep_their_seeds_and_their_path(adapter):
    x, seed = varying("x"), fluid.data("seed", [2], "float64")
    held = x * 3.0
    [gradient] = fluid.gradients([x * held, x * 5.0], x, [seed, None], no_grad_set=[held])
    outcome = agreed(adapter, [gradient], x=[1.0, 2.0], seed=[10.0, 100.0])
    assert outcome.fetched[gradient.name].data.tolist() == [35, 605]


def test_an_array_comes_back_slot_by_slot(adapter):
    x = varying("x")
    array = L.array_write(x * 2.0, L.ones([1], "int64"), L.array_write(x, L.zeros([1], "int64")))
    assert len(agreed(adapter, [array], x=[1.0, 2.0]).fetched[array.name]) == 2


def test_any_rejection_counts(adapter):
    row = L.gather(varying("x"), fluid.data("index", [1], "int64"))
    assert agreed(adapter, [row], x=[1.0, 2.0], index=np.array([7])).error == "UnclassifiedError"


def test_a_missing_kernel_is_unsupported_and_another_error_is_not(run_script):
    with pytest.raises(UnsupportedError):
        run_script("raise RuntimeError('op pool does not have kernel for data_type[double]')")
    with pytest.raises(UnclassifiedError, match="AssertionError: off by 3"):
        run_script("assert False, 'off by 3'")


def test_a_crash_fails_only_its_own_request(run_script):
    with pytest.raises(Crash, match="SIGSEGV"):
        run_script("import os, signal; os.kill(os.getpid(), signal.SIGSEGV)")
    run_script("print('this must not reach the pipe')")


def test_a_worker_that_died_is_replaced(adapter, run_script):
    os.kill(adapter._worker.pid, signal.SIGKILL)
    adapter._worker.wait()
    run_script("")


def test_a_python_without_fluid_is_named(tmp_path):
    for python in tmp_path / "absent", "false":
        with pytest.raises(BackendError, match=f"{python} cannot run Fluid"):
            FluidBackend(str(python))


def test_a_case_fails_on_a_wrong_backend():
    class Doubling(type(load_backend("reference"))):
        def run(self, run, report=None):
            return [value.with_data(2 * value.data) for value in super().run(run, report)]

    [check] = [c for c in all_checks() if c.name == "case/defects/while_assign_gradient"]
    with pytest.raises(Mismatch, match="loss: off by"):
        check.run(Trial(check.name, Doubling()))


def test_the_command_takes_a_python(python, tmp_path):
    done = command("conform", "--fluid", python, "-k", "op/mul/float32/gradient", cwd=tmp_path)
    assert done.stdout.splitlines()[-1] == "1 passed, 0 failed, 0 skipped", done.stdout
