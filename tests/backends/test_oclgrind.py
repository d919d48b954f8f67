"""The GPU's kernels on a simulator that sees races and stray accesses, which PoCL hides."""

import os
import shutil
import subprocess
import sys

from support import ROOT

WITHOUT_BARRIERS = """
import oclgrind_programs as programs
from reffluid_accel.opencl import OpenCLBackend, library

whole = library.text_of
library.text_of = lambda file: whole(file).replace("barrier(CLK_LOCAL_MEM_FENCE);", "")
programs.compare(programs.long_sum, OpenCLBackend())
"""


def simulated(folder, *arguments):
    """What Oclgrind has to say of this Python command, and how the command ended."""
    assert shutil.which("oclgrind"), "install Oclgrind: apt install oclgrind"
    log, device = folder / "log", ["--max-wgsize", "64", "--compute-units", "2"]
    paths = [ROOT / "tests", ROOT / "examples" / "benchmarks", os.environ.get("PYTHONPATH")]
    done = subprocess.run(
        ["oclgrind", "--data-races", *device, "--log", log, sys.executable, *arguments],
        capture_output=True,
        text=True,
        cwd=folder,
        env=os.environ
        | {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
            "REFFLUID_OPENCL_MODE": "checked",
        },
    )
    return log.read_text()[:3000], done


def test_every_primitive_is_clean(tmp_path):
    complaints, done = simulated(tmp_path, "-m", "oclgrind_programs")
    assert complaints == ""
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert done.stdout.splitlines()[-2:] == ["On Oclgrind Simulator", "Missed:"]


def test_a_planted_race_is_seen(tmp_path):
    complaints, _ = simulated(tmp_path, "-c", WITHOUT_BARRIERS)
    assert "data race" in complaints
