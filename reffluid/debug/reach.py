"""Which parameters the backward passes of a program reach, and why they miss the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core import dataflow, gradient_flow
from ..core.gradient_flow import OPEN
from ..core.operator import Operator, OpRole
from ..core.program import Program
from ..core.variable import Parameter, Variable


@dataclass(frozen=True)
class Reach:
    """What one backward pass does for one parameter."""

    status: str
    """One of `STATUSES`."""
    why: str = ""
    is_meant: bool = True
    """False if a parameter that should train does not, or is cut off by a mere default."""


STATUSES = ("cut in part", "reached", "frozen", "stopped", "no derivative", "not asked", "unused")
"""Of what several passes say about a parameter, the earliest here says most."""


class BackwardPass:
    """A `backward` op; or a loss that is itself stopped, and so was given none."""

    def __init__(self, program: Program, backward: Operator | None, targets: Sequence[str]) -> None:
        self.program, self.backward, self.targets = program, backward, targets
        self.path = set(backward.record.path if backward else ())
        self.is_of_a_loss = backward is None or bool(backward.role & OpRole.Loss)
        self.operators = _before(backward) if backward else program.global_block().ops
        self._variables = {variable.name: variable for variable in program.list_vars()}

    @classmethod
    def all_of(cls, program: Program) -> list["BackwardPass"]:
        ops = backward_ops(program)
        targets = {name for op in ops for name in op.input("Targets")}
        stopped = [v.name for v in program.list_vars() if v.is_loss and v.name not in targets]
        return [cls(program, op, op.input("Targets")) for op in ops] + [
            cls(program, None, [name]) for name in stopped
        ]

    def reach(self, parameter: Parameter) -> Reach:
        name, stops = parameter.name, self._routes.get(parameter.name, frozenset())
        if not parameter.trainable:
            return Reach("frozen", "it is not trainable")
        if name in stops:
            return Reach("frozen", self._why_stopped(name))
        why = "; ".join(map(self._why_stopped, sorted(stops - {OPEN})))
        if name in self.path:
            by_default = not stops.isdisjoint(gradient_flow.accumulators(self.operators))
            return Reach("cut in part", why, not by_default) if why else Reach("reached")
        if OPEN in stops:
            return Reach("not asked", "it is not among the inputs of fluid.gradients")
        if why:
            return Reach("stopped", why, not self.is_of_a_loss)
        if operator := self._first_without_derivative(name):
            why = f"it reaches {self.targets[0]} only through {operator.type} at {operator.site}"
            return Reach("no derivative", why, not self.is_of_a_loss)
        readers = (op for op in dataflow.walk(self.operators) if op.sub_block is None)
        reader = next((op for op in readers if name in op.input_arg_names), None)
        if reader is None:
            return Reach("unused", "no op reads it", not self.is_of_a_loss)
        why = f"it is read at {reader.site}, but {self.targets[0]} does not depend on that"
        return Reach("unused", why, not self.is_of_a_loss)

    @cached_property
    def _routes(self) -> gradient_flow.Routes:
        floating, path = gradient_flow.floating(self.program), self.path
        if not self.is_of_a_loss:  # its path leaves out all that its inputs do not lead to
            path = path | {name for name in floating if not self._variables[name].stop_gradient}
        return gradient_flow.routes(self.operators, self.targets, path, floating)

    def _why_stopped(self, name: str) -> str:
        variable = self._variables[name]
        site = variable.stop_gradient_site
        if variable.stop_gradient and site:
            return f"stop_gradient is set on {name} at {site}"
        if variable.stop_gradient:
            return f"{name} has stop_gradient by default, from {variable.site}"
        where = self.backward.site if self.backward else variable.site
        if site:
            return f"{name} had stop_gradient at {where}, and {site} clears it too late"
        return f"{name} is in the no_grad_set at {where}"

    def _first_without_derivative(self, name: str) -> Operator | None:
        """The op at which the parameter's effect on the targets stops being differentiable."""
        needed = dataflow.reachable(self.targets, dataflow.data_links(self.operators))
        if name not in needed:
            return None
        onward = dataflow.reversed_links(dataflow.gradient_links(self.operators))
        smooth = dataflow.reachable([name], onward, gradient_flow.floating(self.program))
        for operator in dataflow.walk(self.operators):
            is_reader = operator.sub_block is None and smooth.intersection(operator.input_arg_names)
            if is_reader and needed.intersection(operator.output_arg_names) - smooth:
                return operator
        return None


def reach_of_parameters(passes: Sequence[BackwardPass]) -> Iterator[tuple[Parameter, Reach]]:
    """Each parameter, with the most that any of the passes, all of one program, does for it."""
    for parameter in passes[0].program.all_parameters() if passes else ():
        reaches = (each.reach(parameter) for each in passes)
        yield parameter, min(reaches, key=lambda r: (STATUSES.index(r.status), r.is_meant))


def wanted_names(program: Program, fetches: Sequence[str]) -> set[str]:
    """The names whose gradient leads on to one that is fetched, used, or a parameter's."""
    top, wanted = program.global_block(), list[str]()
    used = {name for op in dataflow.walk(top.ops) for name in op.input_arg_names}.union(fetches)
    for backward in backward_ops(program):
        for source, name in gradients_of(backward).items():
            if name in used or _is_parameter(backward.block._var_recursive(source)):
                wanted.append(source)
    if not wanted:
        return set()
    return dataflow.reachable(wanted, dataflow.reversed_links(dataflow.gradient_links(top.ops)))


def backward_ops(program: Program) -> list[Operator]:
    return [op for op in dataflow.walk(program.global_block().ops) if op.type == "backward"]


def gradients_of(backward: Operator) -> dict[str, str]:
    """Each source's name, with that of its gradient."""
    return dict(zip(backward.record.sources, backward.output("Gradients"), strict=True))


def _is_parameter(variable: Variable) -> bool:
    return isinstance(variable, Parameter) and variable.trainable


def _before(operator: Operator) -> list[Operator]:
    """The ops of its block, and of those around it, that come before it."""
    earlier = operator.block.ops[: operator.idx]
    outer = operator.block.parent
    owner = (
        next((op for op in outer.ops if op.sub_block is operator.block), None) if outer else None
    )
    return _before(owner) + earlier if owner else earlier
