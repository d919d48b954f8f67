"""Recognise the ops that a DynamicRNN expands to, and make a scan of them.

Each op of the expansion gives a piece of Machinery in place of a value. The body is lowered just
once, with each of its tensors standing for that tensor at all steps. That is sound because every
rule refuses to mix the rows of such a tensor.
"""

from dataclasses import dataclass
from typing import Any

from reffluid.core import dataflow
from reffluid.core.operator import Operator

from .. import tables
from ..host import value_of
from ..lowering import EmptyArray, Lowering, as_tensor, require_floats, require_whole_batch, rule
from ..scan import Memory, Scan
from ..symbolic import Known, Machinery, NotLowerable, Symbolic, Tensor

GENERAL_LOOP = "it belongs to a loop, or works on an array, that is not a DynamicRNN's"


@dataclass(frozen=True)
class Ranking(Machinery):
    scan: Scan


@dataclass(frozen=True)
class StepCount(Machinery):
    scan: Scan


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


class States(Machinery):
    """The array of a memory: `first` in slot 0, and the rest to come."""

    def __init__(self, first: Tensor) -> None:
        self.first = first
        self.memory: Memory | None = None
        self.updated = False


@dataclass(frozen=True)
class Unshrunk(Machinery):
    states: States


class Spent(Machinery):
    """What a finished scan leaves in its counter, its condition and its memories' arrays."""


def _is_zero(value: Symbolic) -> bool:
    is_integer = isinstance(value, Known) and value.value.dtype.kind == "i"
    return is_integer and value.value.data.tolist() == [0]  # type: ignore[union-attr]


@rule("lod_rank_table")
def lod_rank_table(lowering: Lowering, record: Any, x: Tensor) -> Ranking:
    if lowering.scan is not None:
        raise NotLowerable("it starts a DynamicRNN within a DynamicRNN")
    if len(x.lod) != 1 or record.level != 0:
        raise NotLowerable(f"its step input has {len(x.lod)} LoD levels, not one")
    return Ranking(Scan(x.lod[0], x.shape[0]))


@rule("max_sequence_len", as_is="rank_table")
def max_sequence_len(lowering: Lowering, rank_table: Ranking) -> StepCount:
    return StepCount(rank_table.scan)


@rule("less_than", as_is="x y")
def less_than(lowering: Lowering, operator: Operator, x: Symbolic, y: Symbolic) -> HasStep:
    if not isinstance(x, Known | Counter) or not isinstance(y, StepCount):
        raise NotLowerable("there is no native form of this op")
    return HasStep(y.scan, operator.input("X")[0], x)


@rule("increment", as_is="x")
def increment(lowering: Lowering, record: Any, x: Symbolic) -> Symbolic:
    if x == Counter(0) and record.step == 1:
        return Counter(1)
    tensor = as_tensor(x)
    require_floats(tensor)
    for dim in tensor.shape:
        lowering.require_equal(dim, 1)
    return tensor.with_node(tensor.node + record.step)


@rule("lod_tensor_to_array", as_is="rank_table")
def lod_tensor_to_array(lowering: Lowering, x: Tensor, rank_table: Ranking) -> Steps:
    scan = rank_table.scan
    require_whole_batch(x)
    if len(x.lod) != 1:
        raise NotLowerable(f"its step input has {len(x.lod)} LoD levels, not one")
    if x.lod[0] != scan.level:
        lowering.guard(tables.require_same_offsets, x.lod[0].offsets, scan.level.offsets)
    packed = scan.pack(lowering.with_rows(x.matrix(), scan.batch_rows))
    return Steps(scan, Tensor(packed, (scan.rows, *x.shape[1:])))


@rule("array_to_lod_tensor", as_is="x rank_table")
def array_to_lod_tensor(lowering: Lowering, x: Symbolic, rank_table: Ranking) -> Tensor:
    scan = rank_table.scan
    if not isinstance(x, Steps) or x.scan != scan or lowering.scan is not None:
        raise NotLowerable(GENERAL_LOOP)
    shape = (scan.batch_rows, *x.packed.shape[1:])
    return Tensor(scan.unpack(x.packed.matrix()), shape, (scan.level,))


@rule("reorder_lod_tensor_by_rank", as_is="rank_table")
def reorder(lowering: Lowering, x: Tensor, rank_table: Ranking) -> Symbolic:
    scan = rank_table.scan
    require_whole_batch(x)
    if len(x.lod) > 1 or not x.shape:
        raise NotLowerable("its static input has several LoD levels, or no rows")
    items = x.lod[0].sequences if x.lod else x.shape[0]
    lowering.guard(tables.require_at_least, value_of(items), value_of(scan.level.sequences))
    if x.lod:
        return RankedSequences(scan, x)
    return Tensor(scan.ranked(x.matrix()), (scan.level.sequences, *x.shape[1:]))


@rule("write_to_array", as_is="i previous")
def write_to_array(lowering: Lowering, x: Tensor, i: Symbolic, previous: Symbolic) -> Symbolic:
    scan = lowering.scan
    if scan is None and isinstance(previous, EmptyArray) and _is_zero(i):
        return States(x)
    if scan is None or not isinstance(i, Counter):
        raise NotLowerable(GENERAL_LOOP)
    if x.shape[:1] != (scan.rows,) or x.lod:
        raise NotLowerable("an output or memory does not have one row per running sequence")
    if isinstance(previous, EmptyArray) and i == Counter(0):
        return Steps(scan, x)
    if not isinstance(previous, States) or i != Counter(1) or previous.updated:
        raise NotLowerable(GENERAL_LOOP)
    if (x.dtype, x.shape[1:]) != (previous.first.dtype, previous.first.shape[1:]):
        raise NotLowerable("a memory changes its width or dtype from step to step")
    _memory(lowering, previous).update(x.matrix())
    previous.updated = True
    return previous


def _memory(lowering: Lowering, states: States) -> Memory:
    if states.memory is None:
        require_floats(states.first)
        if states.first.lod or not states.first.shape:
            raise NotLowerable("a memory has LoD, or no rows")
        first, running = states.first.matrix(), lowering.scan.running
        lowering.guard(tables.require_at_least, value_of(first.rows), value_of(running))
        states.memory = Memory(lowering.scan, first, first.width, first.dtype)
    return states.memory


@rule("read_from_array", as_is="x i")
def read_from_array(lowering: Lowering, x: Symbolic, i: Symbolic) -> Symbolic:
    if isinstance(x, Steps) and x.scan == lowering.scan and i == Counter(0):
        return x.packed
    if isinstance(x, Steps) and _is_zero(i):
        return Tensor(x.scan.first_step(x.packed.matrix()), (x.scan.running, *x.packed.shape[1:]))
    if isinstance(x, States) and i == Counter(0):
        return Unshrunk(x)
    raise NotLowerable(GENERAL_LOOP)


@rule("shrink_rnn_memory", as_is="x i rank_table")
def shrink(lowering: Lowering, x: Symbolic, i: Symbolic, rank_table: Ranking) -> Tensor:
    scan = rank_table.scan
    if scan != lowering.scan or i != Counter(0):
        raise NotLowerable(GENERAL_LOOP)
    if isinstance(x, Unshrunk):
        return Tensor(_memory(lowering, x.states).value, (scan.rows, *x.states.first.shape[1:]))
    if isinstance(x, RankedSequences) and x.scan == scan:
        return scan.sequence_at_every_step(x.unranked)
    if not isinstance(x, Tensor) or x.lod or x.shape[:1] != (scan.level.sequences,):
        raise NotLowerable(GENERAL_LOOP)
    return Tensor(scan.at_every_step(x.matrix()), (scan.rows, *x.shape[1:]))


@rule("while")
def while_(lowering: Lowering, operator: Operator) -> None:
    [condition], body = operator.input("Condition"), operator.sub_block
    test = lowering.written.get(condition)
    if body is None or lowering.scan is not None or not isinstance(test, HasStep):
        raise NotLowerable("it is a general loop, and only a DynamicRNN has a native form")
    if not _is_zero(test.value) or lowering.written.get(test.counter) is not test.value:
        raise NotLowerable(GENERAL_LOOP)
    if any(lowering.block._find_var_recursive(name) for name in body.vars):
        raise NotLowerable("its body hides an outer variable")

    lowering.scan, lowering.written[test.counter] = test.scan, Counter(0)
    lowering.guards.append(test.scan.packing)
    for inner in body.ops:
        try:
            lowering.lower(inner)
        except NotLowerable as refusal:
            where = f"{inner.type} on line {inner.site.line}"
            raise NotLowerable(f"its DynamicRNN is held back by {where}: {refusal}") from None
    lowering.scan = None

    if lowering.written[condition] != HasStep(test.scan, test.counter, Counter(1)):
        raise NotLowerable(GENERAL_LOOP)
    for name in dataflow.outer_writes(body):
        value = lowering.written[name]
        if name not in (condition, test.counter) and not isinstance(value, Steps | States):
            raise NotLowerable(f"its body writes {name}, which is neither an output nor a memory")
        if not isinstance(value, Steps):
            lowering.written[name] = Spent()
    if any(isinstance(value, States) and value.memory for value in lowering.written.values()):
        raise NotLowerable("one of its memories is never updated")
    for name in body.vars:
        lowering.written.pop(name, None)
