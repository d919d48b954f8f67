"""`gradcheck`: a backend's gradients for a user's model, against finite differences in float64.

A parameter is moved along a random direction, all its elements at once. So one check costs two
forward passes, and a single wrong element still shows.
"""

import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import dataflow
from ..core.backend import Backend, Run
from ..core.errors import ProgramError, UnsupportedError
from ..core.operator import Operator
from ..core.program import Program
from ..core.pseudocode import counted
from ..core.types import FLOAT32, FLOAT64, TypeCode
from ..core.values import Array
from ..core.variable import Parameter
from ..fluid._derived import with_only
from ..reference.interpreter import ReferenceBackend, densified
from .choosing import Chosen, Subject, choose, copy_of_scope
from .finite_differences import Differences, Slope
from .reach import BackwardPass, Reach, gradients_of, reach_of_parameters
from .repeating import silenced, unseeded, with_fixed_seeds, with_values
from .tolerances import TOLERANCES

_ROUNDING = 1e-8
"""What rounding leaves of a slope, as a share of the loss."""
_KINK_REACH = 10
"""A kink explains an error of up to this many times the gap between the slopes on its sides."""
_ASIDE = 1e-3
"""How far the parameters are moved to get off a kink, as a share of their size."""
_FAILING = ("wrong", "not finite")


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
    run = _in_float64(chosen.run)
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
        verdict = self._check_at(self._here, name)
        if verdict.status == "kink":
            verdict = replace(self._check_at(self._aside, name), note="just beside a kink")
        if verdict.status == "kink":
            return replace(verdict, note="the slopes on its two sides differ")
        if verdict.status == "not finite":
            return replace(verdict, note="`reffluid run --check-nan` finds where it starts")
        if verdict.status == "wrong":
            return replace(verdict, note=self._whose_fault(name))
        reach = self.whole.reach(self.parameter(name)) if name not in self._run.feeds else None
        if reach is None or not reach.why:
            return verdict
        if reach.is_meant:
            return replace(verdict, note=f"cut in part: {reach.why}")
        true = _Point(self._here.gradients, self._unstopped).check(name, self._rng)
        return replace(true, status=reach.status, note=reach.why, is_meant=False)

    def slope_if_nothing_stopped(self, name: str) -> float | None:
        if self._backward is None:
            return None
        differences = self._unstopped
        shape = differences.start_of(name).shape
        return differences.slope(name, self._rng.uniform(-1, 1, shape)).central

    def _check_at(self, point: "_Point", name: str) -> Verdict:
        for _ in range(self._directions):
            verdict = point.check(name, self._rng)
            if verdict.status == "wrong":  # kinks that happen to cancel would not do so twice
                second = point.check(name, self._rng)
                verdict = verdict if second.status == "wrong" else replace(second, status="kink")
            if verdict.status != "ok":
                break
        return verdict

    def _whose_fault(self, name: str) -> str:
        if self._check_at(self._on_reference, name).status == "wrong":
            return "also on the reference, so an op's gradient is not its derivative"
        return "the reference's is right; `reffluid diff` finds the op"

    @cached_property
    def _here(self) -> "_Point":
        return self._point(self._run, self._backend)

    @cached_property
    def _on_reference(self) -> "_Point":
        return self._point(self._run, ReferenceBackend())

    @cached_property
    def _aside(self) -> "_Point":
        def moved(name: str, data: Array) -> Array:
            if name not in self.sources or not data.size:
                return data
            return data + _ASIDE * (np.abs(data).mean() or 0.1) * self._rng.normal(size=data.shape)

        return self._point(with_values(self._run, moved), self._backend)

    @cached_property
    def _unstopped(self) -> Differences:
        return self._differences(self._run, held=set())

    def _point(self, run: Run, backend: Backend) -> "_Point":
        assert self._backward is not None
        program = run.program
        head = with_only(program, program.global_block().ops[: self._backward.idx + 1])
        asking = Run(head, run.feeds, tuple(self.sources.values()), copy_of_scope(run))
        try:
            values = backend.run(asking)
        except UnsupportedError:
            values, self.is_on_reference = ReferenceBackend().run(asking), True
        held = {variable.name for variable in program.list_vars() if not variable.persistable}
        gradients: list[Any] = [densified(value) for value in values]
        return _Point(
            {name: np.array(g.data) for name, g in zip(self.sources, gradients, strict=True)},
            self._differences(run, held - self.whole.path),
        )

    def _differences(self, run: Run, held: set[str]) -> Differences:
        """Of a copy in which just the `held` variables count as constants."""
        assert self._backward is not None
        program = run.program.clone()
        for variable in program.list_vars():
            variable.stop_gradient = variable.name in held
        backward = program.global_block().ops[self._backward.idx]
        return Differences(replace(run, program=program), backward)


@dataclass(frozen=True)
class _Point:
    """The gradients for some values of the parameters, and the differences around those."""

    gradients: dict[str, Array]
    differences: Differences

    def check(self, name: str, rng: np.random.Generator) -> Verdict:
        gradient, loss = self.gradients[name], self.differences.objective
        direction = rng.uniform(-1, 1, gradient.shape)
        with np.errstate(all="ignore"):
            claimed = float((gradient * direction).sum())
        if not np.isfinite(claimed + loss):
            return Verdict(name, "not finite", claimed)
        slope = self.differences.slope(name, direction)
        size = max(float(np.linalg.norm(gradient)), abs(slope.central))
        allowed = TOLERANCES["float64", "finite difference"] * size + _ROUNDING * max(
            abs(loss), 0.1
        )
        return Verdict(name, _status(claimed, slope, allowed), claimed, slope.central)


def _status(claimed: float, slope: Slope, allowed: float) -> str:
    error, gap = abs(claimed - slope.central), abs(slope.after - slope.before)
    if np.isfinite(gap) and error <= allowed:
        return "ok"
    return "wrong" if error > allowed + _KINK_REACH * gap else "kink"


def _in_float64(run: Run) -> Run:
    """The same model in float64, with fixed draws, and with gradients that are derivatives."""
    program = with_fixed_seeds(run.program)
    _widen(program)
    for operator in dataflow.walk(program.global_block().ops):
        if operator.type == "error_clip":
            operator._set_attr("min", -np.inf)
            operator._set_attr("max", np.inf)
        elif operator.type == "warpctc":
            operator._set_attr("norm_by_times", False)
    widened = with_values(run, lambda name, data: data.astype(FLOAT64))
    return replace(widened, program=program, fetches_must_be_dense=False)


def _widen(program: Program) -> None:
    for variable in program.list_vars():
        if variable.var_type.dtype == FLOAT32:
            variable.var_type = variable.var_type.but(dtype=FLOAT64)
    for operator in dataflow.walk(program.global_block().ops):
        for name in _attributes_naming_float32(operator):
            operator._set_attr(name, TypeCode.FP64)


def _attributes_naming_float32(operator: Operator) -> list[str]:
    names = [name for name in operator.spec.attributes if name.endswith("dtype")]
    return [name for name in names if operator.attr(name) == TypeCode.FP32]
