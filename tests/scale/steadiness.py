"""Measures whether peak memory keeps rising over many steps, or over a long loop in inference.

python tests/scale/steadiness.py [--backend NAME]... [PATTERN]...
"""

import argparse
import fnmatch
import functools
import os
import sys
import tempfile
import warnings

import scale_habits as habits
from growth import BACKENDS, in_own_process, peak_megabytes

MOST_MEGABYTES = 4


def over_steps(habit, steps):
    """The peak after a fifth of the steps, and after all."""
    step, peaks = habit(), []
    for count in (steps // 5, steps - steps // 5):
        for _ in range(count):
            step()
        peaks.append(peak_megabytes())
    return peaks


def over_turns(way):
    """The peak after 500 turns, and after 5,000."""
    with tempfile.TemporaryDirectory() as folder:
        infer, peaks = habits.inference(way, folder), []
        for turns in (500, 5000):
            infer(turns)
            peaks.append(peak_megabytes())
    return peaks


STEPS = {
    habits.ragged_batches: 10_000,
    habits.shapes_and_turns: 10_000,
    habits.beam_searches: 10_000,
    habits.new_fetch_lists: 3000,
    habits.new_programs: 500,
}
CHECKS = {
    **{f"steps/{f.__name__}": functools.partial(over_steps, f, n) for f, n in STEPS.items()},
    **{f"turns/{x}": functools.partial(over_turns, x) for x in ("clone", "loaded", "predictor")},
}


def measure(name, backend):
    os.environ["REFFLUID_BACKEND"] = backend
    os.environ["REFFLUID_OPENCL_MODE"] = "generated"  # or the driver's compiler is loaded midway
    warnings.showwarning = lambda *_: None
    return CHECKS[name]()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="as in 'steps/*'")
    parser.add_argument("--backend", action="append")
    options, failed = parser.parse_args(), []
    for backend in options.backend or BACKENDS:
        for name in CHECKS:
            if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
                early, late = in_own_process(measure, name, backend)
                print(f"{backend:9} {name:24} {early:.1f} MB, then {late - early:+.1f}", flush=True)
                failed += [f"{backend} {name}"] * (late - early > MOST_MEGABYTES)
    return f"rose by over {MOST_MEGABYTES} MB: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
