"""The `reffluid` command, and how a backend is chosen."""

import textwrap

import numpy as np
import pytest
from support import command, reporting

import reffluid
from reffluid import fluid

MODEL = """
    import numpy as np, paddle.fluid as fluid
    total = fluid.layers.reduce_prod(fluid.layers.fc(fluid.data("x", [None, 2]), 3, act="tanh"))
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    exe.run(feed={"x": np.ones((1, 2), "float32")}, fetch_list=[total])
    print("finished")
"""


@pytest.fixture
def script(tmp_path):
    def write(source, name="train.py"):
        (tmp_path / name).write_text(textwrap.dedent(source))
        return tmp_path / name

    return write


def test_run_behaves_like_python(script):
    script("ANSWER = 42", "sibling.py")
    path = script("""
        import pickle, sys, paddle, sibling
        class Mine: pass
        pickle.dumps(Mine())
        print(__name__, sys.argv[1:], sibling.ANSWER, paddle.fluid.__name__, __file__)
        sys.exit(3)
    """)
    done = command("run", path, "--backend", "mine", "-h", "--", "a b")
    assert (
        done.stdout
        == f"__main__ ['--backend', 'mine', '-h', '--', 'a b'] 42 reffluid.fluid {path}\n"
    )
    assert done.returncode == 3


def test_an_error_of_ours_is_shown_without_a_traceback(script):
    path = script(MODEL.replace('"x": np', '"y": np'))
    done = command("run", path.name, cwd=path.parent)
    assert done.returncode == 1
    assert done.stderr.startswith("FeedError: x was not fed")
    assert "  train.py:3\n" in done.stderr
    assert "interpreter.py" in command("run", path, REFFLUID_TRACEBACK="1").stderr


def test_the_scripts_own_error_has_only_its_own_frames(script):
    done = command("run", script("1 / 0"))
    assert done.returncode == 1
    assert done.stderr.count("File ") == 1
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.py"], "cannot open absent.py"),
        (["--backend", "gpu", __file__], "use one of cpu, "),
    ],
)
def test_bad_arguments(arguments, words):
    done = command("run", *arguments)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_explain_shows_the_plan_and_each_fallback(script):
    path = script(MODEL)
    text = command("explain", "--plan", path.name, cwd=path.parent).stdout
    assert "kept0 = pack(fc_0.w_0)" in text and "matmul(x, kept0, fc_0.b_0)" in text
    assert "train.py:3  reduce_prod: there is no native form" in text
    assert text.endswith("3 ops ran natively, 1 fell back to the reference.\n")
    everything = command("explain", "--all", path).stdout
    assert "uniform_random" in everything
    assert everything.endswith("finished\n")


def test_the_flag_outranks_the_variable_which_outranks_the_place(script):
    path = script(MODEL)
    assert "compiles nothing" in command("explain", path, REFFLUID_BACKEND="reference").stdout
    assert (
        "3 ops ran natively"
        in command("explain", "--backend", "cpu", path, REFFLUID_BACKEND="reference").stdout
    )


@pytest.mark.parametrize(
    ("place", "compiles"), [(fluid.CPUPlace, True), (fluid.ReferencePlace, False)]
)
def test_places(place, compiles):
    y = fluid.data("x", [1]) * 2
    with reporting() as report:
        assert fluid.Executor(place()).run(feed={"x": np.ones(1, "f")}, fetch_list=[y]) == [2]
    assert bool(report.native) == compiles


def test_a_backend_of_ones_own(script):
    script(
        """
        import reffluid, reffluid.reference
        class Noisy(reffluid.Backend):
            def run(self, run, report=None):
                print("fed", list(run.feeds))
                return reffluid.reference.ReferenceBackend().run(run)
        """,
        "mine.py",
    )
    path = script(MODEL)
    done = command("run", "--backend", "mine:Noisy", path, PYTHONPATH=str(path.parent))
    assert done.stdout == "fed []\nfed ['x']\nfinished\n"


def test_a_forked_child_runs_after_its_parent_has(script):
    path = script("""
        import os, numpy as np, paddle.fluid as fluid
        y, exe = fluid.layers.tanh(fluid.data("x", [None, 512])), fluid.Executor()
        def run():
            return exe.run(feed={"x": np.ones((512, 512), "f")}, fetch_list=[y])[0]
        first = run()
        if os.fork() == 0:
            os._exit(0 if (run() == first).all() else 1)
        print(os.wait()[1])
    """)
    assert command("run", path, OMP_NUM_THREADS="2").stdout == "0\n"


def test_the_alias_serves_the_same_modules():
    reffluid.install_as_paddle()
    import paddle.fluid.layers
    from paddle.fluid.initializer import Xavier

    assert paddle.fluid.layers is fluid.layers
    assert Xavier is fluid.initializer.Xavier
