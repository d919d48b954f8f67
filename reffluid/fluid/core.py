"""`fluid.core`: the names that Fluid's C++ module offered."""

import importlib
from typing import Any

from ..core.errors import ReffluidError as EnforceNotMet
from ..core.operator import OpRole
from ..core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from ..core.scope import Scope, Tensor
from ..core.types import TypeCode, as_dtype
from ..core.variable import GRAD_SUFFIX
from ._exchange import LoDTensorArray
from .framework import cuda_places, is_compiled_with_cuda
from .reader import EOFException

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "LoDTensorArray",
    "Scope",
    "Tensor",
    "VarDesc",
    "is_compiled_with_cuda",
    "op_proto_and_checker_maker",
]

LoDTensor = Tensor
_Scope = Scope


class VarDesc:
    VarType = TypeCode


class op_proto_and_checker_maker:
    OpRole = OpRole

    @staticmethod
    def kOpRoleAttrName() -> str:
        return "op_role"

    @staticmethod
    def kOpRoleVarAttrName() -> str:
        return "op_role_var"


def is_compiled_with_mkldnn() -> bool:
    return False


def get_cuda_device_count() -> int:
    """As many as `cuda_places` lists, since scripts divide their batch size by this."""
    return len(cuda_places())


def grad_var_suffix() -> str:
    return GRAD_SUFFIX


def size_of_dtype(dtype: TypeCode) -> int:
    return as_dtype(dtype).itemsize


_PREDICTOR_NAMES = [
    "AnalysisConfig",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
    "PaddlePredictor",
    "PaddleTensor",
    "ZeroCopyTensor",
    "create_paddle_predictor",
]


def __getattr__(name: str) -> Any:
    """The predictor needs the file formats, which are imported only when they are used."""
    if name in _PREDICTOR_NAMES:
        return getattr(importlib.import_module("._predictor", __package__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
