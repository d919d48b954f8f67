"""`gradcheck`: a backend's gradients for a user's model, against float64 finite differences."""

import contextlib
import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import dataflow
from ..core.backend import Backend, Run
from ..core.errors import ProgramError, ReffluidError, UnsupportedError
from ..core.operator import Operator
from ..core.pseudocode import counted
from ..core.values import Array
from ..core.variable import Parameter
from ..fluid._derived import with_only
from ..reference.interpreter import ReferenceBackend
from .choosing import Chosen, Subject, choose
from .excerpts import History
from .finite_differences import Differences
from .reach import BackwardPass, Reach, gradients_of, reach_of_parameters
from .repeating import in_own_scope, silenced, unseeded, with_values
from .slopes import Point, Slopes, gradients_on
from .widening import functions_in_float32, in_float64

_ASIDE = 1e-3
"""How far the parameters are moved to get off a kink, as a share of their size."""
_FAILING = ("wrong", "not finite")
_NOTES = {
    "kink": "the slopes on its two sides differ",
    "not finite": "`reffluid run --check-nan` finds where it starts",
}


@dataclass(frozen=True)
class Verdict:
    """On one parameter, or on one feed whose gradient is asked for."""

    name: str
    status: str
    """`ok`, `wrong`, `not finite`, `kink` if nothing can be said, or why it has no gradient."""
    gradient: float | None = None
    """The slope that the gradient claims along the direction."""
    finite_difference: float | None = None
    note: str = ""
    is_meant: bool = True

    @property
    def ok(self) -> bool:
        return self.is_meant and self.status not in _FAILING


@dataclass(frozen=True, repr=False)
class GradientCheck:
    verdicts: list[Verdict]
    heading: list[str]

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    def __getitem__(self, name: str) -> Verdict:
        """The verdict on `name`; of several, one that fails."""
        return {v.name: v for v in sorted(self.verdicts, key=lambda v: not v.ok)}[name]

    def __repr__(self) -> str:
        width = max(len(name) for name in ["parameter", *(v.name for v in self.verdicts)])
        lines = [*self.heading, "", f"{'parameter':{width}} {'gradient':>14} {'finite diff.':>14}"]
        for v in self.verdicts:
            numbers = ("" if x is None else f"{x:.7g}" for x in (v.gradient, v.finite_difference))
            outcome = ": ".join(filter(None, [v.status if v.ok else v.status.upper(), v.note]))
            lines.append(f"{v.name:{width}} {' '.join(f'{x:>14}' for x in numbers)}  {outcome}")
        failed = sum(not verdict.ok for verdict in self.verdicts)
        passed = sum(v.ok and v.status == "ok" for v in self.verdicts)
        skipped = len(self.verdicts) - passed - failed
        return "\n".join([*lines, "", f"{passed} passed, {failed} failed, {skipped} not checked"])


def gradcheck(
    subject: Subject = None,
    feed: Any = None,
    fetch_list: Any = None,
    *,
    only: str | Sequence[str] = (),
    directions: int = 1,
    **which: Any,
) -> GradientCheck:
    """Check the gradient of each parameter that matches `only`. `which` is as for `choose`."""
    patterns = [only] if isinstance(only, str) else only
    chosen = choose(subject, feed, fetch_list, needs_backward=True, **which)
    return check_chosen(chosen, patterns, directions)


def check_chosen(chosen: Chosen, only: Sequence[str], directions: int) -> GradientCheck:
    if directions < 1:
        raise ProgramError(f"{directions} directions check nothing.", fix="give 1 or more.")
    with silenced():  # a run that fails must do so in the user's own types
        ReferenceBackend().run(replace(chosen.fresh(), fetches=()))
    run = in_float64(chosen.run)
    passes = BackwardPass.all_of(run.program)
    if not passes:
        raise ProgramError(
            f"run {chosen.number}, at {chosen.site}, has no backward pass to check.",
            fix="call minimize, append_backward or gradients, or pick another run with --run.",
        )
    names = [parameter.name for parameter in run.program.all_parameters()] + list(run.feeds)
    matches = {pattern: fnmatch.filter(names, pattern) for pattern in only}
    for pattern in (pattern for pattern, found in matches.items() if not found):
        raise ProgramError(
            f"no parameter matches {pattern!r}.", fix="`reffluid explain` lists their names."
        )
    names = [name for name in names if not only or any(name in m for m in matches.values())]
    reaches = {parameter.name: reach for parameter, reach in reach_of_parameters(passes)}
    checkers = [_Checker(run, each, chosen.backend, directions) for each in passes]
    with silenced():
        verdicts = [v for name in names for v in _verdicts(name, reaches.get(name), checkers)]
    heading = [str(chosen), "Each slope is along a random direction, in float64."]
    if count := len(unseeded(chosen.run.program)):
        heading.append(f"The draws of {counted(count, 'random op')} are held still.")
    if any(checker.is_on_reference for checker in checkers):
        heading.append("The backend cannot run it so, and these are the reference's gradients.")
    return GradientCheck(verdicts, heading)


def _verdicts(name: str, reach: Reach | None, checkers: Sequence["_Checker"]) -> Iterator[Verdict]:
    """`reach` is None for a feed."""
    if reach is None or reach.status in ("reached", "cut in part"):
        able = [checker for checker in checkers if name in checker.sources]
        yield from (checker.check(name) for checker in able)
        if reach and not able:
            yield Verdict(name, "not checked", note="its backward pass is inside a block")
        return
    if reach.status != "stopped":  # then having no gradient is right
        yield Verdict(name, reach.status, note=reach.why)
        return
    stopping = next(c for c in checkers if c.whole.reach(c.parameter(name)) == reach)
    slope = stopping.slope_if_nothing_stopped(name)
    yield Verdict(name, reach.status, 0.0, slope, reach.why, reach.is_meant)


class _Checker:
    """For one backward pass."""

    def __init__(self, run: Run, whole: BackwardPass, backend: Backend, directions: int) -> None:
        self.whole, self._run, self._backend, self._directions = whole, run, backend, directions
        self._rng = np.random.default_rng(0)
        self._backward = whole.backward if whole.backward and not whole.backward.block.idx else None
        self.is_on_reference = False
        asked = gradients_of(self._backward) if self._backward else {}
        trained = {p.name for p in run.program.all_parameters() if p.trainable}
        self.sources = {x: d_x for x, d_x in asked.items() if x in trained or x in run.feeds}

    def parameter(self, name: str) -> Parameter:
        return next(p for p in self._run.program.all_parameters() if p.name == name)

    def check(self, name: str) -> Verdict:
        point, note = self._here, ""
        if (slopes := self._check_at(point, name)).status == "kink":
            point, note = self._aside, "just beside a kink"
            slopes = self._check_at(point, name)
        reach = None if name in self._run.feeds else self.whole.reach(self.parameter(name))
        if slopes.status == "wrong":
            note = self._whose_fault(name)
        elif slopes.status != "ok":
            note = _NOTES[slopes.status]
        elif reach and not reach.is_meant:
            true = replace(self._here, differences=self._unstopped).check(name, self._rng)
            return Verdict(name, reach.status, true.claimed, true.measured, reach.why, False)
        elif reach and reach.why:
            note = f"cut in part: {reach.why}"
        return Verdict(name, slopes.status, slopes.claimed, slopes.measured, note)

    def slope_if_nothing_stopped(self, name: str) -> float | None:
        if self._backward is None:
            return None
        differences = self._unstopped
        shape = differences.start_of(name).shape
        return differences.slope(name, self._rng.uniform(-1, 1, shape)).central

    def _check_at(self, point: Point, name: str) -> Slopes:
        for _ in range(self._directions):
            if (slopes := point.check(name, self._rng)).status != "ok":
                break
        return slopes

    def _whose_fault(self, name: str) -> str:
        onward = dataflow.reversed_links(dataflow.gradient_links(self.whole.operators))
        after = dataflow.reachable([name], onward)
        culprit = next((op for op, source in self._wrong_alone if source in after), None)
        where = f"first at {culprit.type}_grad, {culprit.site}; " if culprit else ""
        if self._check_at(self._on_reference, name).status == "wrong":
            return f"{where}on the reference too"
        return f"{where}the reference's is right, so try `reffluid diff`"

    @cached_property
    def _wrong_alone(self) -> list[tuple[Operator, str]]:
        """Each op whose gradient for an input is wrong by itself, the first time that it runs."""
        history = History(in_own_scope(self._run))
        history.execute()
        backend = ReferenceBackend() if self.is_on_reference else self._backend
        steps = [execution for execution, event in history.steps if event.is_backward]
        first = {execution.operator: execution for execution in reversed(steps)}
        found = []
        for operator in dict.fromkeys(execution.operator for execution in steps):
            results = operator.output_arg_names
            excerpt = history.excerpt([first[operator]], results, backward=True, alone=True)
            if excerpt is None or operator.sub_block is not None:
                continue
            run = excerpt.experiment.run
            backward = run.program.global_block().ops[-1]
            with contextlib.suppress(ReffluidError):
                gradients = gradients_on(backend, run, gradients_of(backward))
                point = Point(gradients, Differences(run, backward), operator in self._in_float32)
                wrong = [x for x in gradients if point.check(x, self._rng).status == "wrong"]
                found += [(operator, source) for source in wrong]
        return found

    @cached_property
    def _here(self) -> Point:
        return self._point(self._run, self._backend)

    @cached_property
    def _on_reference(self) -> Point:
        return self._point(self._run, ReferenceBackend())

    @cached_property
    def _aside(self) -> Point:
        def moved(name: str, data: Array) -> Array:
            if name not in self.sources or not data.size:
                return data
            return data + _ASIDE * (np.abs(data).mean() or 0.1) * self._rng.normal(size=data.shape)

        return self._point(with_values(self._run, moved), self._backend)

    @cached_property
    def _unstopped(self) -> Differences:
        return self._differences(self._run, held=set())

    def _point(self, run: Run, backend: Backend) -> Point:
        assert self._backward is not None
        program = run.program
        head = with_only(program, program.global_block().ops[: self._backward.idx + 1])
        try:
            gradients = gradients_on(backend, replace(run, program=head), self.sources)
        except UnsupportedError:
            gradients = gradients_on(ReferenceBackend(), replace(run, program=head), self.sources)
            self.is_on_reference = True
        held = {variable.name for variable in program.list_vars() if not variable.persistable}
        differences = self._differences(run, held - self.whole.path)
        return Point(gradients, differences, bool(self._in_float32))

    @cached_property
    def _in_float32(self) -> set[Operator]:
        return functions_in_float32(self._run)

    def _differences(self, run: Run, held: set[str]) -> Differences:
        """Of a copy in which just the `held` variables count as constants."""
        assert self._backward is not None
        program = run.program.clone()
        for variable in program.list_vars():
            variable.stop_gradient = variable.name in held
        backward = program.global_block().ops[self._backward.idx]
        return Differences(replace(run, program=program), backward)
