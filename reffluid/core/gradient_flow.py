"""Where a gradient would go if nothing stopped it, and which variable stops it first.

Unlike a `backward` op's path, this minds the order of the ops: a value that is overwritten after
the loss has read it cuts nothing.
"""

from collections.abc import Container, Iterable, Sequence

from . import dataflow
from .block import Block
from .operator import Operator
from .program import Program
from .variable import Variable

Routes = dict[str, frozenset[str]]
"""For each name that a gradient would reach, the first stopped variable of each route to it."""

OPEN = ""
"""Stands for a route on which nothing is stopped."""


def blocks_around(block: Block) -> list[Block]:
    """The block and those that enclose it, outermost first."""
    blocks = [block]
    while (parent := blocks[-1].parent) is not None:
        blocks.append(parent)
    return blocks[::-1]


def floating(program: Program) -> set[str]:
    return {v.name for v in program.list_vars() if v.var_type.dtype.kind == "f"}


def read_densely(operators: Sequence[Operator], path: Iterable[str]) -> set[str]:
    """The variables with a reader on the path whose gradient for them is not sparse rows."""
    links = dataflow.gradient_links(
        operators,
        without=lambda op: op.type == "backward" or bool(op.attrs.get("is_sparse")),
    )
    beside_a_table = {
        name
        for op in dataflow.walk(operators)
        if op.attrs.get("is_sparse")
        for slot in op.spec.differentiable
        if slot.name not in ("W", "Weight")
        for name in op.names_in(slot)
    }
    return beside_a_table.union(*(links[result] for result in path))


def routes(
    operators: Sequence[Operator],
    targets: Iterable[str],
    path: Container[str],
    within: Container[str],
) -> Routes:
    """Go back from the targets through `within`. The first name off `path` stops a route."""
    flow, start = _Flow(path, within), Routes()
    for name in targets:
        flow.arrive(start, name, frozenset([OPEN]))
    return flow.through(operators, start)


class _Flow:
    def __init__(self, path: Container[str], within: Container[str]) -> None:
        self._path, self._within = path, within
        self._before_body: dict[Operator, Routes] = {}

    def arrive(self, state: Routes, name: str, stops: frozenset[str]) -> None:
        if name in self._within:
            if OPEN in stops and name not in self._path:
                stops = stops - {OPEN} | {name}
            state[name] = state.get(name, stops) | stops

    def through(self, operators: Sequence[Operator], after: Routes) -> Routes:
        state = dict(after)
        for operator in reversed(operators):
            if operator.sub_block is not None:
                names = {n for op in dataflow.walk([operator]) for n in op.output_arg_names}
                own = {n: state[n] for n in names.union(operator.input_arg_names) if n in state}
                for name, stops in self._through_body(
                    operator, operator.sub_block.ops, own
                ).items():
                    state[name] = state.get(name, stops) | stops
            elif reached := {n: state[n] for n in operator.output_arg_names if n in state}:
                for name in reached if operator.type != "select_output" else ():
                    del state[name]
                self._follow(dataflow.gradient_links([operator]), reached, state)
        return state

    def _through_body(self, operator: Operator, body: Sequence[Operator], after: Routes) -> Routes:
        """The body may run never, or if it is a loop's, any number of times."""
        if operator.type.startswith("conditional_block"):
            return _merged(after, self.through(body, after))
        links = dataflow.gradient_links([operator], without=lambda op: op is not operator)
        known = self._before_body.get(operator, {})
        while (merged := _merged(known, after)) != known:
            known, after = merged, self.through(body, merged)
            self._follow(links, dict(after), after)
        self._before_body[operator] = known
        return dict(known)

    def _follow(self, links: dataflow.Links, reached: Routes, state: Routes) -> None:
        junctions = Routes()
        for name, stops in reached.items():
            for source in links.get(name, ()):
                if isinstance(source, dataflow.Junction):
                    junctions[source] = junctions.get(source, stops) | stops
                else:
                    self.arrive(state, source, stops)
        if junctions:
            self._follow(links, junctions, state)


def _merged(a: Routes, b: Routes) -> Routes:
    return a | {name: a.get(name, stops) | stops for name, stops in b.items()}


def accumulators(operators: Sequence[Operator]) -> dict[str, Variable]:
    """The float constants that are written again, and are stopped only because constants are."""
    constants: dict[str, Variable] = {}
    seen: set[str] = set()
    found = {}
    for operator in dataflow.walk(operators):
        for name in operator.output_arg_names if operator.sub_block is None else ():
            if name in constants and not operator.type.startswith("fill_"):
                found[name] = constants[name]
            elif name not in seen and _makes_constant(operator, constants):
                variable = operator.block._var_recursive(name)
                by_default = variable.stop_gradient and variable.stop_gradient_site is None
                if by_default and variable.var_type.dtype.kind == "f" and not variable.persistable:
                    constants[name] = variable
            seen.add(name)
    return found


def _makes_constant(operator: Operator, constants: Container[str]) -> bool:
    """`while_loop` copies a constant that it is given twice."""
    is_copy = operator.type == "assign" and operator.input("X")[0] in constants
    return is_copy or operator.type.startswith("fill_")
