"""Scans. The host knows the rows of every step, so a scan is enqueued whole, without waiting.

Where the weights are small, each team takes a few sequences through all the steps, in one launch.
Otherwise each step launches its products on the whole device, and a kernel for the work between.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reffluid.core.types import INT64

from ..compiler.algorithms.images import Filtering
from ..compiler.host import Host, Size, stepping
from ..compiler.plan import Buffer, Instruction, Role, Scan
from .calls import Call, calls_of
from .generate import InScan
from .launching import Binder
from .products import own_rows
from .state import RowStep, State, Step

_APART = ("tagging", "likelihoods", "beam")
"""Families that are too large to be part of a generated kernel."""

_FIXED_BYTES = 48
"""What a generated kernel's other arguments take."""


def table(source: Host) -> Buffer:
    return Buffer(Role.TABLE, source, 0, 1, INT64)


def segments_of(instruction: Instruction) -> Buffer | None:
    extent = stepping(instruction.rows)
    return table(extent.segments) if extent and extent.segments else None


@dataclass(frozen=True)
class _Piece:
    instruction: Instruction
    part: InScan
    can_join: bool


Turn = Callable[[State, Sequence[int], int, int], None]
"""Is given the first row of each step, and the range of steps to run."""


def scan_step(
    binder: Binder,
    scan: Scan,
    keeps_sequences: bool,
    joins: bool,
    alone: Callable[[Instruction, Call], RowStep],
) -> Step:
    """`alone` gives the step of a call that is launched by itself."""
    starts = table(scan.packing.part("starts"))
    pieces = [
        _piece(binder, instruction, call, keeps_sequences)
        for instruction in scan.body
        for call in calls_of(instruction)
    ]
    turns: list[Turn] = []
    is_whole = False
    for can_join, group in itertools.groupby(pieces, lambda piece: joins and piece.can_join):
        run = list(group)
        if can_join and _fit_together(binder, run) and (len(run) > 1 or len(pieces) == 1):
            turns.append(_joined(binder, [piece.part for piece in run], starts, scan.reverse))
            is_whole = len(run) == len(pieces)
        else:
            turns += [_apart(binder, x.part, alone(x.instruction, x.part.call)) for x in run]
    starts_number = binder.numbering.number(starts)

    def step(state: State) -> None:
        rows = state.given[starts_number].tolist()
        steps = range(len(rows) - 1)
        if is_whole:
            return turns[0](state, rows, 0, len(steps))
        for at in reversed(steps) if scan.reverse else steps:
            for turn in turns:
                turn(state, rows, at, at + 1)

    return step


def _piece(binder: Binder, instruction: Instruction, call: Call, keeps_sequences: bool) -> _Piece:
    if call.name == "mat_mul" and keeps_sequences and getattr(instruction.op, "packed", False):
        call = own_rows(call)
    signature = binder.library.signatures.get(call.name)
    is_plain = signature is not None and signature.family not in _APART
    is_plain &= not isinstance(instruction.op, Filtering)
    can_join = isinstance(call.depth, int) and (call.expression is not None or is_plain)
    assert isinstance(instruction.rows, Size)
    part = InScan(call, segments_of(instruction), instruction.rows.factor)
    return _Piece(instruction, part, can_join)


def _fit_together(binder: Binder, pieces: Sequence[_Piece]) -> bool:
    """A kernel has one precision, and only so many arguments."""
    operands = [x for piece in pieces for x in piece.part.call.operands if x]
    buffers = [*(x.buffer for x in operands), *(x.index for x in operands)]
    buffers += [piece.part.segments for piece in pieces]
    pointers = len(set(map(binder.numbering.number, buffers))) + 1
    precisions = {piece.part.call.real_bytes for piece in pieces} - {0}
    room = binder.device.found.max_parameter_size - _FIXED_BYTES
    return len(precisions) <= 1 and 8 * pointers <= room


def _joined(binder: Binder, parts: list[InScan], starts: Buffer, reverse: bool) -> Turn:
    can_fail = any(part.call.can_fail for part in parts)
    launch = binder.generated(binder.generator.steps(parts, starts, reverse), 1, can_fail)
    rows_per_team = binder.tuning.rows_per_team

    def turn(state: State, rows: Sequence[int], first: int, last: int) -> None:
        sequences = rows[first + 1] - rows[first]
        each = rows_per_team(sequences)
        launch(state, first, last, each, -(-sequences // each))

    return turn


def _apart(binder: Binder, part: InScan, step: RowStep) -> Turn:
    segments, factor = binder.numbering.number(part.segments), part.factor

    def turn(state: State, rows: Sequence[int], first: int, last: int) -> None:
        start, stop = rows[first], rows[last]
        if part.segments:
            start, stop = state.given[segments].item(start), state.given[segments].item(stop)
        step(state, start * factor, stop * factor)
        state.effort += 1

    return turn
