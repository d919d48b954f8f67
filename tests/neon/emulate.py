"""Run `reffluid conform ARGUMENTS` on the NEON kernels, on a machine that is not Arm.

`python tests/neon/emulate.py PREFIX ARGUMENTS...` in a checkout. PREFIX holds a Python 3.11 for
aarch64. It also needs Debian's `qemu-user` and `gcc-aarch64-linux-gnu`.
"""

import os
import runpy
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

PACKAGES = {
    "reffluid": "reffluid",
    "accel": "reffluid_accel",
    "conformance": "reffluid_conformance",
}
NEEDS = ["numpy", "cffi", "protobuf", "threadpoolctl", "xxhash", "hypothesis", "tqdm"]
TARGET = Path("build/neon").resolve()


def install():
    if not (TARGET / "numpy").exists():
        wheels = ["--only-binary=:all:", "--python-version=3.11"]
        wheels += [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={TARGET}"]
        subprocess.run([*pip, *wheels, *NEEDS], check=True)
    for folder, name in PACKAGES.items():
        shutil.rmtree(TARGET / name, ignore_errors=True)
        shutil.copytree(folder, TARGET / name, ignore=shutil.ignore_patterns("*.so"))
    (info := TARGET / "reffluid.dist-info").mkdir(exist_ok=True)
    for name in "METADATA", "entry_points.txt":
        (info / name).write_text(metadata.distribution("reffluid").read_text(name) or "")


def compile_library(prefix):
    recipe, binding = runpy.run_path("accel/cpu/build_library.py"), TARGET / "binding.c"
    recipe["ffi"].emit_c_code(str(binding))
    includes = [f"-I{recipe['SOURCE']}", f"-I{prefix}/include/python3.11"]
    sources, library = recipe["SOURCE"].rglob("*.c"), TARGET / "reffluid_accel/cpu/_library.abi3.so"
    compiler = ["aarch64-linux-gnu-gcc", "-shared", "-fPIC", *recipe["FLAGS"], *includes]
    subprocess.run([*compiler, binding, *sources, "-lm", "-o", library], check=True)


def main(prefix, *arguments):
    install()
    compile_library(prefix)
    python = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        Path(prefix, "bin/python3.11").resolve(),
    ]
    command = [*python, "-m", "reffluid", "conform", "--backend", "cpu", "--jobs", "0", *arguments]
    environment = {**os.environ, "PYTHONPATH": str(TARGET), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=TARGET, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
