"""`fluid.executor`: check a run's arguments, hand it to a backend, and wrap what comes back."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from ..core.backend import Backend, Run, load_backend
from ..core.errors import BackendError, FetchError, ProgramError, ReffluidError, UnsupportedError
from ..core.places import CPUPlace, OpenCLPlace, Place
from ..core.program import Program
from ..core.scope import Scope
from ..core.values import Value
from ._data_parallel import Devices, joined
from ._exchange import able_to_fetch, deliver, fed_names, fetch_names, take_feeds
from ._needed import needed_part
from ._traps import warn_of_unordered_memories
from .compiler import CompiledProgram
from .framework import default_main_program
from .reader import read_batches, readers_in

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


def as_numpy(tensor: Any) -> Any:
    """The array of a tensor without LoD, or a list of those of a list of tensors."""
    if isinstance(tensor, list):
        return [as_numpy(each) for each in tensor]
    if tensor.lod():
        raise FetchError(
            f"a NumPy array cannot hold the LoD of {tensor.value}.",
            fix="read the rows with np.array(tensor).",
        )
    return deliver(tensor._held(), as_numpy=True)


def _fetch_var(name: str, scope: Scope | None = None, return_numpy: bool = True) -> Any:
    """A copy of a stored variable, without running anything."""
    value = (scope or _scope).read(name)
    if value is None:
        raise FetchError(
            f"{name} has no value in the scope.",
            fix="only persistable variables are stored; list any other in fetch_list.",
        )
    tensor = deliver(value, as_numpy=False)
    return as_numpy(tensor) if return_numpy else tensor


class Executor:
    """Runs programs on the backend that `place` names, unless REFFLUID_BACKEND names another."""

    def __init__(self, place: Place | None = None) -> None:
        self.place = CPUPlace() if place is None else place
        if not isinstance(self.place, Place):
            raise BackendError(f"{place!r} is not a place.", fix="pass fluid.CPUPlace().")
        chosen = os.environ.get(BACKEND_VARIABLE)
        self._backend = load_backend(chosen or self.place.backend)
        if not chosen or isinstance(self.place, OpenCLPlace):
            self._backend = self._backend.at(self.place)

    def run(
        self,
        program: Program | CompiledProgram | None = None,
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
        cached, whatever `use_program_cache` says. `use_prune` leaves out the ops that neither the
        fetches nor the optimizer need. The fetches of a CompiledProgram join the values of its
        devices, or without `return_merged` list them.
        """
        try:
            program = default_main_program() if program is None else program
            devices = None
            if isinstance(program, CompiledProgram):
                devices = program._devices_like(self.place)
                program = program._program
            elif not isinstance(program, Program):
                raise ProgramError(
                    f"run needs a Program as its first argument, not a {type(program).__name__}.",
                    fix="pass the inputs as feed= and the outputs as fetch_list=.",
                )
            fetches = fetch_names(fetch_list)
            program = able_to_fetch(program, fetches, scope or _scope)
            if use_prune:
                program = needed_part(program, fed_names(feed), fetches, fetch_list)
            if devices is not None and devices.count > 1:
                run = Run(program, {}, fetches, scope or _scope, return_numpy)
                return self._run_on(devices, run, feed, return_merged)
            feeds = take_feeds(program, feed)
            if readers_in(program):
                feeds |= take_feeds(program, read_batches(program, feeds, 1))
            values = self._launch(Run(program, feeds, fetches, scope or _scope, return_numpy))
            results = [deliver(value, return_numpy) for value in values]
            return results if return_merged or devices is None else [[one] for one in results]
        except ReffluidError as error:
            if os.environ.get(TRACEBACK_VARIABLE):
                raise
            raise error.with_traceback(None) from None

    def _launch(self, run: Run) -> list[Value]:
        warn_of_unordered_memories(run)
        return _runner(self._backend, run) if _runner else self._backend.run(run)

    def _run_on(self, devices: Devices, run: Run, feed: Any, merge: bool) -> list[Any]:
        feeds = devices.split(run.program, feed)
        if batches := read_batches(run.program, feeds[0], devices.count):
            pairs = zip(feeds, batches, strict=False)
            feeds = [{**fed, **take_feeds(run.program, batch)} for fed, batch in pairs]
        fetched, dense = devices.run(self._launch, run, feeds, merge), run.fetches_must_be_dense
        if merge:
            return [deliver(joined(values), dense) for values in fetched]
        return [[deliver(value, dense) for value in values] for values in fetched]

    def train_from_dataset(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UnsupportedError(
            "running from a DatasetFactory dataset is out of reffluid's scope.",
            fix="yield the samples from a function, and call run on a DataLoader's batches.",
        )

    infer_from_dataset = train_from_dataset

    def close(self) -> None:
        """Nothing to release: only Fluid's distributed training needed this."""
