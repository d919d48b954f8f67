"""Decide, as a run first reaches each op, how many ops from there on make a region."""

from collections.abc import Callable, Container
from dataclasses import dataclass

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.program import Block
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


@dataclass(frozen=True)
class Decision:
    """For inputs with this signature: a region, or else none for the first op."""

    signature: Signature
    region: Region | None
    reasons: dict[Operator, str]
    """Why the ops that come next are in no region."""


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
    machinery: set[str] = set()
    narrow: set[Node] = set()
    is_whole = True
    for position in range(start, len(block.ops)):
        operator, was_differentiating = block.ops[position], trial.differentiating
        try:
            trial.lower(operator)
            if not runtime.has_float64:
                _refuse_float64(trial, operator, narrow)
        except NotLowerable as refusal:
            reason, is_whole = str(refusal), False
            break
        written = dataflow.writes(operator)
        machinery = {
            name
            for name in machinery.union(written, dataflow.reads(operator))
            if not can_export(trial.written.get(name), trial.differentiating)
            and analysis.is_live(name, block, position + 1)
        }
        if _is_partly_doubtful(trial, position + 1):
            reason = "a branch decides which of its region's results get a gradient"
        elif not machinery:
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
    return Decision(trial.signature, Region(lowering, stop, runtime, disabled), reasons)


def _refuse_float64(trial: Lowering, operator: Operator, seen: set[Node]) -> None:
    """Nodes that have been `seen` are known to need none."""
    written = [trial.written.get(name) for name in dataflow.writes(operator)]
    pending = [*trial.checks, *(node for value in written if value for node in nodes_of(value))]
    while pending:
        if (node := pending.pop()) not in seen:
            scratch = node.op.scratch(node) if isinstance(node.op, Algorithm) else ()
            if FLOAT64 in (node.dtype, *(dtype for *_, dtype in scratch)):
                raise NotLowerable("it needs float64, which this device does not have")
            seen.add(node)
            pending += node.inputs


def _is_partly_doubtful(trial: Lowering, stop: int) -> bool:
    """Whether a gradient could reach some of a region's results and not the others.

    The tape would put zeros for those, which is not the same: 0 times an infinite slope is NaN,
    and a lazy optimizer updates every row that is listed.
    """
    analysis = trial.analysis
    if not analysis.doubtful:
        return False
    targets = [
        name
        for name, value in trial.written.items()
        if isinstance(value, Tensor)
        and value.node.active
        and analysis.is_live(name, trial.block, stop)
    ]
    return len(targets) > 1 and not analysis.doubtful.isdisjoint(targets)
