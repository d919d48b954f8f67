"""The ops that a DynamicRNN is made of, alone and in their usual places."""

from reffluid import LoDError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw, Lengths
from ..strategy import invalid, valid
from .arrays import in_a_dynamic_rnn, index


def _row(d: Draw) -> list[int]:
    return [*[d.small()] * d.flag(), d.size()]


def _items(d: Draw, count: int) -> Variable:
    """Rows, or sequences of one or two levels."""
    levels = d.choice(0, 1, 0, 2)
    if levels:
        return d.floats(*_row(d), lengths=d.lengths(levels, sequences=count))
    return d.floats(count, *_row(d))


def _ranked(d: Draw, least: int = 0) -> tuple[Variable, Variable, list[int]]:
    """Sequences, their rank table at some level, and the lengths at that level."""
    levels = d.choice(1, 2)
    lengths, level = d.lengths(levels, least), d.integer(0, levels - 1)
    x = d.floats(*_row(d), lengths=lengths)
    return x, L.lod_rank_table(x, level), list(lengths[level])


@valid("lod_rank_table", "max_sequence_len", "lod_tensor_to_array", "array_to_lod_tensor")
def apart_and_together(d: Draw, op_type: str) -> list[Variable]:
    if d.flag():
        return [in_a_dynamic_rnn(d)]
    x, table, lengths = _ranked(d)
    steps = L.lod_tensor_to_array(d.like(x) if d.flag() else x, table)
    one_step = L.array_read(steps, index(d, d.integer(0, max([1, *lengths]) - 1)))
    return [L.array_to_lod_tensor(steps, table), one_step, L.max_sequence_len(table)]


@valid("reorder_lod_tensor_by_rank", "shrink_rnn_memory")
def ranked_and_shrunk(d: Draw, op_type: str) -> list[Variable]:
    if d.flag():
        return [in_a_dynamic_rnn(d)]
    _, table, lengths = _ranked(d)
    items = _items(d, len(lengths) + d.choice(0, 0, 2))  # surplus ones are left out
    if op_type == "reorder_lod_tensor_by_rank":
        return [L.reorder_lod_tensor_by_rank(items, table)]
    return [L.shrink_memory(items, index(d, d.integer(0, max([0, *lengths]))), table)]


@invalid(LoDError, "lod_rank_table")
def no_such_level(d: Draw, op_type: str) -> Variable:
    levels = d.choice(0, 1, 2)
    x = d.floats(d.size(), lengths=d.lengths(levels)) if levels else d.floats(d.size(), d.size())
    return L.max_sequence_len(L.lod_rank_table(x, levels))


def _one_longer(lengths: Lengths) -> Lengths:
    return [[*lengths[0][:-1], lengths[0][-1] + 1]]


@invalid(LoDError, "lod_tensor_to_array")
def step_inputs_differ_in_length(d: Draw, op_type: str) -> Variable:
    lengths, width = d.lengths(), d.size()
    x, y = d.floats(width, lengths=lengths), d.floats(width, lengths=_one_longer(lengths))
    rnn = L.DynamicRNN()
    with rnn.block():
        rnn.output(rnn.step_input(x) + rnn.step_input(y))
    return rnn()


@invalid(ShapeError, "array_to_lod_tensor")
def output_has_other_rows(d: Draw, op_type: str) -> Variable:
    x, rnn = d.floats(d.size(), lengths=d.lengths(least=1)), L.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        rnn.output(L.concat([step, step], 0))
    return rnn()


@invalid(ShapeError, "reorder_lod_tensor_by_rank", "shrink_rnn_memory")
def too_few_items(d: Draw, op_type: str) -> Variable:
    count, width = d.small(), d.size()
    x, few = d.floats(width, lengths=d.lengths(1, 1, count + 1)), d.floats(count, width)
    rnn = L.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        memory = rnn.memory(few, need_reorder=op_type != "shrink_rnn_memory")
        rnn.update_memory(memory, step + memory)
        rnn.output(memory)
    return rnn()
