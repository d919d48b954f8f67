"""Decide, as a run first reaches each op, how many ops from there on make a region."""

import contextlib
import gc
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from reffluid.core import dataflow
from reffluid.core.block import Block
from reffluid.core.operator import Operator
from reffluid.core.types import FLOAT64
from reffluid.core.values import Value

from . import rules  # noqa: F401  (importing registers them)
from .algorithms import Algorithm
from .analysis import Analysis
from .exports import can_export, nodes_of
from .graph import Node
from .lowering import Lowering
from .region import Region
from .runtime import Runtime
from .signature import Signature
from .symbolic import NotLowerable, Tensor

_MISFIT = "it comes from a file, in a form that the compiler does not expect"


@dataclass(frozen=True)
class Decision:
    """For inputs with this signature: a region, or else none for the first op."""

    signature: Signature
    region: Region | None
    reasons: dict[Operator, str]
    """Why the ops that come next are in no region."""


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Python would search a growing graph for garbage again and again, and find next to none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_uncollected()
def decide(
    analysis: Analysis,
    block: Block,
    start: int,
    look_up: Callable[[str], Value | None],
    runtime: Runtime,
    disabled: Container[str],
) -> Decision:
    """Lower as far as possible, and go back to the last op after which a region may end."""
    trial, stop = Lowering(analysis, block, start, look_up), start
    reason = "what it gives cannot leave a plan, and is fetched, or used on the reference"
    live = _Live(trial)
    narrow: set[Node] = set()
    is_whole = True
    for position in range(start, len(block.ops)):
        operator, was_differentiating = block.ops[position], trial.differentiating
        try:
            checked = len(trial.checks)
            trial.lower(operator)
            if not runtime.has_float64:
                _refuse_float64(trial, operator, trial.checks[checked:], narrow)
        except NotLowerable as refusal:
            reason, is_whole = str(refusal), False
            break
        except analysis.misfits:
            reason, is_whole = _MISFIT, False
            break
        written = dataflow.writes(operator)
        live.move_past(position)
        is_one_op = position == start and operator.sub_block is None  # it gets zeros anyway
        if live.is_partly_doubtful() and not is_one_op:
            reason = "a loop or a branch decides which of its region's results get a gradient"
        elif not live.machinery:
            stop = position + 1
        if was_differentiating and not analysis.sources.keys().isdisjoint(written):
            reason = "the gradient of a value within its loop is asked for"
            break  # a gradient can be asked only of an input, so the next region takes over
    reasons = dict.fromkeys(block.ops[stop : position + 1], reason)
    if stop == start:
        return Decision(trial.signature, None, reasons)
    lowering = trial
    if not is_whole or stop <= position:
        lowering = Lowering(analysis, block, start, look_up)
        for operator in block.ops[start:stop]:
            lowering.lower(operator)
    try:
        return Decision(trial.signature, Region(lowering, stop, runtime, disabled), reasons)
    except analysis.misfits:
        return Decision(trial.signature, None, dict.fromkeys(block.ops[start:stop], _MISFIT))


def _refuse_float64(
    trial: Lowering, operator: Operator, checks: list[Node], seen: set[Node]
) -> None:
    """Nodes that have been `seen` are known to need none."""
    written = [trial.written.get(name) for name in dataflow.writes(operator)]
    pending = [*checks, *(node for value in written if value for node in nodes_of(value))]
    while pending:
        if (node := pending.pop()) not in seen:
            scratch = node.op.scratch(node) if isinstance(node.op, Algorithm) else ()
            if FLOAT64 in (node.dtype, *(dtype for *_, dtype in scratch)):
                raise NotLowerable("it needs float64, which this device does not have")
            seen.add(node)
            pending += node.inputs


class _Live:
    """The variables that a region would have to hand on, if it ended where a trial has got to."""

    def __init__(self, trial: Lowering) -> None:
        self._trial = trial
        self.machinery: set[str] = set()
        """Those that cannot leave a plan."""
        self._targets: set[str] = set()
        """Those that a gradient may come back through."""
        self._doubtful: set[str] = set()

    def move_past(self, position: int) -> None:
        trial, analysis = self._trial, self._trial.analysis
        operator = trial.block.ops[position]
        touched = {*dataflow.writes(operator), *analysis.reads(operator)}
        if operator.type == "backward":
            touched |= self.machinery
        for names in (self.machinery, self._targets, self._doubtful):
            names -= touched
        for name in touched:
            if analysis.is_live(name, trial.block, position + 1):
                if not can_export(value := trial.written.get(name), trial.differentiating):
                    self.machinery.add(name)
                if isinstance(value, Tensor) and value.node.active:
                    self._targets.add(name)
                    if analysis.is_doubtful(name, trial.block, position + 1):
                        self._doubtful.add(name)

    def is_partly_doubtful(self) -> bool:
        """Whether a gradient could reach some of the region's results and not the others.

        The tape would put zeros for those, which is not the same: 0 times an infinite slope is NaN,
        and a lazy optimizer updates every row that is listed.
        """
        return len(self._targets) > 1 and bool(self._doubtful)
