"""Helpers that several test files use."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import reffluid
from reffluid import fluid

ROOT = Path(__file__).parent.parent
BACKENDS = ["reference", "cpu"]


@contextlib.contextmanager
def fresh_state():
    """New default programs, names and scope."""
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        yield


def started():
    """An executor that has run the startup program."""
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    return exe


def lod(rows, *lengths):
    return fluid.create_lod_tensor(np.asarray(rows), lengths, fluid.CPUPlace())


def rows(*shape):
    return np.random.RandomState(len(shape)).randn(*shape).astype("float32")


def stored(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def command(*arguments, cwd=None, **environment):
    """Run `reffluid` with these arguments in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "reffluid", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=600,
    )


@contextlib.contextmanager
def reporting():
    """Collects, in the Report that it gives, how the runs inside the `with` were carried out."""
    report = reffluid.Report()
    with fluid.executor._intercept(lambda backend, run: backend.run(run, report)):
        yield report


def on_backend(name, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", name)
    return fluid.Executor()


def on_both(build, feeds, monkeypatch):
    """Run on each backend, require the same results, and give the C backend's report."""
    results = []
    for name in BACKENDS:
        with fresh_state():
            fluid.default_startup_program().random_seed = 1
            fetches, exe = build(), on_backend(name, monkeypatch)
            exe.run(fluid.default_startup_program())
            with reporting() as report:
                results.append(
                    [t for f in feeds for t in exe.run(None, f, fetches, return_numpy=False)]
                )
    for want, got in zip(*results, strict=True):
        assert got.lod() == want.lod()
        np.testing.assert_allclose(np.array(got), np.array(want), 1e-4, 1e-6, strict=True)
    return report


def workload(name, **sizes):
    """Builds one of the benchmarks. Gives its result, and the function that draws its batches."""
    from fluid_models import MODELS, SIZES

    return MODELS[name](**{**SIZES[name], **sizes})


def in_child(work):
    """The exit code of a forked process that calls `work`, or None if it hangs."""
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    process.join(120)
    status = process.exitcode
    process.kill()
    return status


def parameters():
    """The numbers in every persistable of the main program."""
    variables = fluid.default_main_program().list_vars()
    return {v.name: stored(v.name).tolist() for v in variables if v.persistable}
