"""Checks in worker processes, so that a backend that crashes or hangs fails only one check.

Workers are spawned, not forked: OpenMP has a single thread in a forked child. Examples are
repeatable, so the case on which a worker died is found by running its check again up to that case.
"""

import contextlib
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from ..case import Case, Outcome
from ..judging import Difference, Mismatch
from ..trial import Watch
from ..verdicts.results import Result, Settings
from .attempt import checks_for, keep, open_backend, run_check

TIMEOUT = 300.0
STARTUP_SECONDS = 300.0
OUTPUT_LINES = 12

_SPAWN = multiprocessing.get_context("spawn")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_checks(
    names: Sequence[str], settings: Settings, jobs: int = 1, timeout: float = TIMEOUT
) -> Generator[Result, None, None]:
    """Start the checks in this order, and give each result when it is ready.

    Closing the generator stops the rest. With no jobs, they run in this process, unguarded.
    """
    if not jobs:
        checks = checks_for(settings)
        yield from (run_check(checks[name], settings) for name in names)
        return
    waiting = deque(map(_Task, names))
    workers: list[_Worker] = []
    with tempfile.TemporaryDirectory() as folder, _sharing_cores(min(jobs, len(names))):
        try:
            for number in range(min(jobs, len(names))):
                workers.append(_Worker(settings, Path(folder, str(number)), timeout))
            while waiting or any(worker.task for worker in workers):
                for worker in workers:
                    if waiting and not worker.task:
                        worker.give(waiting.popleft())
                wait([worker.connection for worker in workers if worker.task], 0.2)
                yield from filter(None, (worker.collect() for worker in workers))
        finally:
            for worker in workers:
                worker.stop()


@contextlib.contextmanager
def _sharing_cores(jobs: int) -> Iterator[None]:
    """Thread pools read these when a process starts. What the user has set stands."""
    share = {
        "OMP_NUM_THREADS": str(max(1, cores() // max(1, jobs))),
        "OMP_WAIT_POLICY": "passive",
        "OPENBLAS_NUM_THREADS": "1",
    }
    added = {name: value for name, value in share.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


@dataclass(frozen=True)
class _Task:
    name: str
    fatal_run: int = 0
    """Which of the check's runs ended a worker, counted from 1. It is saved, and not made again."""
    fate: str = ""
    """What became of that worker."""


class _Pulse(ctypes.Structure):
    """Shared with a worker: its signs of life, and the number of the run that it is in, or 0."""

    _fields_ = (("beats", ctypes.c_int64), ("run", ctypes.c_int64))


class _Worker:
    """The parent's side of a worker. Its process is replaced whenever it has been lost."""

    def __init__(self, settings: Settings, log: Path, timeout: float) -> None:
        self.settings, self.log, self.timeout = settings, log, timeout
        self.task: _Task | None = None
        self._start()

    def _start(self) -> None:
        self.log.write_bytes(b"")
        self.pulse = _SPAWN.RawValue(_Pulse)
        self.connection, theirs = _SPAWN.Pipe()
        arguments = (theirs, self.pulse, self.settings, self.log)
        self.process = _SPAWN.Process(target=_serve, args=arguments)
        self.process.start()
        theirs.close()

    def give(self, task: _Task) -> None:
        if not self.process.is_alive():
            self._start()
        self.task, self.beats = task, self.pulse.beats
        self.given = self.heard = time.monotonic()
        with contextlib.suppress(ConnectionError):  # then `collect` finds that it has died
            self.connection.send(task)

    def collect(self) -> Result | None:
        """The result of its task, if that has ended."""
        if not self.task:
            return None
        if self.connection.poll():
            try:
                result = self.connection.recv()
            except (EOFError, ConnectionError):
                self.process.join(5)
                return self._lost(self.task, _cause_of_death(self.process.exitcode or 0))
            task, self.task = self.task, None
            if task.fate:  # even if that run did not come again
                message = f"{task.fate}\n{result.message.strip()}".strip()
                command = result.command or self.settings.command(task.name)
                return Result(task.name, "failed", message, command, result.seconds)
            is_failed = result.status == "failed"
            return replace(result, message=result.message + self._output()) if is_failed else result
        if self.process.exitcode is not None and not self.connection.poll():
            # A process that it forked still holds the pipe open.
            return self._lost(self.task, _cause_of_death(self.process.exitcode))
        if self.pulse.beats != self.beats:
            self.beats, self.heard = self.pulse.beats, time.monotonic()
        if time.monotonic() - self.heard > (self.timeout if self.beats else STARTUP_SECONDS):
            return self._lost(self.task, f"it hung: no example ended in {self.timeout:g} seconds")
        return None

    def _lost(self, task: _Task, cause: str) -> Result | None:
        self.stop()
        fate = task.fate or cause + self._output()
        if self.pulse.run and self.settings.failures and not task.fate:
            self.give(_Task(task.name, self.pulse.run, fate))
            return None
        seconds = time.monotonic() - self.given
        return Result(task.name, "failed", fate, self.settings.command(task.name), seconds)

    def _output(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        if starts := [n for n, line in enumerate(lines) if line.endswith("recent call first):")]:
            lines = lines[: starts[-1] + 1 + OUTPUT_LINES // 2]  # a dump has the cause at its top
        return "\n  ".join(["\nIts last output:", *lines[-OUTPUT_LINES:]]) if lines else ""

    def stop(self) -> None:
        if self.connection.closed:
            return
        self.connection.close()  # an idle worker leaves by itself
        if self.task:
            self.process.terminate()
        self.process.join(1 if self.task else 5)
        assert self.process.pid
        with contextlib.suppress(OSError):  # the group may be gone already
            os.killpg(self.process.pid, signal.SIGKILL)  # with whatever the backend started
        self.process.kill()
        self.process.join()
        self.task = None


def _cause_of_death(code: int) -> str:
    if code < 0:
        return f"it crashed: {signal.strsignal(-code)} (signal {-code})"
    return f"it ended its process, with status {code}"


class _FatalRun(BaseException):
    """Carries a case out of its check, past Hypothesis."""


class _Reporter(Watch):
    def __init__(self, pulse: Any, task: _Task) -> None:
        self.pulse, self.task, self.runs = pulse, task, 0

    def progress(self) -> None:
        self.pulse.beats += 1

    @contextlib.contextmanager
    def running(self, case: Case, expected: Sequence[Outcome], variant: str) -> Iterator[None]:
        self.progress()
        self.runs += 1
        if self.runs == self.task.fatal_run:
            difference = Difference("error", "", self.task.fate)
            raise _FatalRun(Mismatch([difference], case, expected, variant))
        self.pulse.run = self.runs
        try:
            yield
        finally:
            self.pulse.run = 0


def _serve(connection: Connection, pulse: Any, settings: Settings, log: Path) -> None:
    os.setsid()  # Ctrl-C is for the parent, which ends this whole group
    threading.Thread(target=_end_with_parent, daemon=True).start()
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)  # shows where it hung
    checks = checks_for(settings)
    open_backend(settings.backend, settings.is_fluid)  # however long it takes, it is no example
    gc.freeze()  # or each collection would walk all that has been imported
    with contextlib.suppress(EOFError, ConnectionError):
        while task := connection.recv():
            os.ftruncate(output, 0)
            reporter = _Reporter(pulse, task)
            reporter.progress()
            try:
                result = run_check(checks[task.name], settings, reporter)
            except _FatalRun as fatal:
                result = Result(task.name, "failed", *keep(task.name, fatal.args[0], settings))
            sys.stdout.flush()
            connection.send(result)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGKILL)
