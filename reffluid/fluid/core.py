"""`fluid.core`: the names that Fluid's C++ module offered."""

from ..core.errors import ReffluidError as EnforceNotMet
from ..core.places import CPUPlace, CUDAPlace
from ..core.scope import Scope, Tensor
from ..core.types import TypeCode

LoDTensor = Tensor


class VarDesc:
    VarType = TypeCode


__all__ = ["CPUPlace", "CUDAPlace", "EnforceNotMet", "LoDTensor", "Scope", "Tensor", "VarDesc"]
