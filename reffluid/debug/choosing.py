"""Which call of `Executor.run` a tool looks at, kept so that it can be run again and again."""

import contextlib
import dataclasses
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ..core.backend import Backend, Run, load_backend
from ..core.errors import ProgramError
from ..core.program import Program
from ..core.remembering import remembered
from ..core.scope import Scope
from ..core.source import Site, user_site
from ..core.values import LoDTensor, Value
from ..fluid.compiler import CompiledProgram
from ..fluid.executor import Executor, _intercept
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
        return dataclasses.replace(self.run, scope=copy_of_scope(self.run))

    def __str__(self) -> str:
        feeds, fetches = (", ".join(n) or "nothing" for n in (self.run.feeds, self.run.fetches))
        text = f"Run {self.number}, at {self.site}, feeds {feeds} and fetches {fetches}."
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
        argv = [os.fspath(subject), *map(str, [args] if isinstance(args, str) else args)]
        return choose_among(lambda: run_isolated(argv, backend), run, needs_backward)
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
        if watcher.count:
            raise ProgramError(
                f"there is no run {number}: the script's last was run {watcher.count}.",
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
        self.count = self.stops = 0
        self.chosen: Chosen | None = None
        self.is_settled = False
        self.failure: Exception | None = None
        """What the chosen run raised, if it was let run because a later one might be better."""
        self._call: FrameType | None = None
        self._thread = threading.current_thread()

    def __call__(self, backend: Backend, run: Run) -> list[Value]:
        if not self.is_settled and self._is_new_call():
            self.count += 1
            merit = bool(run.feeds) + 2 * (not self.needs_backward or _has_backward(run.program))
            self.is_settled = self.count == self.number if self.number else merit == 3
            is_better = merit > self._best or (merit == self._best and not run.feeds)
            if self.is_settled or (is_better and not self.number):
                self._best = merit
                self.chosen = Chosen(_kept(run), backend, user_site(), self.count)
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

    def _is_new_call(self) -> bool:
        """On several devices, one call of `Executor.run` reaches the backend several times."""
        frame = sys._getframe()
        while frame.f_back is not None and frame.f_code is not Executor.run.__code__:
            frame = frame.f_back
        earlier, self._call = self._call, frame
        return frame is not earlier


def _has_backward(program: Program) -> bool:
    has_op = any(op.type == "backward" for block in program.blocks for op in block.ops)
    return has_op or any(variable.is_loss for variable in program.list_vars())


def _kept(run: Run) -> Run:
    feeds = {
        name: value.with_data(value.data.copy()) if isinstance(value, LoDTensor) else value
        for name, value in run.feeds.items()
    }
    program = remembered(run.program, "looked at", Program.clone)
    return dataclasses.replace(run, program=program, feeds=feeds, scope=copy_of_scope(run))


def copy_of_scope(run: Run) -> Scope:
    copy = Scope()
    for variable in run.program.list_vars():
        if variable.persistable and (value := run.scope.read(variable.name)) is not None:
            copy.commit(variable.name, value)
    return copy
