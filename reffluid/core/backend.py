"""The interface between `fluid.Executor` and whatever runs programs.

A package offers a backend by naming its class in the entry-point group `reffluid.backends`.
"""

import abc
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import BackendError
from .operator import Operator
from .places import Place
from .program import Program
from .scope import Scope
from .values import Value

ENTRY_POINT_GROUP = "reffluid.backends"


@dataclass(frozen=True)
class Run:
    """One call of `Executor.run`, with its arguments checked."""

    program: Program
    feeds: Mapping[str, Value]
    fetches: tuple[str, ...]
    scope: Scope
    fetches_must_be_dense: bool = False
    """Whether a fetched value with LoD makes the run fail, as with `return_numpy=True`."""


@dataclass
class Cost:
    """The time that one piece of work has taken, over all the runs of a Report."""

    work: str
    operators: tuple[Operator, ...]
    is_gradient: bool = False
    times: int = 0
    seconds: float = 0.0
    flops: float = 0.0
    """Those of its matrix products."""


@dataclass(frozen=True)
class Work:
    """One instruction of a plan."""

    name: str
    operators: tuple[Operator, ...]
    """The ops whose work it does."""
    gradients: frozenset[Operator] = frozenset()
    """Those of them whose gradient it is a part of."""
    depth: int = 0
    """How many of the plan's loops are around it."""
    absorbs: str = ""
    """Any work of other ops that it has taken over, in words."""


@dataclass(frozen=True)
class Region:
    """Consecutive ops of a block that ran as one plan, and its instructions in their order."""

    operators: tuple[Operator, ...]
    work: tuple[Work, ...] = ()


@dataclass
class Report:
    """How a run was carried out."""

    compiled: list[str] = field(default_factory=list)
    """A listing of each piece that ran natively."""
    native: set[Operator] = field(default_factory=set)
    """The ops that those pieces stand for."""
    fallbacks: dict[Operator, str] = field(default_factory=dict)
    """Each op that the reference ran instead, and why."""
    native_gradients: set[Operator] = field(default_factory=set)
    """The ops whose gradient was computed natively."""
    kernels: set[tuple[str, str]] = field(default_factory=set)
    """The name of each kernel that ran, with its dtype."""
    costs: dict[object, Cost] | None = None
    """Unless it is None, the backend may time its work here, under keys of its own."""
    regions: list[Region] = field(default_factory=list)
    """What `compiled` lists, as data, from which `explain` and `diff` speak of the user's lines."""


@dataclass(frozen=True)
class Claims:
    """What a backend says of itself. The conformance suite holds it to all of this."""

    ops: frozenset[str] = frozenset()
    """The op types that have a native form, gradient included. Each must be seen to use it."""
    kernels: frozenset[tuple[str, str]] = frozenset()
    """Every kernel, named as in a Report. Each must be seen to run."""
    kernel_variants: Mapping[str, "Backend"] = field(default_factory=dict)
    """The backend with other kernels, as for another instruction set or number of threads."""
    compiler_variants: Mapping[str, "Backend"] = field(default_factory=dict)
    """The backend with some of its optimisations left out."""


class Backend(abc.ABC):
    """Runs programs. It must give the reference's results and raise the reference's errors."""

    @abc.abstractmethod
    def run(self, run: Run, report: Report | None = None) -> list[Value]:
        """Run block 0 and return the fetched values, which the caller copies.

        The scope changes only if the whole run succeeds, and the feeds never do.
        """

    def claims(self) -> Claims:
        return Claims()

    def at(self, place: Place) -> "Backend":
        """The backend for the device that `place` names. It raises if there is no such device."""
        return self

    def describe(self) -> list[str]:
        """What it runs on, for `reffluid devices`."""
        return []


def registered() -> dict[str, Any]:
    """The entry point of each backend."""
    from importlib import metadata  # slow to import, and not needed to build programs

    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)}


@functools.cache
def load_backend(name: str) -> Backend:
    """The backend registered as `name`, or the one whose class is at `module:attribute`."""
    from importlib import metadata

    known = registered()
    if name not in known and ":" not in name:
        raise BackendError(
            f"there is no backend called {name!r}.",
            fix=f"use one of {', '.join(sorted(known))}, or module:attribute.",
        )
    entry = known.get(name) or metadata.EntryPoint(name, name, ENTRY_POINT_GROUP)
    try:
        backend_class = entry.load()
    except (ImportError, AttributeError) as error:
        raise BackendError(
            f"the backend {name!r} cannot be loaded: {error}.",
            fix="reinstall the package that provides it, or use the backend 'reference'.",
        ) from error
    return backend_class()
