"""Tensor arrays."""

from reffluid import DTypeError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid


def index(d: Draw, value: int) -> Variable:
    """One integer, which is a constant or else is fed."""
    return d.fixed(d.given([value], "int64")) if d.flag() else L.fill_constant([1], "int64", value)


def any_tensor(d: Draw) -> Variable:
    return d.ints(9, d.rows(), d.size()) if d.integer(0, 5) == 5 else d.tensor()


def in_a_dynamic_rnn(d: Draw) -> Variable:
    """The usual place of arrays, rank tables and loops, where a backend may treat them apart."""
    lengths, width = d.lengths(), d.size()
    x, rnn = d.floats(width, lengths=lengths), L.DynamicRNN()
    first, context = (d.floats(len(lengths[0]), width) for _ in range(2))
    with rnn.block():
        step, memory = rnn.step_input(x), rnn.memory(first, need_reorder=d.flag())
        state = L.tanh(step + memory * 0.5) + rnn.static_input(context)
        rnn.update_memory(memory, state)
        rnn.output(state)
    return rnn()


def _array_of(d: Draw, slots: dict[int, Variable]) -> Variable:
    array = L.create_array(next(iter(slots.values())).dtype)
    for slot, value in slots.items():
        L.array_write(value, index(d, slot), array)
    return array


@valid("write_to_array", "read_from_array", "lod_array_length")
def writes_and_reads(d: Draw, op_type: str) -> list[Variable]:
    """Slots are written in any order and more than once, skipped, read twice and left unread."""
    if op_type != "lod_array_length" and d.integer(0, 3) == 3:
        return [in_a_dynamic_rnn(d)]
    x = d.tensor()
    array, written, results = L.create_array(d.dtype), [], []
    for turn in range(d.small()):
        written.append(d.choice(turn, 0, 1, 5))
        L.array_write(d.like(x) if turn else x, index(d, written[-1]), array)
        results += [L.array_read(array, index(d, d.choice(*written))) for _ in range(d.flag())]
    results += [L.array_read(array, index(d, d.choice(*written))), L.array_length(array)]
    if d.flag():
        other = L.array_write(any_tensor(d), first := index(d, 0))
        results += [L.array_read(other, first), L.array_length(L.create_array(d.dtype))]
    return [*results, array] if d.integer(0, 3) == 3 else results


@invalid(RangeError, "write_to_array")
def negative_slot(d: Draw, op_type: str) -> Variable:
    return L.array_length(L.array_write(d.tensor(), index(d, -d.small())))


@invalid(RangeError, "read_from_array")
def slot_holds_nothing(d: Draw, op_type: str) -> Variable:
    array = _array_of(d, dict.fromkeys([0, 2], d.tensor()))
    return L.array_read(array, index(d, d.choice(1, 3, -1, 1 << 40)))


def _indexed_by(d: Draw, op_type: str, i: Variable) -> Variable:
    x = d.tensor()
    if op_type == "write_to_array":
        return L.array_length(L.array_write(x, i))
    return L.array_read(_array_of(d, {0: x}), i)


@invalid(ShapeError, "write_to_array", "read_from_array")
def several_indices(d: Draw, op_type: str) -> Variable:
    return _indexed_by(d, op_type, d.given([0, 0], "int64"))


@invalid(DTypeError, "write_to_array", "read_from_array")
def index_is_a_float(d: Draw, op_type: str) -> Variable:
    return _indexed_by(d, op_type, d.given([0], grad=False))


@valid("tensor_array_to_tensor")
def tensor_array_to_tensor(d: Draw, op_type: str) -> list[Variable]:
    shape, use_stack = d.shape(1, 3), d.flag()
    axis, slots = d.integer(0, len(shape) - 1 + use_stack), {}
    for slot in range(d.small()):
        if not use_stack and d.flag():
            shape[axis] = d.rows() if axis == 0 else d.small()
        slots[slot] = d.floats(*shape)
    order = list(slots)[:: d.choice(1, -1)]
    array = _array_of(d, {slot: slots[slot] for slot in order})
    return list(L.tensor_array_to_tensor(array, axis, use_stack=use_stack))


@invalid(RangeError, "tensor_array_to_tensor")
def skipped_slot(d: Draw, op_type: str) -> Variable:
    array = _array_of(d, dict.fromkeys([0, 2], d.tensor()))
    return L.tensor_array_to_tensor(array, 0, use_stack=d.flag())[0]


@invalid(ShapeError, "tensor_array_to_tensor")
def slots_do_not_fit(d: Draw, op_type: str) -> Variable:
    rows, width = d.size(), d.size()
    array = _array_of(d, {0: d.floats(rows, width), 1: d.floats(rows + 1, width)})
    return L.tensor_array_to_tensor(array, 1, use_stack=d.flag())[0]


@valid("rnn_memory_helper")
def rnn_memory_helper(d: Draw, op_type: str) -> list[Variable]:
    return d.op(op_type, {"X": d.tensor()})
