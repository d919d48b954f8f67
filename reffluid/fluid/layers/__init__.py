"""`fluid.layers`: functions that add ops to the current program, with Fluid's signatures.

Each family is a module, whose `__all__` says what it contributes. What an op computes is
specified by its record in `reffluid.ops`.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

_offered: dict[str, Any] = {}
for _module in pkgutil.iter_modules(__path__):
    _family = importlib.import_module(f"{__name__}.{_module.name}")
    _offered |= {name: getattr(_family, name) for name in getattr(_family, "__all__", ())}
globals().update(_offered)  # last, so that the function `rnn` hides the module, as in Fluid
__all__ = sorted(_offered)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
