"""The benchmark workloads give Fluid's results, and run wholly on C."""

import json

import pytest
from support import ROOT, command

WORKLOADS = ROOT / "examples" / "benchmarks" / "fluid_models.py"

# What `fluid_models.py NAME 0 exact` prints on Fluid 1.8.5.
RESULTS = {
    "gru": [2.3900837898254395, 2.133457660675049],
    "g2p": [4.271004676818848, 4.250964641571045],
    "nmt": [9.212396621704102, 9.030170440673828],
    "attention": [6.9078755378723145, 6.871745586395264],
    "nested": [4.060593128204346, 4.046831130981445],
    "lstm": [0.6659454703330994, 0.6671874523162842],
    "tagger": [146.0, 146.0],
    "beam": [-123.65796661376953, -123.65796661376953],
    "convnet": [2.311710834503174, 2.221853733062744],
    "layer_norm_lstm_odd": [2.286785840988159, 2.2635719776153564],
    "minimal_gated_unit_odd": [2.3381779193878174, 2.111334800720215],
    "stacked_dropout_odd": [2.2994277477264404, 2.2320995330810547],
}


@pytest.mark.parametrize("name", RESULTS)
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
