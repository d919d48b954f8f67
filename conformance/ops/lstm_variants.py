"""The LSTM's relatives."""

from collections.abc import Sequence

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .cells import activation, hidden_size, lstm_options
from .declaring import declared_as
from .spans import few_lengths


@valid("lstm_unit")
def lstm_unit(d: Draw, op_type: str) -> Sequence[Variable]:
    size, rows, forget_bias = hidden_size(d), d.rows(), d.choice(0.0, 1.0)
    cell = d.floats(rows, size)
    if d.flag():
        return L.lstm_unit(d.floats(rows, d.small()), d.floats(rows, size), cell, forget_bias)
    inputs = {"X": d.floats(rows, 4 * size), "C_prev": cell}
    return d.op(op_type, inputs, "C H", forget_bias=forget_bias)


@invalid(ShapeError, "lstm_unit")
def rows_differ(d: Draw, op_type: str) -> Sequence[Variable]:
    size, rows = hidden_size(d), d.rows(1)
    cell = declared_as(d.floats(rows + 1, size), -1, size)
    return d.op(op_type, {"X": d.floats(rows, 4 * size), "C_prev": cell}, "C H")


@valid("lstmp")
def lstmp(d: Draw, op_type: str) -> Sequence[Variable]:
    size, projected = hidden_size(d), hidden_size(d)
    lengths = few_lengths(d, levels=d.choice(1, 1, 2))
    results = L.dynamic_lstmp(
        d.floats(4 * size, lengths=lengths),
        4 * size,
        projected,
        proj_activation=activation(d),
        cell_clip=d.choice(None, 0.7),
        proj_clip=d.choice(None, 0.1),
        **lstm_options(d, lengths, projected, size),
    )
    return results[: d.choice(2, 1)]


@valid("cudnn_lstm")
def cudnn_lstm(d: Draw, op_type: str) -> Sequence[Variable]:
    size, layers, is_bidirec = min(hidden_size(d), 33), d.choice(1, 2, 3), d.flag()
    steps, batch = d.choice(2, 1, 5, 0), d.choice(2, 1, 7)
    x = d.floats(steps, batch, min(d.size(), 33))
    h, c = (d.fixed(d.floats(layers * (1 + is_bidirec), batch, size)) for _ in "hc")
    options = {"dropout_prob": d.choice(0.0, 0.25, 1.0), "is_test": d.flag(), "seed": d.small()}
    results = L.lstm(x, h, c, steps, size, layers, is_bidirec=is_bidirec, **options)
    return results[: d.choice(3, 1)]


@invalid(ShapeError, "cudnn_lstm")
def states_of_another_batch(d: Draw, op_type: str) -> Sequence[Variable]:
    state = declared_as(d.floats(1, 3, 4), 1, -1, 4)
    return L.lstm(d.floats(d.small(), 2, d.small()), state, state, 4, 4, 1)
