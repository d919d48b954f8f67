"""The GPU's kernels on a simulator that sees races and stray accesses, which PoCL hides."""

import os
import shutil
import subprocess
import sys

from support import ROOT


def test_every_primitive_is_clean(tmp_path):
    assert shutil.which("oclgrind"), "install Oclgrind: apt install oclgrind"
    log, paths = tmp_path / "log", [ROOT / "examples" / "benchmarks", os.environ.get("PYTHONPATH")]
    device = ["--max-wgsize", "64", "--compute-units", "2"]
    script = [sys.executable, ROOT / "tests" / "oclgrind_programs.py"]
    done = subprocess.run(
        ["oclgrind", "--data-races", *device, "--log", log, *script],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ
        | {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
            "REFFLUID_OPENCL_MODE": "checked",
        },
    )
    assert log.read_text()[:3000] == ""
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert done.stdout.splitlines()[-2:] == ["On Oclgrind Simulator", "Missed:"]
