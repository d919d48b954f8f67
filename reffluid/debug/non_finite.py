"""`check_nan`: the first op that makes a NaN or an infinity.

An infinity that the user wrote or fed, as for a mask, is no fault, and neither is handing one on.
A NaN that an op makes of it is one.
"""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import dataflow
from ..core.backend import Backend, Run
from ..core.operator import Operator
from ..core.program import Program
from ..core.pseudocode import counted
from ..core.remembering import remembered
from ..core.source import user_site
from ..core.values import Array, LoDTensor, SparseRows, TensorArray, Value, densified
from ..fluid.executor import _intercept
from .calls import Calls, on_which_device
from .choosing import Subject, choose
from .events import Event, Part, Seen
from .location import Location
from .reach import backward_ops, gradients_of, wanted_names
from .recorder import Recorder
from .repeating import in_own_scope, silenced, stored_names, unseeded
from .scripts import run_isolated

Test = Callable[[Array], Array]

_CONSTANTS = ("fill_", "assign_value")
_REPLAYS = 5
"""How often a run that draws fresh numbers is replayed in search of what the backend gave."""
_MOST_INPUTS = 6


@dataclass(frozen=True, repr=False)
class NanCheck:
    """What was found first, if anything. `variable` holds it."""

    text: str
    variable: str | None = None
    location: Location | None = None

    @property
    def ok(self) -> bool:
        return self.variable is None

    def __repr__(self) -> str:
        return self.text


class Found(BaseException):
    """Ends the script. Not an Exception, so that the script does not catch it."""

    def __init__(self, check: NanCheck) -> None:
        self.check = check


def check_nan(
    subject: Subject = None, feed: Any = None, fetch_list: Any = None, **which: Any
) -> NanCheck:
    """Look for the first NaN or infinity: in a program's run, or in all the runs of a script.

    `which` is as for `choose`. With `backend`, only runs with such a result are looked into.
    """
    watch = NanWatch(on_backend=bool(which.get("backend")))
    with contextlib.suppress(Found):
        is_whole = feed is None and fetch_list is None and which.keys() <= {"args", "backend"}
        if is_whole and isinstance(subject, str | os.PathLike):
            with _intercept(watch):
                run_isolated(subject, which.get("args", ()), which.get("backend"))
        else:
            chosen = choose(subject, feed, fetch_list, **which)
            watch.calls = Calls(chosen.number - 1)
            watch.look(chosen.backend, chosen.fresh(), str(chosen.site))
    return watch.result


class NanWatch:
    """Stands between the executors and their backends, and raises Found."""

    def __init__(self, on_backend: bool) -> None:
        self._on_backend = on_backend
        self.calls = Calls()
        self.found: NanCheck | None = None

    @property
    def result(self) -> NanCheck:
        runs = counted(self.calls.count, "run")
        return self.found or NanCheck(f"No NaN or infinity was made, in {runs}.")

    def __call__(self, backend: Backend, run: Run) -> list[Value]:
        return self.look(backend, run, str(user_site()))

    def look(self, backend: Backend, run: Run, where: str) -> list[Value]:
        self.calls.note(run)
        try:
            return _on_backend(backend, run) if self._on_backend else _on_reference(run)
        except Found as found:
            call = f"run {self.calls.count}, at {where}{on_which_device(run)}"
            text = f"{found.check.text}\n  This was {call}."
            self.found = self.found or replace(found.check, text=text)
            raise Found(self.found) from None


def _on_backend(backend: Backend, run: Run) -> list[Value]:
    before = in_own_scope(run)
    values = backend.run(run)
    name = next((n for n, value in _results(run, values) if _has(_not_finite, value)), None)
    if name is None:
        return values
    is_random = bool(unseeded(run.program))
    for _ in range(_REPLAYS if is_random else 1):
        again = in_own_scope(before)
        with silenced():
            if _has(_not_finite, dict(_results(again, _on_reference(again)))[name]):
                return values  # an infinity that the program spells out
    text = f"The backend gave a NaN or an infinity in {name}, and the reference does not."
    text += "\n  They draw different random numbers; seed them to compare." * is_random
    raise Found(NanCheck(text + "\n  To see where they part, use `reffluid diff --run N`.", name))


def _on_reference(run: Run) -> list[Value]:
    wanted = remembered(run.program, (_on_reference, run.fetches), lambda p: _wanted(p, run))
    recorder = Recorder(run, lambda event: _check(event, wanted))
    given = {name: run.feeds.get(name) or run.scope.read(name) for name in _readers(run.program)}
    for name, value in given.items():
        if _has(np.isnan, value):
            raise Found(_given(name, value, recorder))
    infinite = [name for name, value in given.items() if _has(np.isinf, value)]
    values = recorder.execute()
    if infinite:
        spoilt = [name for name, value in _results(run, values) if _has(np.isinf, value)]
        behind = dataflow.reachable(spoilt, dataflow.data_links(run.program.global_block().ops))
        for name in (name for name in infinite if name in behind):
            raise Found(_given(name, given[name], recorder))
    return values


def _wanted(program: Program, run: Run) -> set[str]:
    """The gradients that matter. One that nothing reads, such as a feed's, may be anything."""
    names = wanted_names(program, run.fetches)
    sources = {d_x: x for op in backward_ops(program) for x, d_x in gradients_of(op).items()}
    return {name for name in names | sources.keys() if sources.get(name, name) in names}


def _readers(program: Program) -> dict[str, Operator]:
    """The first op to read each name."""

    def work_out(_: Program) -> dict[str, Operator]:
        operators = [op for op in dataflow.walk(program.global_block().ops) if not op.sub_block]
        return {name: op for op in reversed(operators) for name in op.input_arg_names}

    return remembered(program, _readers, work_out)


def _results(run: Run, values: Iterable[Value]) -> Iterator[tuple[str, Value | None]]:
    """The fetches, and what the run stored."""
    yield from zip(run.fetches, values, strict=True)
    yield from ((name, run.scope.read(name)) for name in stored_names(run.program))


def _check(event: Event, wanted: set[str]) -> None:
    if event.operator.sub_block is not None:
        return
    is_gradient = event.is_backward or event.operator.type == "backward"
    made = [
        seen
        for seen in event.outputs
        if not isinstance(seen.value, TensorArray)  # its slots were checked as they were made
        and (not is_gradient or (seen.variable in wanted and not seen.stopped))
        and _has(_not_finite, seen.value)
    ]
    test: Test = _not_finite
    if made and not is_gradient and _may_hand_on_infinity(event):
        made, test = [seen for seen in made if _has(np.isnan, seen.value)], np.isnan
    if made:
        seen = min(made, key=lambda seen: seen.sequences is None)
        raise Found(_made(event, seen, test))


def _may_hand_on_infinity(event: Event) -> bool:
    is_constant = event.operator.type.startswith(_CONSTANTS)
    attrs = event.operator.attrs.values()
    is_spelt_out = any(isinstance(value, float) and math.isinf(value) for value in attrs)
    return is_constant or is_spelt_out or any(_has(np.isinf, x.value) for x in event.inputs)


def _made(event: Event, seen: Seen, test: Test) -> NanCheck:
    [part] = seen.parts()
    marked = test(part.tensor.data)
    start = Location(event.operator, event.is_backward, event.position)
    location = start.at(part.tensor, marked, part.sequences)
    lines = [f"{_kind(part.tensor, location)} is made by {location.what}.", *location.lines()]
    lines.append("  " + _fact(seen.name, part.tensor, location, marked))
    inputs = [*(event.forward.inputs if event.forward else ()), *event.inputs]
    for source in inputs[:_MOST_INPUTS]:
        lines.append(f"  from {source.name}  {source.value}{_numbers(source, part, location)}")
    return NanCheck("\n".join(lines), seen.name, location)


def _given(name: str, value: Any, recorder: Recorder) -> NanCheck:
    tensor = densified(value)
    assert isinstance(tensor, LoDTensor)
    marked = np.isnan(tensor.data) if _has(np.isnan, tensor) else np.isinf(tensor.data)
    reader = _readers(recorder.run.program)[name]
    location = Location(reader).at(tensor, marked, recorder.owners.of_rows(value))
    place = "the feed" if name in recorder.run.feeds else "the stored value of"
    lines = [f"{_kind(tensor, location)} is in {place} {name}, which {reader.type} reads."]
    lines += [*location.lines(), "  " + _fact(name, tensor, location, marked)]
    return NanCheck("\n".join(lines), name, location)


def _kind(tensor: LoDTensor, location: Location) -> str:
    return "A NaN" if np.isnan(tensor.data[location.element]) else "An infinity"


def _fact(name: str, tensor: LoDTensor, location: Location, marked: Array) -> str:
    where = f"{tensor.data[location.element]} at {list(location.element)}"
    return f"{name}  {tensor}: {where}; {marked.sum()} of {marked.size} elements"


def _numbers(source: Seen, made: Part, location: Location) -> str:
    """The input's element at the same place, or else its range."""
    data = source.data
    if data is None or not data.size:
        return ""
    if data.shape == made.tensor.shape or data.size == 1:
        element = data.item() if data.size == 1 else data[location.element]
        return f": {element:.6g}{' there' * (data.size > 1)}"
    if data.min() == data.max():
        return f": all {data.min():.6g}"
    return f": between {data.min():.6g} and {data.max():.6g}"


def _not_finite(data: Array) -> Array:
    return ~np.isfinite(data)


def _has(test: Test, value: object) -> bool:
    if isinstance(value, TensorArray):
        return any(_has(test, held) for _, held in value.items())
    if not isinstance(value, LoDTensor | SparseRows):
        return False
    data = value.data if isinstance(value, LoDTensor) else value.rows
    return data.dtype.kind == "f" and bool(test(data).any())
