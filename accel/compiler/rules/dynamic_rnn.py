"""Recognise the ops that a DynamicRNN expands to, and make a scan of them.

Each op of the expansion gives a piece of Machinery in place of a value. The body is lowered just
once, with each of its tensors standing for that tensor at all steps. That is sound because every
rule refuses to mix the rows of such a tensor.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.types import INT64

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import Size, host, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..scan import Memory, Scan
from ..stored import Slots
from ..symbolic import Known, Level, Machinery, NotLowerable, Symbolic, Tensor
from .numbers import filled

GENERAL_LOOP = "it uses the parts of a DynamicRNN in a way that a DynamicRNN does not"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ranking(Machinery):
    scan: Scan
    lod: tuple[Level, ...]
    """Down to the level that the scan steps through."""


@dataclass(frozen=True)
class StepCount(Machinery):
    scan: Scan

    def to_tensor(self) -> Tensor:
        steps = host(tables.one_number, self.scan.packing.part("steps"), INT64)
        return Tensor(g.table(p.Table(steps), 1), (1,))


@dataclass(frozen=True)
class Counter(Machinery):
    """The current step plus `ahead`."""

    ahead: int


@dataclass(frozen=True)
class HasStep(Machinery):
    """Whether the variable `counter`, which held `value`, is below the number of steps."""

    scan: Scan
    counter: str
    value: Known | Counter


@dataclass(frozen=True)
class Steps(Machinery):
    """An array with a slot for each step: a step input or an output."""

    scan: Scan
    packed: Tensor


@dataclass(frozen=True)
class RankedSequences(Machinery):
    """A static input with LoD."""

    scan: Scan
    unranked: Tensor


@dataclass(frozen=True)
class States(Machinery):
    """The array of a memory: `first` in slot 0, and the rest to come."""

    first: Tensor
    memory: Memory
    updated: bool = False


@dataclass(frozen=True)
class Unshrunk(Machinery):
    states: States


@dataclass(frozen=True)
class FirstSequences(Machinery):
    """Step 0 of a step input whose elements are sequences. A memory only counts them."""

    scan: Scan


class Spent(Machinery):
    """What a finished scan leaves in its counter, its condition and its memories' arrays."""


def _has(kind: Any) -> Callable[[list[Symbolic]], bool]:
    return lambda values: any(isinstance(value, kind) for value in values)


def _is_zero(value: Symbolic) -> bool:
    is_integer = isinstance(value, Known) and value.value.dtype.kind == "i"
    return is_integer and value.value.data.tolist() == [0]  # type: ignore[union-attr]


@rule("lod_rank_table")
def lod_rank_table(lowering: Lowering, record: Any, x: Tensor) -> Ranking:
    if lowering.scan is not None:
        raise NotLowerable("it starts a DynamicRNN within a DynamicRNN")
    require_whole_batch(x)
    if record.level < 0 or len(x.lod) - record.level not in (1, 2):
        raise NotLowerable("a step is neither a row nor a plain sequence of its step input")
    depth = record.level + 1
    elements = x.lod[depth].sequences if x.lod[depth:] else x.shape[0]
    return Ranking(Scan(x.lod[depth - 1], elements), x.lod[:depth])


def _scan_of(rank_table: Symbolic) -> Scan:
    if not isinstance(rank_table, Ranking):
        raise NotLowerable(GENERAL_LOOP)
    return rank_table.scan


@rule("max_sequence_len", as_is="rank_table")
def max_sequence_len(lowering: Lowering, rank_table: Ranking) -> StepCount:
    return StepCount(_scan_of(rank_table))


@rule(
    "less_than",
    as_is="x y",
    when=lambda xy: isinstance(xy[0], Known | Counter) and _has(StepCount)(xy),
)
def less_than(lowering: Lowering, operator: Operator, x: Known | Counter, y: StepCount) -> HasStep:
    return HasStep(y.scan, operator.input("X")[0], x)


@rule("increment", as_is="x", when=_has(Counter))
def increment(lowering: Lowering, record: Any, x: Counter) -> Counter:
    if x != Counter(0) or record.step != 1:
        raise NotLowerable(GENERAL_LOOP)
    return Counter(1)


@rule("lod_tensor_to_array", as_is="rank_table")
def lod_tensor_to_array(lowering: Lowering, x: Tensor, rank_table: Ranking) -> Steps:
    scan = _scan_of(rank_table)
    require_whole_batch(x)
    levels = x.lod[len(rank_table.lod) - 1 :]
    if len(levels) not in (1, 2):
        raise NotLowerable("a step is neither a row nor a plain sequence of its step input")
    if levels[0] != scan.level:
        lowering.guard(tables.require_same_offsets, levels[0].offsets, scan.level.offsets)
    if levels[1:]:
        return Steps(scan, scan.pack_sequences(x))
    packed = scan.pack(lowering.with_rows(x.matrix(), scan.batch_rows))
    return Steps(scan, Tensor(packed, (scan.rows, *x.shape[1:])))


@rule("array_to_lod_tensor", as_is="x rank_table")
def array_to_lod_tensor(lowering: Lowering, x: Symbolic, rank_table: Ranking) -> Tensor:
    scan = _scan_of(rank_table)
    if not isinstance(x, Steps) or x.scan != scan or lowering.scan is not None:
        raise NotLowerable(GENERAL_LOOP)
    if x.packed.lod:
        inner = scan.unpack_sequences(x.packed)
        return replace(inner, lod=rank_table.lod + inner.lod)
    shape = (scan.batch_rows, *x.packed.shape[1:])
    return Tensor(scan.unpack(x.packed.matrix()), shape, rank_table.lod)


@rule("reorder_lod_tensor_by_rank", as_is="rank_table")
def reorder(lowering: Lowering, x: Tensor, rank_table: Ranking) -> Symbolic:
    scan = _scan_of(rank_table)
    require_whole_batch(x)
    if len(x.lod) > 1 or not x.shape:
        raise NotLowerable("its static input has several LoD levels, or no rows")
    items = x.lod[0].sequences if x.lod else x.shape[0]
    lowering.guard(tables.require_at_least, value_of(items), value_of(scan.level.sequences))
    if x.lod:
        return RankedSequences(scan, x)
    return Tensor(scan.ranked(x.matrix()), (scan.level.sequences, *x.shape[1:]))


@rule("write_to_array", as_is="i previous", when=_has(Counter))
def write_to_array(lowering: Lowering, x: Tensor, i: Symbolic, previous: Symbolic) -> Symbolic:
    scan = lowering.scan
    if scan is None:
        raise NotLowerable(GENERAL_LOOP)
    is_output = previous == Slots({}) and i == Counter(0)
    items = (x.lod[0].sequences,) if is_output and len(x.lod) == 1 else () if x.lod else x.shape[:1]
    if items != (scan.rows,):
        raise NotLowerable("an output or memory does not have one row per running sequence")
    if is_output:
        return Steps(scan, x)
    if not isinstance(previous, States) or i != Counter(1) or previous.updated:
        raise NotLowerable(GENERAL_LOOP)
    if (x.dtype, x.shape[1:]) != (previous.first.dtype, previous.first.shape[1:]):
        raise NotLowerable("a memory changes its width or dtype from step to step")
    previous.memory.update(x.matrix())
    return replace(previous, updated=True)


def _states(lowering: Lowering, first: Tensor) -> States:
    require_floats(first)
    require_whole_batch(first)
    if first.lod or not first.shape:
        raise NotLowerable("a memory has LoD, or no rows")
    rows, running = first.matrix(), lowering.scan.running
    lowering.guard(tables.require_at_least, value_of(rows.rows), value_of(running))
    return States(first, Memory(lowering.scan, rows, rows.width, rows.dtype))


@rule("read_from_array", as_is="x i", when=_has(Counter | Steps))
def read_from_array(lowering: Lowering, operator: Operator, x: Symbolic, i: Symbolic) -> Symbolic:
    if isinstance(x, Slots) and x.held.keys() == {0} and lowering.scan is not None:
        x = lowering.written[operator.input("X")[0]] = _states(lowering, x.held[0])
    if isinstance(x, Steps) and x.scan == lowering.scan and i == Counter(0):
        return x.packed
    if isinstance(x, Steps) and _is_zero(i) and x.packed.lod:
        return FirstSequences(x.scan)
    if isinstance(x, Steps) and _is_zero(i):
        return Tensor(x.scan.first_step(x.packed.matrix()), (x.scan.running, *x.packed.shape[1:]))
    if isinstance(x, States) and i == Counter(0):
        return Unshrunk(x)
    raise NotLowerable(GENERAL_LOOP)


@rule("fill_constant_batch_size_like", as_is="input", when=_has(FirstSequences))
def first_memory(lowering: Lowering, record: Any, input: FirstSequences) -> Tensor:
    if record.input_dim_idx != 0 or record.output_dim_idx != 0:
        raise NotLowerable(GENERAL_LOOP)
    return filled(record, (input.scan.running, *record.shape[1:]))


@rule("shrink_rnn_memory", as_is="x i rank_table")
def shrink(lowering: Lowering, x: Symbolic, i: Symbolic, rank_table: Ranking) -> Tensor:
    scan = _scan_of(rank_table)
    if scan != lowering.scan or i != Counter(0):
        raise NotLowerable(GENERAL_LOOP)
    if isinstance(x, Unshrunk):
        return Tensor(x.states.memory.value, (scan.rows, *x.states.first.shape[1:]))
    if isinstance(x, RankedSequences) and x.scan == scan:
        return scan.sequence_at_every_step(x.unranked)
    if not isinstance(x, Tensor) or x.lod or x.shape[:1] != (scan.level.sequences,):
        raise NotLowerable(GENERAL_LOOP)
    return Tensor(scan.at_every_step(x.matrix()), (scan.rows, *x.shape[1:]))


def _require_rows_by_step(cycle: Iterable[Node], scan: Scan) -> None:
    for node in cycle:
        extents = node.rows.extents if isinstance(node.rows, Size) else ()
        if [extent.packing for extent in extents] != [scan.packing]:
            raise NotLowerable("a memory passes through a tensor with a second size that varies")


def within_scan(
    lowering: Lowering, scan: Scan, step: Callable[[], tuple[list[Memory], Result]]
) -> Result:
    """Lower a step, which gives its memories too. A loop on their cycle has to be unrolled."""
    lowering.guards.append(scan.packing)
    before, unrolled_before = lowering.snapshot(), lowering.unrolls
    for unrolls in (False, True):
        lowering.scan, lowering.unrolls, start = scan, unrolls, g.next_serial()
        memories, result = step()
        lowering.scan, lowering.unrolls = None, unrolled_before
        cycle_of = g.cycles(g.made_since(start, [memory.value for memory in memories]))
        cycle = [node for node, carry in cycle_of.items() if carry.rows == scan.rows]
        if not any(isinstance(node.op, p.Control) or node.dtype == g.ADDRESS for node in cycle):
            _require_rows_by_step(cycle, scan)
            return result
        if not unrolls:
            lowering.restore(before)
    raise NotLowerable("a memory passes through a branch, or a loop whose turns are not constant")


@rule("while", when=_has(HasStep))
def while_(lowering: Lowering, operator: Operator, record: Any) -> None:
    [condition], body = operator.input("Condition"), record.sub_block
    test = lowering.written.get(condition)
    if lowering.scan is not None or not isinstance(test, HasStep):
        raise NotLowerable(GENERAL_LOOP)
    if not _is_zero(test.value) or lowering.written.get(test.counter) is not test.value:
        raise NotLowerable(GENERAL_LOOP)

    read, changed = dataflow.outer_reads(body), dataflow.outer_writes(body)

    def step() -> tuple[list[Memory], None]:
        lowering.written[test.counter] = Counter(0)
        lowering.lower_block(body)
        states = [value for value in map(lowering.written.get, read) if isinstance(value, States)]
        if not all(each.updated for each in states):
            raise NotLowerable("one of its memories is never updated")
        return [each.memory for each in states], None

    before = {name: lowering.written.get(name) for name in changed}
    within_scan(lowering, test.scan, step)
    if lowering.written[condition] != HasStep(test.scan, test.counter, Counter(1)):
        raise NotLowerable(GENERAL_LOOP)
    for name in changed:
        value = lowering.written.get(name)
        if value is before[name]:
            continue  # such as the statistics of a batch_norm that is not training
        if name not in (condition, test.counter) and not isinstance(value, Steps | States):
            raise NotLowerable(f"its body writes {name}, which is neither an output nor a memory")
        if not isinstance(value, Steps):
            lowering.written[name] = Spent()
