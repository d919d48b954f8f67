"""StaticRNN: a scan over sequences of one length if its steps are row-wise, and else a loop."""

from collections.abc import Mapping
from typing import Any

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.types import INT64
from reffluid.core.values import dense

from .. import graph as g
from .. import stored as arrays
from .. import tables
from ..algorithms.arrays import StoreSlots, new_array
from ..carrying import lower_while
from ..graph import Node
from ..host import Dim, Size, host, open_size, product, value_of
from ..lowering import Lowering, as_tensor, require_floats, require_whole_batch, rule
from ..padding import number
from ..scan import Memory, Scan
from ..stored import Slots, Stored
from ..symbolic import Known, Level, NotLowerable, Symbolic, Tensor
from .arrays import transposition
from .control import carried_by
from .dynamic_rnn import within_scan


@rule("recurrent")
def recurrent(lowering: Lowering, operator: Operator, record: Any) -> None:
    inputs = {name: as_tensor(lowering.read(name)) for name in operator.input("inputs")}
    states = [as_tensor(lowering.read(name)) for name in operator.input("initial_states")]
    require_whole_batch(*inputs.values())
    if not inputs or not all(x.shape for x in inputs.values()):
        raise NotLowerable("its inputs do not fit it")
    steps = next(iter(inputs.values())).shape[0]
    for x in inputs.values():
        lowering.require_equal(x.shape[0], steps)
    lowering.guard(tables.require_at_least, value_of(steps), 1)
    before = lowering.snapshot()
    try:
        outputs = _as_scan(lowering, operator, inputs, states, steps)
    except NotLowerable:
        lowering.restore(before)
        outputs = _as_loop(lowering, operator, inputs, states, steps)
    for name, value in outputs.items():
        lowering.write(name, value, operator)


def _step(
    lowering: Lowering, operator: Operator, slices: Mapping[str, Tensor], states: list[Tensor]
) -> tuple[list[Tensor], dict[str, Tensor]]:
    """Lower the body once, and give the new states and the outputs."""
    record = operator.record
    with lowering.within(record.sub_block):
        for name, value in [*slices.items(), *zip(record.ex_states, states, strict=True)]:
            lowering.bind(name, value)
        lowering.lower_all(record.sub_block)
        outputs = {name: as_tensor(lowering.read(name)) for name in operator.output("outputs")}
        return [as_tensor(lowering.read(name)) for name in record.states], outputs


def _as_scan(
    lowering: Lowering,
    operator: Operator,
    inputs: dict[str, Tensor],
    states: list[Tensor],
    steps: Dim,
) -> dict[str, Tensor]:
    body, first = operator.record.sub_block, next(iter(inputs.values()))
    if lowering.scan is not None or len(first.shape) < 2:
        raise NotLowerable("it cannot be a scan")
    batch = first.shape[1]
    sequences = batch if isinstance(batch, Size) else open_size(value_of(batch), str(batch))
    level = Level(host(tables.even_offsets, value_of(batch), value_of(steps)), sequences)
    scan = Scan(level, product([sequences, steps]), operator.record.reverse)

    def stepped(node: Node, like: tuple[Dim, ...]) -> Tensor:
        return Tensor(node, (scan.rows, *like))

    def rows_of(x: Tensor) -> Node:
        if x.lod or not x.shape or lowering.sample(x.shape[0]) != lowering.sample(batch):
            raise NotLowerable("it does not have a row for each sequence")
        return lowering.with_rows(x.matrix(), sequences)

    slices = {}
    for name, x in inputs.items():
        lowering.require_same_shape(x.shape[1:2], (batch,))
        by_sequence = host(transposition, value_of(steps), value_of(batch))
        slices[name] = stepped(
            scan.pack(g.take_once(x.matrix(2), by_sequence, scan.batch_rows)), x.shape[2:]
        )
    contexts, changed = {}, dataflow.outer_writes(body)
    for name in [n for n in dataflow.outer_reads(body) if n not in changed]:
        value = lowering.peek(name)
        is_batch = isinstance(value, Tensor) and value.shape[:1] == (batch,) != (1,)
        if is_batch and isinstance(value, Tensor) and not body._var_recursive(name).persistable:
            contexts[name] = stepped(scan.at_every_step(rows_of(value)), value.shape[1:])

    def one_step() -> tuple[list[Memory], dict[str, Tensor]]:
        memories = [Memory(scan, rows_of(x), x.matrix().width, require_floats(x)) for x in states]
        old = [
            stepped(memory.value, x.shape[1:]) for memory, x in zip(memories, states, strict=True)
        ]
        with lowering.standing_in(contexts):
            new, outputs = _step(lowering, operator, slices, old)
        for memory, was, now in zip(memories, old, new, strict=True):
            memory.update(arrays.fitted(lowering, now, was).node)
        return memories, outputs

    before, stacked = {name: lowering.written.get(name) for name in changed}, {}
    outputs = within_scan(lowering, scan, one_step)
    if any(lowering.written.get(n) is not before[n] for n in changed):
        raise NotLowerable("its body writes an outer variable")
    for name, y in outputs.items():
        if y.shape[:1] != (scan.rows,):
            raise NotLowerable("an output does not have a row for each sequence")
        by_step = host(transposition, value_of(batch), value_of(steps))
        node = g.take_once(scan.unpack(y.matrix()), by_step, product([steps, batch]))
        stacked[name] = Tensor(node, (steps, batch, *y.shape[1:]))
    return stacked


def _as_loop(
    lowering: Lowering,
    operator: Operator,
    inputs: dict[str, Tensor],
    states: list[Tensor],
    steps: Dim,
) -> dict[str, Tensor]:
    """The loop's own variables get names that no program can have."""
    record, zero = operator.record, g.constant(0, INT64)

    def own(what: str, name: object = "") -> str:
        return f"{what} {name} of block {record.sub_block.idx}"

    start: dict[str, Symbolic] = {
        own("test"): Known(dense([True])),
        own("turn"): Tensor(zero, (1,)),
    }
    start |= {own("state", k): x for k, x in enumerate(states)}
    start |= {own("output", name): Slots({}) for name in operator.output("outputs")}
    for name, x in inputs.items():
        whole, empty = x.by_last_axis() if x.shape[1:] else x.matrix(), new_array(lowering.loop)
        shape = x.shape[1:] or (1,)
        like = Tensor(g.filled(0, product(shape[:-1]), whole.width, x.dtype), shape)
        array = empty.like(StoreSlots(steps), empty, zero, whole)
        start[own("input", name)] = Stored(array, like, steps)
    lowering.written |= start

    def one_turn() -> None:
        held: Any = lowering.written
        turn = held[own("turn")].node
        index = number(steps) - 1 - turn if record.reverse else turn
        slices = {}
        for name in inputs:
            held[own("input", name)], slices[name] = arrays.read(
                lowering, held[own("input", name)], index
            )
        old = [held[own("state", k)] for k in range(len(states))]
        new, outputs = _step(lowering, operator, slices, old)
        held = lowering.written
        held |= {own("state", k): x for k, x in enumerate(new)}
        for name, y in outputs.items():
            array = arrays.stored(lowering, held[own("output", name)])
            held[own("output", name)] = arrays.written(
                lowering, array, index, Tensor(y.node, y.shape)
            )
        held[own("turn")] = Tensor(turn + 1, (1,))
        held[own("test")] = Tensor(g.compare("less_than", turn + 1, number(steps)), (1,))

    lower_while(lowering, own("test"), [*start, *carried_by(record.sub_block)], one_turn)
    ended: Any = {name: lowering.written.pop(name) for name in start}
    stacked = {}
    for name in operator.output("outputs"):
        collected = arrays.stored(lowering, ended[own("output", name)])
        assert collected.element is not None
        require_whole_batch(collected.element)
        node = arrays.read_all(lowering, collected, steps)[1]
        stacked[name] = Tensor(node, (steps, *collected.element.shape))
    return stacked
