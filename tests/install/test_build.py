"""The build of the C library, through `setup.py`."""

import subprocess
import sys

import pytest
from support import ROOT
from variantkit import copy_packages, environment_of

# Only the baseline level, and not optimised, which takes seconds.
WITHOUT_OPENMP = """#!/bin/sh
for argument; do
  case $argument in
    -fopenmp*) echo "unsupported option '$argument'" >&2; exit 1;;
    */levels/avx*.c) skip="-U__x86_64__";;
  esac
done
exec cc "$@" -O0 -DRF_LEVELS=1 $skip
"""

LARGE_ENOUGH_FOR_THREADS = """
import numpy as np, reffluid
from reffluid import fluid
from reffluid_accel.cpu import CpuBackend
y, feed = fluid.layers.softmax(fluid.data("x", [None, 256])), {"x": np.eye(256, dtype="f")}
places = fluid.CPUPlace(), reffluid.ReferencePlace()
print(np.allclose(*(fluid.Executor(place).run(None, feed, [y])[0] for place in places)))
print(*CpuBackend().describe())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in compiler is for GCC or Clang")
def test_a_compiler_without_openmp_builds_one_thread_and_says_so(tmp_path):
    (compiler := tmp_path / "cc").write_text(WITHOUT_OPENMP)
    compiler.chmod(0o755)
    copy_packages(copy := tmp_path / "copy")
    environment = environment_of(copy) | {"CC": str(compiler), "OMP_NUM_THREADS": "4"}

    def python(*arguments, cwd):
        options = {"cwd": cwd, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, *arguments], timeout=600, **options)
        assert done.returncode == 0, done.stderr
        return done

    folders = ["--build-lib", copy, "--build-temp", tmp_path / "objects"]
    assert "no OpenMP" in python("setup.py", "build_ext", "--force", *folders, cwd=ROOT).stderr
    same, described = python("-c", LARGE_ENOUGH_FOR_THREADS, cwd=copy).stdout.splitlines()
    assert same == "True" and "1 thread, as it was built by a compiler without OpenMP" in described
