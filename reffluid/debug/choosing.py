"""Which call of `Executor.run` a tool looks at, kept so that it can be run again and again."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.backend import Backend, Run, load_backend
from ..core.errors import ProgramError, ReffluidError
from ..core.program import Program
from ..core.remembering import remembered
from ..core.scope import Scope
from ..core.source import Site, user_site
from ..core.values import LoDTensor, Value
from ..fluid.compiler import CompiledProgram
from ..fluid.executor import Executor, _intercept
from .calls import Calls, call_of, on_which_device
from .reach import backward_ops
from .repeating import in_own_scope
from .scripts import run_isolated

Subject = str | os.PathLike[str] | Program | CompiledProgram | None
"""What a tool is pointed at: a script's path, or a program. None is the default main program."""

_MOST_STOPS = 1000  # a script that has swallowed this many is left to finish


@dataclass(frozen=True)
class Chosen:
    """A run as it was about to start. It shares nothing that can change with the user."""

    run: Run
    """Only to be read. To run it, take `fresh()`."""
    backend: Backend
    site: Site
    number: int
    """Among the script's calls of `Executor.run`, counted from 1."""
    later_failure: BaseException | None = None
    """What ended the script after this run, before a better one came."""

    def fresh(self) -> Run:
        """The run, with a scope of its own."""
        return in_own_scope(self.run)

    def claim(self, error: Exception) -> None:
        """Give an error of the run that is no op's, such as a fetch's, the line of the call."""
        if isinstance(error, ReffluidError) and error.op_type is None:
            error.site = self.site

    def __str__(self) -> str:
        names = self.run.feeds, call_of(self.run).fetches
        feeds, fetches = (", ".join(each) or "nothing" for each in names)
        where = f"{self.site}{on_which_device(self.run)}"
        text = f"Run {self.number}, at {where}, feeds {feeds} and fetches {fetches}."
        if (error := self.later_failure) is None:
            return text
        cause = str(error).partition("\n")[0]
        return f"{text} Later, the script ends with {type(error).__name__}: {cause}"


def choose(
    subject: Subject = None,
    feed: Any = None,
    fetch_list: Any = None,
    *,
    scope: Scope | None = None,
    args: Sequence[object] = (),
    run: int | None = None,
    backend: str | None = None,
    needs_backward: bool = False,
) -> Chosen:
    """A program with `feed`, `fetch_list` and `scope`; or a script with `args` and `run`."""
    if isinstance(subject, str | os.PathLike):
        if feed is not None or fetch_list is not None or scope is not None:
            raise ProgramError(
                "a script brings its own feed, fetch_list and scope.",
                fix="leave them out, and give the script's command line as args=[...].",
            )
        return choose_among(lambda: run_isolated(subject, args, backend), run, needs_backward)
    if args or run is not None:
        raise ProgramError("args and run are for scripts.", fix="with a program, leave them out.")
    chosen = choose_among(lambda: Executor().run(subject, feed, fetch_list, scope=scope), 1)
    kept = dataclasses.replace(chosen.run, fetches_must_be_dense=False)
    named = load_backend(backend) if backend else chosen.backend
    return dataclasses.replace(chosen, run=kept, backend=named)


def choose_among(
    work: Callable[[], object], number: int | None = None, needs_backward: bool = False
) -> Chosen:
    """Call `work` until its run `number`, or by default its first with a feed, else its last.

    With `needs_backward`, the default passes over runs that have no backward pass, if another has.
    """
    if number is not None and number < 1:
        raise ProgramError(f"there is no run {number}.", fix="runs count from 1.")
    watcher = _Watcher(number, needs_backward)
    try:
        with _intercept(watcher), contextlib.suppress(_Enough):
            work()
    except (Exception, SystemExit) as error:
        if not watcher.is_settled and error is not watcher.failure:
            if watcher.chosen is None or not watcher.chosen.run.fetches:
                raise
            # A script that checks what it fetches fails just when there is something to look at.
            return dataclasses.replace(watcher.chosen, later_failure=error)
    if watcher.chosen is None:
        if watcher.calls.count:
            raise ProgramError(
                f"there is no run {number}: the script's last was run {watcher.calls.count}.",
                fix="runs count from 1, and the startup program's is one of them.",
            )
        raise NothingRan(
            "the script ran no program.", fix="give it the arguments that make it call exe.run."
        )
    return watcher.chosen


class NothingRan(ProgramError):
    """The script ended without a call of `Executor.run`."""


class _Enough(BaseException):
    """Ends the script early. Not an Exception, so that the script does not catch it."""


class _Watcher:
    def __init__(self, number: int | None, needs_backward: bool) -> None:
        self.number, self.needs_backward = number, needs_backward
        self._best = -1
        self.calls, self.stops = Calls(), 0
        self.chosen: Chosen | None = None
        self.is_settled = False
        self.failure: Exception | None = None
        """What the chosen run raised, if it was let run because a later one might be better."""
        self._thread = threading.current_thread()

    def __call__(self, backend: Backend, run: Run) -> list[Value]:
        if not self.is_settled and self.calls.note(run):
            merit = bool(run.feeds) + 2 * (not self.needs_backward or _has_backward(run.program))
            self.is_settled = self.calls.count == self.number if self.number else merit == 3
            is_better = merit > self._best or (merit == self._best and not run.feeds)
            if self.is_settled or (is_better and not self.number):
                self._best = merit
                self.chosen = Chosen(_kept(run), backend, user_site(), self.calls.count)
        # Ending another thread would leave the script waiting for it.
        can_stop = threading.current_thread() is self._thread and self.stops < _MOST_STOPS
        if self.is_settled and can_stop:
            self.stops += 1
            raise _Enough
        try:
            return backend.run(run)
        except Exception as error:
            self.failure = None if self.number else error
            raise


def _has_backward(program: Program) -> bool:
    return bool(backward_ops(program)) or any(variable.is_loss for variable in program.list_vars())


def _kept(run: Run) -> Run:
    feeds = {
        name: value.with_data(value.data.copy()) if isinstance(value, LoDTensor) else value
        for name, value in run.feeds.items()
    }
    program = remembered(run.program, "looked at", Program.clone)
    return in_own_scope(dataclasses.replace(run, program=program, feeds=feeds))
