"""Some of a run's ops as a program of their own, fed with the values that they had in the run."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core import dataflow
from ..core.backend import Run
from ..core.block import Block
from ..core.cloning import copy_op
from ..core.operator import Operator
from ..core.program import Program
from ..core.scope import Scope
from ..core.types import TypeCode
from ..core.values import LoDTensor, TensorArray, dense
from ..core.variable import GRAD_SUFFIX
from ..reference.frame import Binding, Frame
from ..reference.tape import dense_gradient
from .comparing import Experiment, gain_for
from .events import Event, Turn
from .reach import backward_ops, wanted_names
from .recorder import Recorder

SEED_SUFFIX = "@SEED"


@dataclass(eq=False)
class Execution:
    """One op in one turn of its block, with the values of all that it touches."""

    operator: Operator
    position: tuple[Turn, ...]
    before: dict[str, Binding]
    after: dict[str, Binding] = field(default_factory=dict)
    turns: dict[Frame, list["Execution"]] = field(default_factory=lambda: defaultdict(list))
    """What its body did, each time that it ran."""


class History(Recorder):
    """A run on the reference, kept whole."""

    def __init__(self, run: Run) -> None:
        super().__init__(run, self._note)
        self.executions: list[Execution] = []
        """Those of block 0."""
        self.steps: list[tuple[Execution, Event]] = []
        """Every op and every gradient of one, in the order in which they happened."""
        self._open: list[Execution] = []
        self._execution_of: dict[Event, Execution] = {}
        self._wanted = wanted_names(run.program, run.fetches)
        self._path = {name for op in backward_ops(run.program) for name in op.record.path}
        self._programs: dict[object, tuple[Program, dict[Operator, Operator]]] = {}

    def run_op(self, operator: Operator, frame: Frame) -> None:
        touched = [*dataflow.reads(operator), *dataflow.writes(operator)]
        execution = Execution(operator, self._position, self._bindings(frame, touched))
        (self._open[-1].turns[frame] if self._open else self.executions).append(execution)
        self._open.append(execution)
        try:
            super().run_op(operator, frame)
        finally:
            self._open.pop()
        execution.after = self._bindings(frame, dataflow.writes(operator))

    def _bindings(self, frame: Frame, names: Sequence[str]) -> dict[str, Binding]:
        declared = (name for name in names if frame.block._find_var_recursive(name))
        return {name: found for name in declared if (found := self.find(frame, name))}

    def _note(self, event: Event) -> None:
        if event.forward is None:
            self._execution_of[event] = self._open[-1]
        if execution := self._execution_of.get(event.forward or event):
            self.steps.append((execution, event))

    def excerpt(
        self, chosen: Sequence[Execution], results: Sequence[str], backward: bool, alone: bool
    ) -> "Excerpt | None":
        """It gives the `results`, or with `backward` the gradients that come back from them.

        An op that is `alone` is fed its parameters too. None if there is nothing to fetch, or if
        it needs a value that cannot be fed, such as a rank table.
        """
        inputs, last = _inputs(chosen), {n: b for e in chosen for n, b in e.after.items()}
        if not all(isinstance(binding.value, LoDTensor) for binding in inputs.values()):
            return None
        values = {name: binding.value for name, binding in inputs.items()}
        fetches, sources, seeds = list(results), list[str](), dict[str, LoDTensor]()
        if backward:
            sources = [name for name in values if name in self._wanted and name in self._path]
            seeds = self._seeds({name: last[name] for name in results if name in last})
            fetches = [name + GRAD_SUFFIX for name in sources] if seeds else []
        if not fetches:
            return None
        operators = tuple(execution.operator for execution in chosen)
        key = operators, tuple(sources), tuple(seeds), alone
        if key not in self._programs:
            self._programs[key] = _program(operators, alone, sources, list(seeds), self._path)
        program, originals = self._programs[key]
        scope, top = Scope(), program.global_block()
        for name in [name for name in values if top.var(name).persistable]:
            scope.commit(name, values.pop(name))
        values |= {name + SEED_SUFFIX: seed for name, seed in seeds.items()}
        experiment = Experiment(Run(program, values, tuple(fetches), scope))
        return Excerpt(experiment, list(chosen), backward, inputs if backward else last, originals)

    def _seeds(self, results: Mapping[str, Binding]) -> dict[str, LoDTensor]:
        """The gradients that the results had in the run, magnified alike to a size of about 1."""
        gradients = {
            name: dense_gradient(self.gradients[binding].value)
            for name, binding in results.items()
            if binding in self.gradients and isinstance(binding.value, LoDTensor)
        }
        gain = min((gain_for(d) for d in gradients.values() if d.any()), default=1)
        return {name: dense(d * gain) for name, d in gradients.items()}


@dataclass(eq=False)
class Excerpt:
    experiment: Experiment
    executions: list[Execution]
    is_backward: bool
    bindings: dict[str, Binding]
    """The run's own values of its results, or going backward of its inputs."""
    originals: dict[Operator, Operator]
    """For each of its program's ops, the user's."""


def _inputs(chosen: Sequence[Execution]) -> dict[str, Binding]:
    """What the ops need from outside. An array starts empty anyway."""
    inputs: dict[str, Binding] = {}
    written: set[str] = set()
    for execution in chosen:
        operator = execution.operator
        kept = dataflow.writes(operator) if operator.sub_block else []  # if the body does not run
        for name in [*dataflow.reads(operator), *kept]:
            if name not in written and name in execution.before:
                inputs.setdefault(name, execution.before[name])
        written.update(execution.after)
    return {n: b for n, b in inputs.items() if not isinstance(b.value, TensorArray) or len(b.value)}


def self_contained(chosen: Sequence[Execution], turn: Sequence[Execution]) -> list[Execution]:
    """With the earlier ops of the turn that make their arrays and rank tables. Those that need one
    from outside the turn are left out."""

    def unfeedable(execution: Execution) -> Iterator[str]:
        needed = _inputs([execution]).items()
        return (name for name, binding in needed if not isinstance(binding.value, LoDTensor))

    able, made, spoilt = [], set[str](), set[str]()
    for execution in turn:
        if execution.operator.type != "backward" and made.issuperset(unfeedable(execution)):
            able.append(execution)
            made.update(execution.after.keys() - spoilt)
        else:
            spoilt.update(execution.after)
            made -= spoilt
    kept, needed, wanted = [], set[str](), set(chosen)
    for execution in reversed(able):
        if execution in wanted or not needed.isdisjoint(execution.after):
            kept.append(execution)
            needed.update(unfeedable(execution))
    return kept[::-1]


def _program(
    operators: Sequence[Operator],
    alone: bool,
    sources: Sequence[str],
    targets: Sequence[str],
    path: set[str],
) -> tuple[Program, dict[Operator, Operator]]:
    program, twins = Program(), dict[Any, Operator]()
    top, home = program.global_block(), operators[0].block
    for name in (n for op in operators for n in (*dataflow.reads(op), *dataflow.writes(op))):
        _declare(top, home._var_recursive(name))
        top.var(name).persistable &= not alone
    _copy(operators, top, twins)
    for variable in program.list_vars():
        variable.op = twins.get(variable.op)
    if targets:
        for names, suffix in (sources, GRAD_SUFFIX), (targets, SEED_SUFFIX):
            for like in map(top.var, names):
                top.create_var(like.name + suffix, like.shape, like.dtype, type=TypeCode.LOD_TENSOR)
        top.append_op(
            "backward",
            {"Targets": targets, "Seeds": [name + SEED_SUFFIX for name in targets]},
            {"Gradients": [name + GRAD_SUFFIX for name in sources]},
            {
                "sources": list(sources),
                "path": sorted(path.intersection(v.name for v in program.list_vars())),
                "seeded": list(range(len(targets))),
            },
        )
    return program, {twin: original for original, twin in twins.items()}


def _declare(block: Block, variable: Any) -> None:
    twin = copy.copy(variable)
    twin.block = block
    block.add(twin)


def _copy(operators: Sequence[Operator], block: Block, twins: dict[Any, Operator]) -> None:
    for operator in operators:
        blocks, body = {operator.block: block}, operator.sub_block
        if body is not None:
            inner = blocks[body] = Block(block.program, block.program.num_blocks, block.idx)
            block.program.blocks.append(inner)
            for variable in body.vars.values():
                _declare(inner, variable)
            _copy(body.ops, inner, twins)
        twins[operator] = copy_op(operator, blocks)
        block.ops.append(twins[operator])
