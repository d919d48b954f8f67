"""`explain`: a run as pseudo-code, with its reverse pass, and with what a backend makes of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core import dataflow
from ..core.backend import Report
from ..core.display import lines_html
from ..core.errors import ReffluidError
from ..core.gradient_flow import floating
from ..core.operator import Operator
from ..core.program import Program
from ..core.pseudocode import Line, Pseudocode, counted, kind_of, under_their_sites
from ..core.variable import GRAD_SUFFIX
from .choosing import Chosen, Subject, choose
from .plans import fallback_lines, plan_lines
from .reach import BackwardPass, Reach, reach_of_parameters
from .repeating import silenced


@dataclass(repr=False)
class Explanation:
    """Print it, or show it in a notebook."""

    lines: list[Line]
    parameters: dict[str, Reach] = field(default_factory=dict)
    """With `backward`, what the gradient does for each parameter."""
    error: ReffluidError | None = None
    """What the run raised. Its program is shown all the same."""

    @property
    def ok(self) -> bool:
        return self.error is None and all(reach.is_meant for reach in self.parameters.values())

    def __repr__(self) -> str:
        return "\n".join(map(str, self.lines))

    def _repr_html_(self) -> str:
        return lines_html(self.lines)


def explain(
    subject: Subject = None,
    feed: Any = None,
    fetch_list: Any = None,
    *,
    backward: bool = False,
    plan: bool = False,
    **which: Any,
) -> Explanation:
    """Pseudo-code of a run. `backward` adds the reverse pass, and `plan` shows what is compiled.

    A program without a feed is not run, unless `plan` needs it. `which` is as for `choose`.
    """
    chosen = choose(subject, feed, fetch_list, needs_backward=backward, **which)
    if isinstance(subject, Program | None) and not chosen.run.feeds and not plan:
        return explain_program(chosen.run.program, backward=backward)
    return explain_chosen(chosen, backward, plan)


def explain_chosen(chosen: Chosen, backward: bool, plan: bool) -> Explanation:
    report, failure = Report(), None
    try:
        with silenced():
            chosen.backend.run(chosen.fresh(), report)
    except ReffluidError as error:
        chosen.claim(error)
        failure = error
    shown = None if failure else report
    explanation = explain_program(chosen.run.program, str(chosen), shown, backward, plan)
    if failure:
        explanation.error = failure
        explanation.lines += _text(["", f"The run fails. {type(failure).__name__}: {failure}"])
    return explanation


def explain_program(
    program: Program,
    heading: str = "",
    report: Report | None = None,
    backward: bool = False,
    plan: bool = False,
) -> Explanation:
    """`report` says how a backend has run the program, if one has."""
    explanation = Explanation(_text([heading]) if heading else [])
    lines = explanation.lines
    if backward or not plan or report is None:
        lines += [Line(0)] * bool(lines)
        lines += Pseudocode(_reverse_pass if backward else None).of_program(program)
    if backward:
        passes = BackwardPass.all_of(program)
        explanation.parameters = {p.name: reach for p, reach in reach_of_parameters(passes)}
        lines += _text(_parameter_lines(explanation.parameters, bool(passes)))
    if report is not None:
        lines += _text(plan_lines(report) if plan else [])
        lines += _text(fallback_lines(program, report))
    return explanation


def _text(paragraphs: Iterator[str] | Sequence[str]) -> list[Line]:
    return [Line(0, line) for paragraph in paragraphs for line in paragraph.split("\n")]


def _reverse_pass(backward: Operator, depth: int) -> Iterator[Line]:
    """The tape holds only what a run did. This lists all that it may hold."""
    program, targets = backward.block.program, backward.input("Targets")
    whole = BackwardPass(program, backward, targets)
    seeds = dict(zip(backward.record.seeded, backward.input("Seeds"), strict=True))
    for position, name in enumerate(targets):
        yield Line(depth, f"{name}{GRAD_SUFFIX} = {seeds.get(position, 1)}")

    parameters = [parameter.name for parameter in program.all_parameters()]
    onward = dataflow.reversed_links(dataflow.gradient_links(whole.operators))
    of_interest = whole.path | dataflow.reachable(parameters, onward, floating(program))

    def flows(operator: Operator) -> tuple[list[str], list[str]]:
        """The results whose gradient the op takes, and the inputs that it has gradients for."""
        links = dataflow.gradient_links([operator])
        results = [n for n in operator.output_arg_names if n in whole.path and links.get(n)]
        inputs = [name for name in dataflow.reads(operator) if name in of_interest]
        sources = dataflow.linked_to(results, links)
        return results, [name for name in inputs if name in sources]

    def is_shown(operator: Operator) -> bool:
        if operator.sub_block is not None:
            return any(map(is_shown, operator.sub_block.ops))
        return bool(flows(operator)[1])

    def backwards(operators: Sequence[Operator], depth: int) -> Iterator[Line]:
        return under_their_sites(filter(is_shown, reversed(operators)), depth, step)

    def step(operator: Operator, depth: int) -> Iterator[Line]:
        if operator.sub_block is not None:
            kind = kind_of(operator)
            when = "if it ran" if kind == "branch" else f"each step of the {kind}, last to first"
            yield Line(depth, f"{operator.type}_grad:", f"# {when}")
            yield from backwards(operator.sub_block.ops, depth + 1)
            return
        results, inputs = flows(operator)
        passed = [name for name in inputs if name in whole.path]
        call = f"{operator.type}_grad({_gradients(results)})"
        stopped = ", ".join(name for name in inputs if name not in whole.path)
        note = f"# stopped at {stopped}" if stopped else ""
        yield Line(depth, f"{_gradients(passed)} += {call}" if passed else call, note)

    yield from backwards(whole.operators, depth)


def _gradients(names: Sequence[str]) -> str:
    return ", ".join(name + GRAD_SUFFIX for name in names)


def _parameter_lines(parameters: dict[str, Reach], has_backward: bool) -> Iterator[str]:
    yield ""
    if not has_backward:
        yield "There is no backward pass: minimize, append_backward or gradients adds one."
        return
    groups: dict[Reach, list[str]] = defaultdict(list)
    for name, reach in parameters.items():
        groups[reach].append(name)
    reached = sum(reach.status in ("reached", "cut in part") for reach in parameters.values())
    yield f"The gradient reaches {reached} of {counted(len(parameters), 'parameter')}."
    for reach, names in groups.items():
        if reach.status != "reached":
            yield f"  {', '.join(names)}: {reach.status}: {reach.why}"
