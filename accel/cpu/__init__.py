"""The C backend: the runtime behind `fluid.CPUPlace()`."""

from ..compiler.backend import CompilingBackend
from .library import lib
from .runtime import LEVELS, CpuRuntime, available_levels

__all__ = ["CpuBackend"]


class CpuBackend(CompilingBackend):
    runtime: CpuRuntime

    def __init__(self) -> None:
        super().__init__(CpuRuntime())

    def describe(self) -> list[str]:
        level, levels = LEVELS[self.runtime.level], ", ".join(available_levels())
        count = self.runtime.threads()
        threads = "1 thread" if count == 1 else f"{count} threads"
        reason = "" if lib.rf_has_openmp() else ", as it was built by a compiler without OpenMP"
        return [f"CPUPlace(): SIMD level {level} (of {levels}), {threads}{reason}"]
