"""Tools that look at what a program does. Each takes a script's path, or a program and its feed."""

import importlib
from typing import Any

# Each tool's module, imported on first use so that `reffluid run` starts without them.
_TOOLS: dict[str, str] = {
    "check_nan": ".non_finite",
    "diff": ".diffing",
    "explain": ".explaining",
    "gradcheck": ".gradient_check",
    "trace": ".tracing",
}

__all__ = sorted(_TOOLS)


def __getattr__(name: str) -> Any:
    if name not in _TOOLS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_TOOLS[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
