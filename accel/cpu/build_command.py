"""setuptools' `build_ext`, on all cores, and with OpenMP only if the compiler has it."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

OPENMP = ["-fopenmp"]

_PROBE = "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"


class BuildLibrary(build_ext):
    def build_extension(self, extension: Extension) -> None:
        has_openmp = self._has_openmp()
        if has_openmp:
            extension.extra_compile_args = [*extension.extra_compile_args, *OPENMP]
            extension.extra_link_args = [*extension.extra_link_args, *OPENMP]
        compile_in_turn = self.compiler.compile

        def compile_at_once(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda file: compile_in_turn([file], **options)[0], sources))

        self.compiler.compile = compile_at_once
        super().build_extension(extension)
        if not has_openmp:
            print(
                "warning: this compiler has no OpenMP, so reffluid's C backend will run on one "
                "thread. For more, set CC to one that accepts -fopenmp and install again.",
                file=sys.stderr,
            )

    def _has_openmp(self) -> bool:
        """It has to link too: Clang takes the flag even where its libomp is missing."""
        probe = Path(self.build_temp, "has_openmp.c")
        probe.write_text(_PROBE, encoding="utf-8")
        try:
            objects = self.compiler.compile([str(probe)], self.build_temp, extra_postargs=OPENMP)
            self.compiler.link_executable(
                objects, probe.stem, self.build_temp, extra_postargs=OPENMP
            )
        except (CompileError, LinkError):
            return False
        return True
