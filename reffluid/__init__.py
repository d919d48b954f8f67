"""PaddlePaddle Fluid 1.x static graphs: specified, made right and made fast.

`reffluid.fluid` is the Fluid API. The names here are for notebooks, for catching errors, and for
writing a backend.
"""

from . import ops, reference  # noqa: F401  (importing registers the op records)
from .alias import install_as_paddle
from .core.backend import Backend, Claims, Cost, Report, Run
from .core.errors import (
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

__version__ = "0.1.0"

__all__ = [
    "Backend",
    "BackendError",
    "Claims",
    "Cost",
    "DTypeError",
    "FeedError",
    "FetchError",
    "FileError",
    "LoDError",
    "OpenCLPlace",
    "ProgramError",
    "RangeError",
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
