"""What the compiler needs from a device."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from reffluid.core.values import Array

from .host import Host
from .plan import Plan


class BadData(Exception):
    """A kernel met an index that is out of range. No input has been overwritten."""


class Launch(Protocol):
    """A plan whose forward stage has run, with the workspace that its gradient stage needs."""

    outputs: list[Array]
    """Flat. An output that overwrote an input is that input's own array."""

    def gradient(self, seeds: Sequence[Array]) -> list[Array]:
        """Run the gradient stage, and give its outputs."""


class Executable(Protocol):
    """A plan in the device's own form."""

    needs: list[Host]
    """What it wants the host to work out for each run."""
    kernels: frozenset[tuple[str, str]]
    """Those of the runtime's kernels that it uses."""

    def lanes(self, sequences: int) -> int:
        """How many independent lanes its loops want that many sequences dealt into."""

    def launch(self, inputs: Sequence[Array], needed: Sequence[Any], overwrite: bool) -> Launch:
        """Run the forward stage. With `overwrite`, the plan's `overwrites` happen in place."""


class Runtime(Protocol):
    def load(self, plan: Plan) -> Executable: ...

    def kernels(self) -> frozenset[tuple[str, str]]:
        """The name and dtype of each kernel."""

    def variants(self) -> Mapping[str, "Runtime"]:
        """Other settings of the device, by name. They must give the same results."""
