"""PaddlePaddle Fluid 1.x static graphs: specified, made right and made fast.

`reffluid.fluid` is the Fluid API. The names here are for notebooks, for catching errors, and for
writing a backend. docs/compatibility.md says what else is public.
"""

from . import ops  # noqa: F401  (importing registers the op records)
from .alias import install_as_paddle
from .core.backend import Backend, Claims, Report, Run
from .core.errors import (
    AllocationError,
    BackendError,
    DTypeError,
    FeedError,
    FetchError,
    FileError,
    LoDError,
    ProgramError,
    RangeError,
    ReffluidError,
    ReffluidWarning,
    ShapeError,
    UnsetError,
    UnsupportedError,
)
from .core.places import OpenCLPlace, ReferencePlace
from .reference import ReferenceBackend

__version__ = "0.1.0"

__all__ = [
    "AllocationError",
    "Backend",
    "BackendError",
    "Claims",
    "DTypeError",
    "FeedError",
    "FetchError",
    "FileError",
    "LoDError",
    "OpenCLPlace",
    "ProgramError",
    "RangeError",
    "ReferenceBackend",
    "ReferencePlace",
    "ReffluidError",
    "ReffluidWarning",
    "Report",
    "Run",
    "ShapeError",
    "UnsetError",
    "UnsupportedError",
    "install_as_paddle",
]
