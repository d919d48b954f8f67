"""Find each name under every path where Fluid 1.8.5 had it.

reffluid's files are laid out differently from Fluid's: there is no `layers/nn.py`, and
`layers/loss.py` has other contents. `_fluid185` records which of Fluid's modules shared each
object. A name that one of our modules lacks is looked for in the others of that group, and a module
that has no file starts out empty. Heavy modules are thereby also imported only when first used.
"""

import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any, NamedTuple

from ..alias import fluid_name, our_name
from . import _fluid185
from ._absent import Absent, not_provided


def _in_full(text: str) -> list[str]:
    return [f"paddle.{word}" if word.startswith("fluid") else word for word in text.split()]


MODULES = frozenset(_in_full(_fluid185.MODULES))
OTHER_MODULES = frozenset(_in_full(_fluid185.OTHER_MODULES))
LAYERS = "paddle.fluid.layers"


class Entry(NamedTuple):
    defined_in: str
    holders: list[str]
    exported: bool


@functools.cache
def contents(path: str) -> dict[str, Entry]:
    """The names that one of Fluid's modules had."""
    entries: dict[str, Entry] = {}
    for line in _fluid185.NAMES.strip().replace("\n    ", " ").splitlines():
        home, rest = line.split(": ")
        names, marked = rest.split(" in ")
        holders = _in_full(marked.replace("*", ""))
        if path in holders:
            entry = Entry(_in_full(home)[0], holders, f"{path}*" in _in_full(marked))
            entries |= dict.fromkeys(names.split(), entry)
    return entries


def _module(path: str) -> ModuleType:
    return importlib.import_module(our_name(path) or path)


def _own(path: str, name: str) -> Any:
    """What our module for `path` itself has under `name`, or None."""
    try:
        return ModuleType.__getattribute__(_module(path), name)
    except AttributeError:
        return _module(f"{path}.{name}") if f"{path}.{name}" in MODULES else None


class FluidModule(ModuleType):
    """The class of each module that Fluid also had."""

    __path__ = ()  # type: ignore[assignment]  # so that `from module import name` asks the finder

    def __getattr__(self, name: str) -> Any:
        path = fluid_name(self.__name__)
        if f"{path}.{name}" in MODULES:
            return _module(f"{path}.{name}")
        if not name.startswith("_") and (entry := contents(path).get(name)):
            holders = entry.holders
            if path.startswith(LAYERS) and name not in contents(LAYERS):
                holders = [*holders, LAYERS]  # we offer some there that Fluid kept further in
            for holder in holders:
                if (found := _own(holder, name)) is not None:
                    return found
            raise not_provided(f"{path}.{name}", f"{entry.defined_in}.{name}")
        if f"{path}.{name}" in OTHER_MODULES:
            raise not_provided(f"{path}.{name}", f"{path}.{name}")
        raise AttributeError(
            f"module {path!r} has no attribute {name!r} (reffluid provides the API of Fluid 1.8.5)",
            name=name,
            obj=self,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        """Importing binds a module to its parent, which must not hide a function of that name."""
        if isinstance(value, ModuleType) and value.__name__ == f"{self.__name__}.{name}":
            adopt(value)
            if isinstance(value, Absent) or callable(vars(self).get(name)):
                return
        super().__setattr__(name, value)

    @property
    def __all__(self) -> list[str]:
        had = contents(fluid_name(self.__name__))
        provided = [name for name, entry in had.items() if entry.exported and hasattr(self, name)]
        return sorted({*vars(self).get("__all__", ()), *provided})

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *self.__all__})


def adopt(module: ModuleType) -> None:
    """Make FluidModules of a module and of those already imported beneath it."""
    for path in MODULES:
        name = our_name(path) or path
        if f"{name}.".startswith(f"{module.__name__}.") and name in sys.modules:
            sys.modules[name].__class__ = FluidModule


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Comes after the finders of real files."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        path = fluid_name(name)
        if path == name:
            return None
        parent, _dot, last = path.rpartition(".")
        holder = sys.modules.get(name.rpartition(".")[0])
        defined_as = None
        if isinstance(holder, Absent) and not last.startswith("__"):
            defined_as = f"{holder._defined_as}.{last}"
        elif path in OTHER_MODULES:
            defined_as = path
        elif path not in MODULES:
            if last not in contents(parent) or hasattr(holder, last):
                return None
            defined_as = f"{contents(parent)[last].defined_in}.{last}"
        return importlib.machinery.ModuleSpec(name, self, loader_state=defined_as, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        if spec.loader_state is None:
            return FluidModule(spec.name, f"The names of Fluid's `{fluid_name(spec.name)}`.")
        return Absent(spec.name, fluid_name(spec.name), spec.loader_state)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""


sys.meta_path.append(_Finder())
