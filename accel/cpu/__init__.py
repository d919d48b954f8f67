"""The C backend: the runtime behind `fluid.CPUPlace()`."""

from ..compiler.backend import CompilingBackend
from .runtime import LEVELS, CpuRuntime, available_levels

__all__ = ["CpuBackend"]


class CpuBackend(CompilingBackend):
    runtime: CpuRuntime

    def __init__(self) -> None:
        super().__init__(CpuRuntime())

    def describe(self) -> list[str]:
        level, levels = LEVELS[self.runtime.level], ", ".join(available_levels())
        return [f"CPUPlace(): SIMD level {level} (of {levels}), {self.runtime.threads()} threads"]
