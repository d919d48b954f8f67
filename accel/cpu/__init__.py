"""The C backend: the runtime behind `fluid.CPUPlace()`."""

from ..compiler.backend import CompilingBackend
from .runtime import CpuRuntime

__all__ = ["CpuBackend"]


class CpuBackend(CompilingBackend):
    def __init__(self) -> None:
        super().__init__(CpuRuntime())
