"""`fluid.core`: the names that Fluid's C++ module offered."""

import importlib
from typing import Any

from ..core.errors import ReffluidError as EnforceNotMet
from ..core.places import CPUPlace, CUDAPlace
from ..core.scope import Scope, Tensor
from ..core.types import TypeCode

LoDTensor = Tensor


class VarDesc:
    VarType = TypeCode


__all__ = ["CPUPlace", "CUDAPlace", "EnforceNotMet", "LoDTensor", "Scope", "Tensor", "VarDesc"]

_PREDICTOR_NAMES = [
    "AnalysisConfig",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
    "PaddleTensor",
    "create_paddle_predictor",
]


def __getattr__(name: str) -> Any:
    if name in _PREDICTOR_NAMES:
        return getattr(importlib.import_module("._predictor", __package__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
