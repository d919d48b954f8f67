"""Whether a backend and the reference differ on a run, by more than rounding can explain.

The conformance suite's tolerances decide, with two changes for real models. Small numbers, as
most gradients are, are magnified first. And since a deep model or a near tie can blow rounding up,
a difference counts only if it is well beyond what coarser rounding does to the reference.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import lod as lods
from ..core.backend import Backend, Report, Run
from ..core.errors import ReffluidError, UnsupportedError
from ..core.values import Array, LoDTensor, TensorArray, densified
from ..reference.interpreter import ReferenceBackend
from .reach import gradients_of
from .repeating import in_own_scope, stored_names
from .shaking import SIGNS, ShakyReference, shaken
from .tolerances import wrong_elements

_MARGIN = 3
"""A difference must be this many times what shaking the reference does."""
_MOST_GAIN, _MOST_GAIN_OF_UPDATE = 2**4, 2**10


@dataclass(frozen=True)
class Outcome:
    values: Mapping[str, Any] = field(default_factory=dict)
    """The fetches, and what was stored."""
    error: Exception | None = None


@dataclass(frozen=True)
class Difference:
    variable: str
    """Empty if the two differ in what they raise."""
    detail: str
    expected: LoDTensor | None = None
    wrong: Array | None = None
    """Marks the elements, if it is elements that differ."""
    got: LoDTensor | None = None
    gain: float = 1
    """By how much the tensor was magnified."""


@dataclass(eq=False)
class Experiment:
    """A run, `times` in a row in one scope, and what the reference makes of it."""

    run: Run
    times: int = 1
    gradient_gain: float = _MOST_GAIN
    excused: set[str] = field(default_factory=set)
    """The variables that differed, but that coarser rounding changes as much."""

    def differences(self, backend: Backend, report: Report | None = None) -> list[Difference]:
        """Raises UnsupportedError if the backend does, and the reference does not."""
        got, want = self._observe(self.run, backend, report), self.expected
        if isinstance(got.error, UnsupportedError) and not isinstance(want.error, UnsupportedError):
            raise got.error
        if got.error or want.error:
            detail = f"the backend {_raises(got.error)}, and the reference {_raises(want.error)}"
            return [] if _is_same_error(got.error, want.error) else [Difference("", detail)]
        found = []
        for name, value in want.values.items():
            for slot, difference in self._compare(name, got.values.get(name), value):
                if sure := self._beyond_rounding(name, slot, difference):
                    found.append(sure)
                    break
                self.excused.add(name)
        return found

    @cached_property
    def expected(self) -> Outcome:
        return self._observe(self.run, ReferenceBackend())

    @cached_property
    def gradients(self) -> dict[str, str]:
        """Each gradient's name, with that of its source."""
        backwards = [op for op in self.run.program.global_block().ops if op.type == "backward"]
        return {d_x: x for op in backwards for x, d_x in gradients_of(op).items()}

    def magnified(self, difference: Difference) -> Run:
        """The run, fetching also what differs at the size at which it was judged."""
        run, name = self.run, difference.variable
        program, feeds = run.program.clone(), dict(run.feeds)
        top = program.global_block()
        if difference.gain == 1 or not top.has_var(name) or name in self._arrays():
            return run
        if self.is_update(name):
            like = top.var(name)
            before = top.create_var(f"{name}@BEFORE", like.shape, like.dtype)
            feeds[before.name], change = feeds[name], top.create_var(f"{name}@CHANGE")
            top.append_op("elementwise_sub", {"X": name, "Y": before}, {"Out": change})
            name = change.name
        larger = top.create_var(f"{name}@MAGNIFIED")
        top.append_op("scale", {"X": name}, {"Out": larger}, {"scale": difference.gain})
        return replace(run, program=program, feeds=feeds, fetches=(*run.fetches, larger.name))

    def _arrays(self) -> list[str]:
        return [name for name, value in self.expected.values.items() if isinstance(value, dict)]

    def _observe(self, run: Run, backend: Backend, report: Report | None = None) -> Outcome:
        """The backend gets copies, and what it gives is copied, in case it uses that again."""
        own = in_own_scope(replace(run, feeds=copy.deepcopy(dict(run.feeds))))
        try:
            for _ in range(self.times):
                fetched = backend.run(own, report)
            values: dict[str, Any] = {n: own.scope.read(n) for n in stored_names(run.program)}
            values |= zip(run.fetches, fetched, strict=True)
        except Exception as error:
            return Outcome(error=error)
        return Outcome({name: _kept(value) for name, value in values.items() if value is not None})

    def _compare(self, name: str, got: Any, want: Any) -> Iterator[tuple[int | None, Difference]]:
        if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
            for slot, held in want.items():
                for _, difference in self._compare(name, got[slot], held):
                    yield slot, replace(difference, detail=f"slot {slot}: {difference.detail}")
        elif _form(got) != _form(want):
            yield None, Difference(name, f"got {_described(got)}, expected {_described(want)}")
        elif isinstance(want, LoDTensor):
            ours, theirs = (self._change(name, x, self.run) for x in (got, want))
            gain = self._gain(name, theirs)
            is_value = name in self.run.fetches and name not in self.gradients
            wrong = wrong_elements(ours * gain, theirs * gain, "value" if is_value else "gradient")
            if self.is_update(name):
                wrong = wrong & ~(np.abs(got.data - want.data) <= 4 * np.spacing(abs(want.data)))
            if wrong.any():
                yield None, Difference(name, "", want, wrong, got, gain)

    def is_update(self, name: str) -> bool:
        """Whether a result replaces a feed of its size. Only its change is then of interest."""
        fed, result = self.run.feeds.get(name), self.expected.values.get(name)
        if not isinstance(fed, LoDTensor) or fed.dtype.kind != "f":
            return False
        return _form(fed) == _form(result) and bool(np.isfinite(fed.data).all())

    def _change(self, name: str, value: LoDTensor, run: Run) -> Array:
        before: Any = run.feeds.get(name)
        return value.data - before.data if self.is_update(name) else value.data

    def _gain(self, name: str, data: Array) -> float:
        """The power of two that brings the largest element up to about 1."""
        if data.dtype.kind != "f":
            return 1
        most = self.gradient_gain if name in self.gradients else _MOST_GAIN
        return max(1, min(gain_for(data), _MOST_GAIN_OF_UPDATE if self.is_update(name) else most))

    def _beyond_rounding(self, name: str, slot: int | None, found: Difference) -> Difference | None:
        want, noise = _slot(self.expected.values[name], slot), 0.0
        for run, outcome in self._shaken:
            other = _slot(outcome.values.get(name), slot)
            if _form(other) != _form(want):
                return None
            if found.wrong is not None and want.dtype.kind == "f":
                gaps = np.abs(self._change(name, other, run) - self._change(name, want, self.run))
                noise = max(noise, float(gaps[np.isfinite(gaps)].max(initial=0)))
            elif found.wrong is not None and (other.data != want.data).any():
                return None
        if found.got is None or not noise:
            return found
        wrong = found.wrong & ~(np.abs(found.got.data - want.data) <= _MARGIN * noise)
        return replace(found, wrong=wrong) if wrong.any() else None

    @cached_property
    def _shaken(self) -> list[tuple[Run, Outcome]]:
        runs = [(shaken(self.run, sign), ShakyReference(sign)) for sign in SIGNS]
        outcomes = [(run, self._observe(run, reference)) for run, reference in runs]
        return [(run, outcome) for run, outcome in outcomes if outcome.error is None]


def gain_for(data: Array) -> float:
    largest = float(np.abs(data[np.isfinite(data)]).max(initial=0))
    return 2.0 ** min(-np.ceil(np.log2(largest)).item(), 64) if largest else 1


def _kept(value: Any) -> Any:
    """A copy, with sparse rows as a tensor and an array as a dict of its slots."""
    if isinstance(value, TensorArray):
        return {slot: _kept(held) for slot, held in value.items()}
    return copy.deepcopy(densified(value))


def _slot(value: Any, slot: int | None) -> Any:
    return value.get(slot) if slot is not None and isinstance(value, dict) else value


def _form(value: Any) -> object:
    if isinstance(value, LoDTensor):
        return value.dtype, value.shape, value.lod
    return list(value) if isinstance(value, dict) else type(value)


def _described(value: Any) -> str:
    if isinstance(value, dict):
        return f"an array with the slots {lods.abridge(list(value))}"
    if isinstance(value, LoDTensor):
        return str(value)
    return "nothing" if value is None else f"a {type(value).__name__}"


def _is_same_error(got: Exception | None, want: Exception | None) -> bool:
    """A backend's own subclass of ReffluidError says that it cannot tell our classes apart."""
    is_unclassified = isinstance(got, ReffluidError) and type(got).__module__ != "reffluid"
    return type(got) is type(want) or (is_unclassified and want is not None)


def _raises(error: Exception | None) -> str:
    if error is None:
        return "raises nothing"
    return f"raises {type(error).__name__}({str(error).partition(chr(10))[0]!r})"
