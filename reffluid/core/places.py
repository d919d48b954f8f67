"""Places: how a Fluid program says where it should run. Each names a backend."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Place:
    backend: ClassVar[str]


@dataclass(frozen=True)
class CPUPlace(Place):
    """The C backend."""

    backend = "cpu"


@dataclass(frozen=True)
class CUDAPinnedPlace(Place):
    """Main memory that a GPU can read. Here it is ordinary memory."""

    backend = "cpu"


@dataclass(frozen=True)
class ReferencePlace(Place):
    """The NumPy reference."""

    backend = "reference"


@dataclass(frozen=True)
class OpenCLPlace(Place):
    """An OpenCL device, as `reffluid devices` numbers them. The GPUs come first."""

    backend = "opencl"
    device_id: int = 0


@dataclass(frozen=True)
class CUDAPlace(Place):
    """An OpenCL GPU, of any maker."""

    backend = "opencl"
    device_id: int = 0
