"""Plant each known fault in a copy of the sources, and see that the quick profile catches it.

`make faults`, or `python tests/faults/plant.py [PART_OF_A_NAME...]` in a checkout. Each fault names
the checks most likely to catch it, which run first. If they pass, the whole quick profile runs. A
check's examples depend only on its name and the seed, so this order changes nothing but the time.
"""

import contextlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from known_faults import FAULTS
from reffluid_accel.cpu.runtime import available_levels

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {
    "reffluid": "reffluid",
    "accel": "reffluid_accel",
    "conformance": "reffluid_conformance",
}
LEVEL = available_levels()[-1]


def installed(path):
    folder, _, rest = path.partition("/")
    return Path(PACKAGES[folder], rest)


class Library:
    """Builds the C library with little optimisation, and again only where a fault can show."""

    def __init__(self, folder):
        os.chdir(ROOT)
        recipe = runpy.run_path("accel/cpu/build_library.py")
        self.flags = [*recipe["FLAGS"], "-O1", "-fPIC", "-I" + sysconfig.get_path("include")]
        self.folder, binding = folder, folder / "binding.c"
        with contextlib.redirect_stdout(None):
            recipe["ffi"].emit_c_code(str(binding))
        source = ROOT / "accel/cpu/src"
        with ThreadPoolExecutor() as pool:
            files = [binding, *source.rglob("*.c")]
            self.objects = dict(pool.map(lambda file: self._compile(file, source, folder), files))

    def _compile(self, file, source, folder):
        made = folder / f"{file.stem}.o"
        subprocess.run(["cc", *self.flags, f"-I{source}", "-c", file, "-o", made], check=True)
        return file.stem, made

    def build_in(self, copy, changed):
        source, objects = copy / installed("accel/cpu/src"), dict(self.objects)
        files = [changed] if changed.suffix == ".c" else source.glob(f"levels/{LEVEL}_*.c")
        objects.update(self._compile(file, source, copy) for file in files)
        for old in source.parent.glob("_library*.so"):
            old.unlink()
        link = ["cc", "-shared", "-fopenmp", *objects.values(), "-lm", "-o"]
        subprocess.run([*link, source.parent / "_library.abi3.so"], check=True)


def first_failure(copy, patterns):
    """The name of the first check of the quick profile that fails, if any does."""
    command = [
        sys.executable,
        "-m",
        "reffluid",
        "conform",
        "--backend",
        "cpu",
        "--json",
        "out.json",
    ]
    command += ["--exit-first", "--no-shrink", "--jobs", "1", "--timeout", "60"]
    environment = {**os.environ, "PYTHONPATH": str(copy), "OPENBLAS_NUM_THREADS": "1"}
    chosen = ["--only", *patterns] if patterns else []
    done = subprocess.run(
        command + chosen, cwd=copy, env=environment, capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(f"the suite itself could not run:\n{done.stderr}")
    checks = json.loads((copy / "out.json").read_text())["checks"]
    return next((check["name"] for check in checks if check["status"] == "failed"), None)


def try_fault(fault, library):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for source, name in PACKAGES.items():
            shutil.copytree(ROOT / source, copy / name)
        changed = copy / installed(fault.path)
        changed.write_text(fault.planted_in(changed.read_text()))
        if changed.suffix != ".py":
            library.build_in(copy, changed)
        caught_by = first_failure(copy, fault.likely.split()) or first_failure(copy, [])
    print(f"{fault.name:70} {caught_by or 'MISSED'}", flush=True)
    return caught_by


def main(parts):
    faults = [fault for fault in FAULTS if not parts or any(part in fault.name for part in parts)]
    with tempfile.TemporaryDirectory() as folder:
        has_c = any(not fault.path.endswith(".py") for fault in faults)
        library = Library(Path(folder)) if has_c else None
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            caught = list(filter(None, pool.map(lambda fault: try_fault(fault, library), faults)))
    print(f"{len(caught)} of {len(faults)} planted faults were caught")
    return len(caught) < len(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
