"""Measures how CPU time and peak memory grow when a model is made ten times as large.

    python tests/scale/growth.py [--backend NAME]... [--factor F] [PATTERN]...

It prints each ratio, and fails if one is well past 10. Each model has a process of its own.
"""

import argparse
import contextlib
import fnmatch
import gc
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # waiting is CPU time too

from scale_models import MODELS

from reffluid import fluid

BACKENDS = ["reference", "cpu", "opencl"]
MOST_GROWTH, ATTEMPTS = 20, 3
LEAST_SECONDS, LEAST_MEGABYTES = 0.004, 2
"""Less than this is noise, and counts as this much."""


def peak_megabytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def costs(model, size, trains, with_tools):
    """The CPU seconds of each phase in the life of a model."""
    seconds, main, startup = {}, fluid.Program(), fluid.Program()

    @contextlib.contextmanager
    def phase(name):
        gc.collect()
        began = time.process_time()
        yield
        seconds[name] = min(time.process_time() - began, seconds.get(name, math.inf))

    with fluid.program_guard(main, startup), fluid.unique_name.guard(), phase("build"):
        result, feed = model.build(size)
        loss = fluid.layers.mean(result)
        if trains:
            fluid.optimizer.Adam().minimize(loss)
    with fluid.scope_guard(fluid.Scope()), tempfile.TemporaryDirectory() as folder:
        exe = fluid.Executor()
        with phase("first run"):
            exe.run(startup)
            exe.run(main, feed, [loss])
        for _ in range(2):  # in one of them, OpenCL may compile the plan's own kernels
            with phase("step"):
                exe.run(main, feed, [loss])
        if with_tools:
            with phase("clone"):
                main.clone(for_test=True)
            with phase("print"):
                str(main)
            with phase("save"):
                fluid.io.save_inference_model(folder, list(feed), [loss], exe, main, None, "all")
            with phase("load"):
                fluid.io.load_inference_model(folder, exe, None, "all")
    return seconds


def growth(name, backend, trains, factor):
    """For each phase and for memory: the ratio, and the larger figure."""
    os.environ["REFFLUID_BACKEND"] = backend
    warnings.simplefilter("ignore")
    model = MODELS[name]
    size = int(model.size * factor * (1 if backend == "reference" else model.native_factor))
    with_tools = model.axis == "ops" and backend == "reference" and trains
    costs(model, 4, trains, with_tools)  # imports, and the driver's kernels
    gc.freeze()
    idle, figures = peak_megabytes(), []
    for each in (size, 10 * size):
        figures.append(costs(model, each, trains, with_tools) | {"MB": peak_megabytes() - idle})
    small, large = figures
    least = dict.fromkeys(large, LEAST_SECONDS) | {"MB": LEAST_MEGABYTES}
    return {key: (large[key] / max(small[key], least[key]), large[key]) for key in large}


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def least_growth(*arguments, attempts):
    """A busy machine, or a driver that compiles a kernel for the first time, can spoil one try."""
    least = {}
    for _ in range(attempts):
        for key, figures in in_own_process(growth, *arguments).items():
            least[key] = min(figures, least.get(key, figures))
        if max(least.values())[0] <= MOST_GROWTH:
            break
    return least


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="as in 'ops/*/train'")
    parser.add_argument("--backend", action="append")
    parser.add_argument("--factor", type=float, default=1, help="multiplies every size")
    parser.add_argument("--attempts", type=int, default=ATTEMPTS)
    options, failed = parser.parse_args(), []
    for backend in options.backend or BACKENDS:
        for name, model in MODELS.items():
            for trains in (False, True)[: 1 + model.trains]:
                title = f"{name}/{'train' if trains else 'infer'}"
                if any(fnmatch.fnmatch(title, pattern) for pattern in options.patterns):
                    arguments = name, backend, trains, options.factor
                    found = least_growth(*arguments, attempts=options.attempts)
                    shown = (f"{key} x{x:.0f} ({large:.2f})" for key, (x, large) in found.items())
                    print(f"{backend:9} {title:32}", "  ".join(shown), flush=True)
                    failed += [f"{backend} {title}"] * (max(found.values())[0] > MOST_GROWTH)
    return f"grew over {MOST_GROWTH}-fold: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
