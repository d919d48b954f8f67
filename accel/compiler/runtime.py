"""What the compiler needs from a device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from reffluid.core.values import Array

from .host import Host
from .plan import Instruction, Plan


class BadData(Exception):
    """A kernel met a bad index, or the like. No input has been overwritten."""


Costs = Callable[[Instruction, float, float], None]
"""Is told the seconds that an instruction took in one stage, and the FLOPs of its product."""


class Launch(Protocol):
    """A plan whose forward stage has run, with the workspace that its gradient stage needs."""

    outputs: list[Array]
    """Flat. An output that overwrote an input is that input's own array."""

    def gradient(self, seeds: Sequence[Array]) -> list[Array]:
        """Run the gradient stage, and give its outputs."""

    def filled_slots(self, address: Array) -> list[int]:
        """Those that hold something, of the tensor array whose address is an output."""

    def read(self, address: Array, slot: int, part: int, size: int, dtype: np.dtype) -> Array:
        """A flat copy of one part of a slot."""


class Executable(Protocol):
    """A plan in the device's own form."""

    needs: list[Host]
    """What it wants the host to work out for each run."""
    kernels: frozenset[tuple[str, str]]
    """Those of the runtime's kernels that it uses."""

    def lanes(self, sequences: int) -> int:
        """How many independent lanes its loops want that many sequences dealt into."""

    def holding(self, inputs: Mapping[int, Array]) -> "Executable":
        """The same plan, for launches that overwrite, and that all have these arrays as inputs."""

    def launch(
        self, inputs: Sequence[Array], needed: Sequence[Any], overwrite: bool, costs: Costs | None
    ) -> Launch:
        """Run the forward stage. With `overwrite`, the plan's `overwrites` happen in place."""


class Runtime(Protocol):
    def load(self, plan: Plan) -> Executable: ...

    def kernels(self) -> frozenset[tuple[str, str]]:
        """The name and dtype of each kernel."""

    def variants(self) -> Mapping[str, "Runtime"]:
        """Other settings of the device, by name. They must give the same results."""
