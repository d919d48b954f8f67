"""Copies of the packages whose C library is built another way: with faults, sanitizers or NEON."""

import contextlib
import hashlib
import os
import runpy
import shutil
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from install.contents import INSTALLED_AS

ROOT = Path(__file__).resolve().parent.parent


def installed(path):
    """Where a file of the checkout is within a copy."""
    folder, _, rest = path.partition("/")
    return Path(INSTALLED_AS[folder], rest)


def copy_packages(copy):
    for folder, name in INSTALLED_AS.items():
        shutil.rmtree(copy / name, ignore_errors=True)
        shutil.copytree(ROOT / folder, copy / name)


def environment_of(copy):
    """For a process that imports the packages from this copy."""
    path = os.pathsep.join(filter(None, [str(copy), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}


class Builder:
    """The ordinary build, with more flags. It compiles only what its `cache` folder lacks."""

    def __init__(self, cache, flags=(), compiler="cc", python_headers=None, levels=None):
        """`levels` are the SIMD levels to compile, from the baseline up; by default all."""
        with contextlib.chdir(ROOT):
            recipe = runpy.run_path("accel/cpu/build_library.py")
        headers = python_headers or sysconfig.get_path("include")
        self.command = [compiler, *recipe["FLAGS"], "-fopenmp", "-fPIC", f"-I{headers}", *flags]
        self.command += [f"-DRF_LEVELS={len(levels)}"] if levels else []
        self.cache, self.levels, self.binding = cache, levels, cache / "binding.c"
        cache.mkdir(parents=True, exist_ok=True)
        with contextlib.redirect_stdout(None):
            recipe["ffi"].emit_c_code(str(self.binding))

    def build_in(self, copy):
        """Replace the copy's library by one made from the copy's own sources."""
        source = copy / installed("accel/cpu/src")
        files = [f for level in self.levels or ["*"] for f in source.glob(f"levels/{level}_*.c")]
        files += [self.binding, *source.glob("*.c")]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(lambda file: self._compile(file, source), files))
        for old in source.parent.glob("_library*.so"):
            old.unlink()
        library = source.parent / "_library.abi3.so"
        subprocess.run([*self.command, "-shared", *objects, "-lm", "-o", library], check=True)

    def _compile(self, file, source):
        headers = source.rglob("*.h") if file.parent.name == "levels" else source.glob("*.h")
        texts = [*self.command, *(each.read_text() for each in [file, *sorted(headers)])]
        made = self.cache / f"{hashlib.sha256(repr(texts).encode()).hexdigest()}.o"
        if not made.exists():
            with tempfile.TemporaryDirectory(dir=self.cache) as folder:
                new = Path(folder, made.name)
                subprocess.run([*self.command, f"-I{source}", "-c", file, "-o", new], check=True)
                new.replace(made)
        return made
