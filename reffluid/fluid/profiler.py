"""`fluid.profiler`: how long runs take, for each line that calls `Executor.run`.

Backends fuse and reorder ops, so the unit is the run, not the op; `reffluid explain` shows what a
run consists of. The time is the backend's, without reading or converting the feeds.
"""

import contextlib
import json
import os
import statistics
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..core.backend import Backend, Run
from ..core.errors import ProgramError
from ..core.source import user_site
from ..core.values import Value
from . import executor

__all__ = ["profiler", "reset_profiler", "start_profiler", "stop_profiler"]

_COLUMNS: dict[str, Callable[[list[float]], float]] = {
    "calls": len,
    "total": sum,
    "min": min,
    "max": max,
    "ave": statistics.fmean,
}


class _Event(NamedTuple):
    name: str
    start: float
    seconds: float


_events: list[_Event] = []
_recording: contextlib.ExitStack | None = None


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """Time every run from now on. All values of `state` and `tracer_option` time the same."""
    global _recording
    _require_one_of("state", state, "CPU", "GPU", "All")
    _require_one_of("tracer_option", tracer_option, "Default", "OpDetail", "AllOpDetail")
    if _recording is not None:
        return
    inner = executor._runner

    def timed(backend: Backend, run: Run) -> list[Value]:
        start = time.perf_counter()
        values = inner(backend, run) if inner else backend.run(run)
        seconds = time.perf_counter() - start
        ops = sum(len(block.ops) for block in run.program.blocks)
        _events.append(_Event(f"{user_site()} ({ops} ops)", start, seconds))
        return values

    _recording = contextlib.ExitStack()
    _recording.enter_context(executor._intercept(timed))


def reset_profiler() -> None:
    """Forget the runs so far, as after warming up."""
    _events.clear()


def stop_profiler(sorted_key: str | None = None, profile_path: str = "/tmp/profile") -> None:
    """Print the summary, largest `sorted_key` first, and write a timeline of the runs.

    The file is JSON in the Trace Event format, which Perfetto and chrome://tracing open.
    """
    global _recording
    _require_sort_key(sorted_key)
    if _recording is None:
        return
    _recording.close()
    _recording, events = None, _events.copy()
    _events.clear()
    print(_summary(events, sorted_key))
    shared = {"ph": "X", "pid": os.getpid(), "tid": 0}
    timeline = [{"name": n, "ts": at * 1e6, "dur": took * 1e6, **shared} for n, at, took in events]
    try:
        with open(profile_path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": timeline}, file)
    except OSError as error:
        warnings.warn(f"the timeline was not written: {error}", stacklevel=2)


@contextlib.contextmanager
def profiler(
    state: str,
    sorted_key: str | None = None,
    profile_path: str = "/tmp/profile",
    tracer_option: str = "Default",
) -> Iterator[None]:
    """`start_profiler` and `stop_profiler` around the `with`."""
    _require_sort_key(sorted_key)
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)


def _summary(events: list[_Event], sorted_key: str | None) -> str:
    times: dict[str, list[float]] = defaultdict(list)
    for event in events:
        times[event.name].append(event.seconds * 1000)
    names = list(times)
    if sorted_key in _COLUMNS:
        names.sort(key=lambda name: -_COLUMNS[sorted_key](times[name]))
    width, overall = max(map(len, ["Run", *names])), sum(map(sum, times.values()))
    titles = "".join(f"{title.capitalize():>12}" for title in [*_COLUMNS, "ratio"])
    lines = ["Profiling report, in milliseconds", f"{'Run':<{width}}{titles}"]
    for name in names:
        calls, total, *rest = (column(times[name]) for column in _COLUMNS.values())
        cells = "".join(f"{number:12.3f}" for number in [total, *rest, total / (overall or 1)])
        lines.append(f"{name:<{width}}{calls:12}{cells}")
    return "\n".join(lines)


def _require_sort_key(sorted_key: str | None) -> None:
    _require_one_of("sorted_key", sorted_key, None, "default", *_COLUMNS)


def _require_one_of(argument: str, value: str | None, *choices: str | None) -> None:
    if value not in choices:
        raise ProgramError(
            f"{argument} cannot be {value!r}.", fix=f"use one of {', '.join(map(repr, choices))}."
        )
