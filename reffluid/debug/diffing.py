"""`diff`: where a backend first parts from the reference, in the user's terms.

The run is first compared as the user wrote it, since any change may change the backend's plan.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import dataflow
from ..core.backend import Backend, Region, Report, load_backend
from ..core.errors import BackendError, ReffluidError, UnsupportedError
from ..core.operator import Operator
from ..core.places import Place
from ..core.pseudocode import counted, kind_of
from ..core.variable import Parameter
from .choosing import Chosen, Subject, choose
from .comparing import Difference, Experiment
from .excerpts import Excerpt, History
from .location import Location
from .narrowing import Search
from .plans import by_line, native_count
from .repeating import in_own_scope, silenced, unseeded, with_fixed_seeds
from .saving import folder_name, replay_lines, save

_GAIN_OF_WHOLE_GRADIENTS = 2**10
_MOST_LISTED = 12


@dataclass(repr=False)
class Comparison:
    """`ok`, or else the first divergence."""

    lines: list[str]
    variable: str | None = None
    """What differs; empty if it is what the two raise."""
    location: Location | None = None
    together: tuple[Operator, ...] = ()
    """If no op differs alone, the fewest that were found to differ together."""
    cured_by: list[str] = field(default_factory=list)
    """The variants of the backend on which the difference goes away."""
    case: Path | None = None
    error: Exception | None = None
    """What the run raises, if it does so on both sides."""

    @property
    def ok(self) -> bool:
        return self.variable is None

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def diff(
    subject: Subject = None,
    feed: Any = None,
    fetch_list: Any = None,
    *,
    backend: str | Backend | Place | None = None,
    failures: str | os.PathLike[str] | None = "conform-failures",
    **which: Any,
) -> Comparison:
    """Compare `backend` with the reference, and save a case in `failures`, unless that is None.

    `which` is as for `choose`.
    """
    if isinstance(backend, Place):
        backend = load_backend(backend.backend).at(backend)
    elif not isinstance(backend, str | Backend | None):
        raise BackendError(
            f"{backend!r} is not a backend.", fix="give a name, a place or a Backend."
        )
    name = backend if isinstance(backend, str) else None
    chosen = choose(subject, feed, fetch_list, backend=name, **which)
    if isinstance(backend, Backend):
        chosen = replace(chosen, backend=backend)
    return diff_chosen(chosen, None if failures is None else Path(failures), name)


def diff_chosen(chosen: Chosen, failures: Path | None, backend_name: str | None) -> Comparison:
    name = backend_name or type(chosen.backend).__name__
    result = Comparison([str(chosen), f"The backend is {name}."])
    if count := len(unseeded(chosen.run.program)):
        result.lines.append(f"Both sides get the same seeds for {counted(count, 'random op')}.")
    with silenced(), np.errstate(all="ignore"):
        investigation = _Investigation(chosen, result)
        if (found := investigation.carry_out()) and failures is not None:
            folder = failures / folder_name(result.location)
            try:
                fails = save(*found, chosen.backend, folder, str(result))
            except ReffluidError as error:
                result.lines.append(f"Its case could not be saved: {error.cause}")
            else:
                result.case = folder
                result.lines += replay_lines(folder, backend_name, fails)
    return result


class _Investigation:
    def __init__(self, chosen: Chosen, result: Comparison) -> None:
        self._run = replace(chosen.run, program=with_fixed_seeds(chosen.run.program))
        self._chosen = chosen
        self._backend, self._result, self._say = chosen.backend, result, result.lines.append
        self._report = Report()
        self._history = History(in_own_scope(self._run))

    def carry_out(self) -> tuple[Experiment, Difference] | None:
        """Fill in the result, and give the smallest experiment that shows a divergence."""
        whole, differences = self._compare_whole()
        with contextlib.suppress(ReffluidError):
            self._history.execute()
        search = Search(self._history, self._backend, is_known=bool(differences))
        failure = search.first_failure()
        if failure is None and not differences:
            self._agree(whole, search.tried.total())
            return None
        is_alone = failure is not None and failure.is_alone
        excerpt = failure.excerpt if failure else None
        experiment = excerpt.experiment if excerpt else whole
        difference = self._locate(failure.differences if failure else differences, whole, excerpt)
        if not differences:
            self._say("It does not show in the results of this run as it is written.")
        elif not is_alone:
            self._describe_stretch(whole, excerpt)
        self._describe_region()
        self._try_variants(experiment, excerpt, is_alone)
        return experiment, difference

    def _compare_whole(self) -> tuple[Experiment, list[Difference]]:
        """As it is; with the gradients that an update would shrink; and once more in a row."""
        run = self._run
        written = Experiment(run, gradient_gain=_GAIN_OF_WHOLE_GRADIENTS)
        experiments, top = [written], run.program.global_block()
        gradients = [d for d, x in written.gradients.items() if isinstance(top.var(x), Parameter)]
        if extra := tuple(name for name in gradients if name not in run.fetches):
            asking = replace(run, fetches=run.fetches + extra)
            experiments.append(Experiment(asking, 1, _GAIN_OF_WHOLE_GRADIENTS, written.excused))
        experiments.append(Experiment(run, times=2))
        for experiment in experiments:
            report = Report()
            differences = experiment.differences(self._backend, report)
            self._report = report if differences or experiment is written else self._report
            if differences:
                return experiment, differences
        return written, []

    def _agree(self, whole: Experiment, ops_alone: int) -> None:
        alone = f"{counted(ops_alone, 'execution')} of an op or its gradient alone"
        self._say(f"The backend agrees with the reference: on the whole run, and on {alone}.")
        if (error := whole.expected.error) is not None:
            self._chosen.claim(error)
            self._result.error = error
            self._say(f"Both raise {type(error).__name__}: {error}")
            return
        if whole.excused:
            names = ", ".join(sorted(whole.excused)[:_MOST_LISTED])
            self._say(f"These differ, but no more than rounding can explain: {names}.")
        if not whole.gradients:
            self._say("This run has no backward pass. To compare another, use --run.")
        if self._report.native or self._report.fallbacks:
            self._say(native_count(self._report))

    def _locate(
        self, differences: Sequence[Difference], whole: Experiment, excerpt: Excerpt | None
    ) -> Difference:
        """Report the difference that comes first, preferring one that is in some sequence."""
        located = [(self._location(each, whole, excerpt), each) for each in differences]
        operators = list(dataflow.walk(self._run.program.global_block().ops))

        def time(pair: tuple[Location | None, Difference]) -> tuple[object, ...]:
            if (at := pair[0]) is None:
                return (3,)
            index, is_update = operators.index(at.operator), at.operator.role != 0
            phase = 1 if at.is_backward else 2 * is_update
            return phase, -index if at.is_backward else index, not at.sequences

        location, difference = min(located, key=time)
        self._result.location, self._result.variable = location, difference.variable
        what = f" at {location.what}" if location else ""
        self._result.lines += ["", f"The backend parts from the reference{what}."]
        self._result.lines += [*(location.lines() if location else ()), _fact(difference, location)]
        return difference

    def _location(
        self, difference: Difference, whole: Experiment, excerpt: Excerpt | None
    ) -> Location | None:
        executions = excerpt.executions if excerpt else self._history.executions
        source = (excerpt.experiment if excerpt else whole).gradients.get(difference.variable)
        name = source or difference.variable
        if source is not None:
            chosen = [each for each in executions if name in dataflow.reads(each.operator)][:1]
        elif name:
            chosen = [each for each in executions if name in each.after][-1:]
        else:
            chosen = executions[-1:] if excerpt else []
        if not chosen:
            return None
        [execution], is_backward = chosen, bool(source or (excerpt and excerpt.is_backward))
        operator = _loop_behind(execution.operator, [each.operator for each in executions])
        if source is not None and operator.sub_block is not None:
            inside = dataflow.walk(operator.sub_block.ops)
            readers = (op for op in inside if op.sub_block is None and name in op.input_arg_names)
            operator = next(readers, operator)
        location = Location(operator, is_backward, execution.position)
        if difference.expected is None or difference.wrong is None:
            return location
        binding = (execution.before if source else execution.after).get(name)
        owners = self._history.owners.of_rows(binding and binding.value)
        return location.at(difference.expected, difference.wrong, owners)

    def _describe_stretch(self, whole: Experiment, excerpt: Excerpt | None) -> None:
        if excerpt is not None:
            operators = self._result.together = tuple(e.operator for e in excerpt.executions)
            bodies = ", with their blocks" * any(op.sub_block for op in operators)
            self._say(f"No op differs alone. These do together{bodies}:")
            self._say(f"  {by_line(operators)}")
        elif whole.times > 1:
            self._say("No op differs alone, nor does the first run. It takes a second one.")
        else:
            self._say("No op differs alone, nor does any stretch of ops. It takes the whole run.")

    def _describe_region(self) -> None:
        location = self._result.location
        for region in _regions(self._report):
            inside = list(dataflow.walk(region.operators))
            if location is None or location.operator in inside:
                span = f"from {region.operators[0].site} to {region.operators[-1].site}"
                self._say(f"It is in the compiled region {span}, of {counted(len(inside), 'op')}.")
                break

    def _try_variants(self, experiment: Experiment, excerpt: Excerpt | None, alone: bool) -> None:
        claims = self._backend.claims()
        kernels = _curing(experiment, claims.kernel_variants)
        passes = _curing(experiment, claims.compiler_variants)
        self._result.cured_by = [*passes, *kernels]
        if passes:
            self._say(f"A pass brings it. It goes away on these variants: {'; '.join(passes)}.")
            first = claims.compiler_variants[passes[0]]
            if not alone and (changed := _changed_work(experiment, self._backend, first)):
                originals = [excerpt.originals.get(op, op) if excerpt else op for op in changed]
                self._say(f"  That changes the work of {by_line(originals[:_MOST_LISTED])}.")
        elif claims.compiler_variants and not alone:
            self._say("No optional pass brings it: it stays on each of the compiler's variants.")
        if kernels:
            self._say(f"It goes away with other kernels: {'; '.join(kernels)}.")


def _fact(difference: Difference, location: Location | None) -> str:
    name, expected, wrong = difference.variable, difference.expected, difference.wrong
    if expected is None or wrong is None or difference.got is None:
        return f"  {name}{': ' * bool(name)}{difference.detail}"
    at = location.element if location else tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"  {name}  {expected}: {difference.detail}{wrong.sum()} of {wrong.size} elements differ; "
        f"at {list(at)}, got {difference.got.data[at]!s}, expected {expected.data[at]!s}"
    )


def _loop_behind(operator: Operator, among: Sequence[Operator]) -> Operator:
    """The DynamicRNN, for an op that only takes its input apart or puts its output together."""
    if operator.type not in ("array_to_lod_tensor", "lod_tensor_to_array", "lod_rank_table"):
        return operator
    loops = [op for op in among if op.type == "while" and kind_of(op) == "DynamicRNN"]
    arrays = {*operator.input_arg_names, *operator.output_arg_names}
    touching = (op for op in loops if arrays & {*dataflow.reads(op), *dataflow.writes(op)})
    return next(touching, operator)


def _regions(report: Report) -> list[Region]:
    """For a backend that lists none, all that ran natively counts as one."""
    native = sorted((op for op in report.native if not op.block.idx), key=lambda op: op.idx)
    return report.regions or [Region(tuple(native))] * bool(native)


def _curing(experiment: Experiment, variants: Mapping[str, Backend]) -> list[str]:
    cured = []
    for name, variant in variants.items():
        with contextlib.suppress(UnsupportedError):
            if not experiment.differences(variant):
                cured.append(name)
    return cured


def _changed_work(experiment: Experiment, backend: Backend, variant: Backend) -> list[Operator]:
    """The ops of the instructions that the backend has and its variant has not."""
    reports = Report(), Report()
    experiment.differences(backend, reports[0])
    experiment.differences(variant, reports[1])
    ours, theirs = (Counter(w for region in r.regions for w in region.work) for r in reports)
    changed = {operator for work in ours - theirs for operator in work.operators}
    return [op for op in dataflow.walk(experiment.run.program.global_block().ops) if op in changed]
