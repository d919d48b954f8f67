"""`fluid.executor`: check a run's arguments, hand it to a backend, and wrap what comes back."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..core.backend import Backend, Run, load_backend
from ..core.errors import BackendError, ProgramError, ReffluidError
from ..core.places import CPUPlace, Place
from ..core.program import Program
from ..core.scope import Scope
from ..core.values import Value
from ._exchange import deliver, fetch_names, take_feeds
from .framework import default_main_program

__all__ = ["Executor", "global_scope", "scope_guard"]

BACKEND_VARIABLE = "REFFLUID_BACKEND"
TRACEBACK_VARIABLE = "REFFLUID_TRACEBACK"

Runner = Callable[[Backend, Run], list[Value]]

_scope = Scope()
_runner: Runner | None = None


def global_scope() -> Scope:
    """The scope that holds parameters, unless a run is given another."""
    return _scope


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make `scope` the global scope inside the `with`."""
    global _scope
    earlier, _scope = _scope, scope
    try:
        yield
    finally:
        _scope = earlier


@contextlib.contextmanager
def _intercept(runner: Runner) -> Iterator[None]:
    """Let a tool stand between every executor and its backend."""
    global _runner
    earlier, _runner = _runner, runner
    try:
        yield
    finally:
        _runner = earlier


class Executor:
    """Runs programs on the backend that `place` names, unless REFFLUID_BACKEND names another."""

    def __init__(self, place: Place | None = None) -> None:
        self.place = CPUPlace() if place is None else place
        if not isinstance(self.place, Place):
            raise BackendError(f"{place!r} is not a place.", fix="pass fluid.CPUPlace().")
        self._backend = load_backend(os.environ.get(BACKEND_VARIABLE) or self.place.backend)

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | list[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        return_merged: bool = True,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run every op of `program` once, and return a copy of each variable in `fetch_list`.

        If the run fails, no variable in the scope has changed. Compiled programs are always
        cached, whatever `use_program_cache` says.
        """
        try:
            program = default_main_program() if program is None else program
            if not isinstance(program, Program):
                raise ProgramError(
                    f"run needs a Program as its first argument, not a {type(program).__name__}.",
                    fix="pass the inputs as feed= and the outputs as fetch_list=.",
                )
            feeds, fetches = take_feeds(program, feed), fetch_names(program, fetch_list)
            run = Run(program, feeds, fetches, scope or _scope, return_numpy)
            values = _runner(self._backend, run) if _runner else self._backend.run(run)
            return [deliver(value, return_numpy) for value in values]
        except ReffluidError as error:
            if os.environ.get(TRACEBACK_VARIABLE):
                raise
            raise error.with_traceback(None) from None

    def close(self) -> None:
        """Nothing to release: only Fluid's distributed training needed this."""
