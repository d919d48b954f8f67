"""`fluid.layers`: functions that add ops to the current program, with Fluid's signatures.

Each family is a module, whose `__all__` says what it contributes. What an op computes is
specified by its record in `reffluid.ops`.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

__all__: list[str] = []

for _module in pkgutil.iter_modules(__path__):
    _family = importlib.import_module(f"{__name__}.{_module.name}")
    _offered = {name: getattr(_family, name) for name in getattr(_family, "__all__", ())}
    globals().update(_offered)
    __all__ += _offered.keys() - __all__

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
