"""`L`, which stands for `fluid.layers` in the samples, and notes how they call it."""

from __future__ import annotations

import contextlib
import functools
import inspect
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

from reffluid import fluid as _fluid

# While recording this is Fluid itself, so none of its objects has a static type.
fluid: Any = _fluid
IN_FLUID = fluid.__name__ == "paddle.fluid"
"""Where Fluid's layer drops an argument, a sample may make up for it while it is recorded."""


@dataclass
class Call:
    layer: str
    """As in `fc`, `DynamicRNN` or `DynamicRNN.memory`."""
    arguments: inspect.BoundArguments
    result: Any = None


@dataclass
class Log:
    give_names: bool = False
    """Whether each call that could have a `name`, and has none, gets one."""
    calls: list[Call] = field(default_factory=list)

    def make(self, call: Call, function: Callable[..., Any]) -> Any:
        given = call.arguments
        if self.give_names and "name" in given.signature.parameters.keys() - given.arguments.keys():
            earlier = sum(other.layer == call.layer for other in self.calls)
            given.arguments["name"] = f"my_{call.layer}{earlier}"
        self.calls.append(call)
        call.result = function(*given.args, **given.kwargs)
        return call.result

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        _listening.append(self)
        try:
            yield
        finally:
            _listening.pop()


_listening: list[Log] = []


def methods_of(layer: str) -> Iterator[tuple[str, str, Callable[..., Any]]]:
    """A class's public methods, each after its attribute and the name that its calls go under.

    An inherited method goes under the first class of `fluid.layers` that has it.
    """
    cls = getattr(fluid.layers, layer)
    bases = [base for base in cls.__mro__[:0:-1] if base.__name__ in fluid.layers.__all__]
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if name == "__init__":
            yield name, layer, method
        elif name == "__call__" or not name.startswith("_"):
            owner = next((b.__name__ for b in bases if getattr(b, name, None) is method), layer)
            yield name, f"{owner}.{name}", method


def _logged(layer: str, function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def logged(*arguments: Any, **options: Any) -> Any:
        log = _listening[-1] if _listening else Log()
        return log.make(Call(layer, signature.bind(*arguments, **options)), function)

    return logged


def _logged_class(layer: str, cls: type) -> type:
    members: dict[str, Any] = {}
    for name, known_as, method in methods_of(layer):
        is_static = isinstance(inspect.getattr_static(cls, name), staticmethod)
        logged = _logged(known_as, method)
        members[name] = staticmethod(logged) if is_static else logged
    return type(layer, (cls,), members)


class _Layers:
    def __getattr__(self, name: str) -> Any:
        found = getattr(fluid.layers, name)
        if name in fluid.layers.__all__:
            found = _logged_class(name, found) if inspect.isclass(found) else _logged(name, found)
        setattr(self, name, found)
        return found


L: Any = _Layers()
