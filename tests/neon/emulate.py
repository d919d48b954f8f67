"""Run `reffluid conform ARGUMENTS` on the NEON kernels, on a machine that is not Arm.

`python tests/neon/emulate.py PREFIX ARGUMENTS...` in a checkout. PREFIX holds a Python 3.11 for
aarch64. It also needs Debian's `qemu-user` and `gcc-aarch64-linux-gnu`.
"""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from variantkit import Builder, copy_packages, environment_of

NEEDS = ["numpy", "cffi", "protobuf", "threadpoolctl", "xxhash", "hypothesis", "tqdm"]
TARGET = Path("build/neon").resolve()


def install():
    if not (TARGET / "numpy").exists():
        wheels = ["--only-binary=:all:", "--python-version=3.11"]
        wheels += [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={TARGET}"]
        subprocess.run([*pip, *wheels, *NEEDS], check=True)
    copy_packages(TARGET)
    (info := TARGET / "reffluid.dist-info").mkdir(exist_ok=True)
    for name in "METADATA", "entry_points.txt":
        (info / name).write_text(metadata.distribution("reffluid").read_text(name) or "")


def main(prefix, *arguments):
    install()
    headers = Path(prefix, "include/python3.11").resolve()
    Builder(TARGET / "objects", [], "aarch64-linux-gnu-gcc", headers).build_in(TARGET)
    python = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        Path(prefix, "bin/python3.11").resolve(),
    ]
    command = [*python, "-m", "reffluid", "conform", "--backend", "cpu", "--jobs", "0", *arguments]
    return subprocess.run(command, cwd=TARGET, env=environment_of(TARGET)).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
