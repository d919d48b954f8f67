"""The benchmark workloads give Fluid's results, and run wholly on C."""

import json

import pytest
from support import BACKENDS, ROOT, command

WORKLOADS = ROOT / "examples" / "benchmarks" / "fluid_models.py"

# What `fluid_models.py NAME 0 exact` prints on Fluid 1.8.5.
RESULTS = json.loads(WORKLOADS.with_name("fluid_results.json").read_text())


def is_long(name, backend):
    """`nmt` is `g2p` at a larger size."""
    return name == "nmt" or (backend == "reference" and name in ("nested", "beam", "lstm"))


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        pytest.param(name, backend, marks=[pytest.mark.long] * is_long(name, backend))
        for name in RESULTS
        for backend in BACKENDS
    ],
)
def test_results_are_fluids(name, backend):
    done = command("run", "--backend", backend, WORKLOADS, name, 0)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["results"] == pytest.approx(RESULTS[name], rel=1e-5)


@pytest.mark.parametrize("name", RESULTS)
def test_a_step_is_compiled_whole(name):
    text = command("explain", "--plan", WORKLOADS, name).stdout
    assert text.count("Compiled") == 1 + (name == "beam")  # its mean follows the decoding
    assert text.endswith(" 0 fell back to the reference.\n")


@pytest.mark.parametrize(("name", "loops"), [("gru", 2), ("g2p", 6)])
def test_each_loop_keeps_one_product(name, loops):
    lines = command("explain", "--plan", WORKLOADS, name).stdout.splitlines()
    assert sum("for each step" in line for line in lines) == loops
    assert sum(line.startswith(" " * 6) and "matmul" in line for line in lines) == loops
