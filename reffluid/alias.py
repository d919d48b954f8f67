"""Serve `paddle` and `paddle.fluid` from reffluid."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

_SERVED = {"paddle.fluid": "reffluid.fluid", "paddle": "reffluid.paddle"}


def our_name(name: str) -> str | None:
    """The module that serves a `paddle` name; None for any other name."""
    for theirs, ours in _SERVED.items():
        if f"{name}.".startswith(f"{theirs}."):
            return ours + name.removeprefix(theirs)
    return None


def fluid_name(name: str) -> str:
    """The `paddle` name that one of our modules serves; any other name stays as it is."""
    for theirs, ours in _SERVED.items():
        if f"{name}.".startswith(f"{ours}."):
            return theirs + name.removeprefix(ours)
    return name


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports a `paddle` name as the very module object that its `reffluid` name gives."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        ours = our_name(name)
        if ours is None:
            return None
        if ours not in sys.modules and importlib.util.find_spec(ours) is None:
            # Returning None would let another finder mix in a part of an installed Paddle.
            raise ModuleNotFoundError(
                f"No module named {name!r} (reffluid provides the API of Fluid 1.8.5)", name=name
            )
        return importlib.machinery.ModuleSpec(name, self, loader_state=ours)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


_ALIAS = _Alias()


def install_as_paddle() -> None:
    """From now on, `import paddle.fluid` gives reffluid, even where Paddle is installed."""
    if _ALIAS in sys.meta_path:
        sys.meta_path.remove(_ALIAS)
    else:
        for name in [name for name in sys.modules if our_name(name)]:
            del sys.modules[name]
    sys.meta_path.insert(0, _ALIAS)
