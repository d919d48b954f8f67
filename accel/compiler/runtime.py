"""What the compiler needs from a device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from reffluid.core.scope import Scope
from reffluid.core.values import Array

from .host import Host
from .plan import Instruction, Plan
from .resident import Memory


class BadData(Exception):
    """A kernel met a bad index, or the like. No input has been overwritten."""


Costs = Callable[[Instruction, float, float], None]
"""Is told the seconds that an instruction took in one stage, and the FLOPs of its product."""


class Launch(Protocol):
    """A plan whose forward stage has run, with the workspace that its gradient stage needs."""

    outputs: list[Memory]
    """Flat. An output that overwrote an input is that input's own array."""

    def gradient(self, seeds: Sequence[Array]) -> list[Memory]:
        """Run the gradient stage, and give its outputs."""

    def filled_slots(self, address: Memory) -> list[int]:
        """Those that hold something, of the tensor array whose address is an output."""

    def read(self, address: Memory, slot: int, part: int, size: int, dtype: np.dtype) -> Array:
        """A flat copy of one part of a slot."""


class Executable(Protocol):
    """A plan in the device's own form."""

    needs: list[Host]
    """What it wants the host to work out for each run."""
    kernels: frozenset[tuple[str, str]]
    """Those of the runtime's kernels that it uses."""

    def lanes(self, sequences: int) -> int:
        """How many independent lanes its loops want that many sequences dealt into."""

    def holding(self, inputs: Mapping[int, Memory]) -> "Executable":
        """The same plan, for launches that overwrite, and that all have these arrays as inputs."""

    def launch(
        self, inputs: Sequence[Memory], needed: Sequence[Any], overwrite: bool, costs: Costs | None
    ) -> Launch:
        """Run the forward stage. With `overwrite`, the plan's `overwrites` happen in place.

        It calls `interrupts.hold()` before the first of those.
        """


class Runtime(Protocol):
    has_float64: bool

    def load(self, plan: Plan) -> Executable: ...

    def view_of(self, scope: Scope) -> Scope:
        """The scope, with `read` and `commit` dealing in values that plans can update in place."""

    def kernels(self) -> frozenset[tuple[str, str]]:
        """The name and dtype of each kernel."""

    def variants(self) -> Mapping[str, "Runtime"]:
        """Other settings of the device, by name. They must give the same results."""
