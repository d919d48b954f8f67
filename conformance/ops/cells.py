"""Recurrent cells."""

from collections.abc import Sequence
from typing import Any

from reffluid import DTypeError, LoDError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw, Lengths
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import few_lengths


def hidden_size(d: Draw) -> int:
    """Often exactly one or two vectors wide, where kernels have their own paths."""
    if d.scale == "large":
        return d.choice(100, 64, 129)
    return d.size() if d.scale == "small" else d.choice(8, 16, d.size(), d.size())


def activation(d: Draw) -> str:
    return d.choice("tanh", "sigmoid", "relu", "identity")


def gate_activation(d: Draw, lengths: Lengths) -> str:
    """A gate that can leave [0, 1] makes a long recurrence explode, and rounding with it."""
    is_short = max(lengths[-1], default=0) <= 3
    return d.choice("sigmoid", "tanh", "sigmoid", "relu", "identity") if is_short else "sigmoid"


def first_state(d: Draw, lengths: Lengths, size: int) -> Variable:
    """A row for each sequence, and sometimes one to spare."""
    return d.floats(len(lengths[-1]) + d.choice(0, 0, 1), size, low=-1, high=1)


def lstm_options(d: Draw, lengths: Lengths, state_size: int, size: int) -> dict[str, Any]:
    has_states = d.flag()
    return {
        "h_0": first_state(d, lengths, state_size) if has_states else None,
        "c_0": first_state(d, lengths, size) if has_states else None,
        "use_peepholes": d.flag(),
        "is_reverse": d.flag(),
        "gate_activation": gate_activation(d, lengths),
        "cell_activation": activation(d),
        "candidate_activation": activation(d),
        "dtype": d.dtype,
    }


@valid("lstm")
def lstm(d: Draw, op_type: str) -> Sequence[Variable]:
    size, lengths = hidden_size(d), few_lengths(d, levels=d.choice(1, 1, 2))
    x = d.floats(4 * size, lengths=lengths)
    results = L.dynamic_lstm(x, 4 * size, **lstm_options(d, lengths, size, size))
    return results[: d.choice(2, 1)]


@valid("gru")
def gru(d: Draw, op_type: str) -> Variable:
    size, lengths = hidden_size(d), few_lengths(d, levels=d.choice(1, 1, 2))
    return L.dynamic_gru(
        d.floats(3 * size, lengths=lengths),
        size,
        is_reverse=d.flag(),
        gate_activation=gate_activation(d, lengths),
        candidate_activation=activation(d),
        h_0=first_state(d, lengths, size) if d.flag() else None,
        origin_mode=d.flag(),
    )


@valid("gru_unit")
def gru_unit(d: Draw, op_type: str) -> Sequence[Variable]:
    size, rows = hidden_size(d), d.rows()
    x = d.floats(3 * size, lengths=[[rows]]) if d.flag() else d.floats(rows, 3 * size)
    results = L.gru_unit(
        x,
        d.floats(rows, size),
        3 * size,
        bias_attr=None if d.flag() else False,
        activation=activation(d),
        gate_activation=gate_activation(d, [[1]]),
        origin_mode=d.flag(),
    )
    return results[: d.choice(3, 1)]


def _over_sequences(op_type: str, x: Variable, size: int, h: Variable | None = None) -> Variable:
    if op_type == "gru":
        return L.dynamic_gru(x, size, h_0=h)
    if op_type == "lstm":
        return L.dynamic_lstm(x, 4 * size, h, h)[0]
    return L.dynamic_lstmp(x, 4 * size, size, h_0=h, c_0=h)[0]


_GATES = {"gru": 3, "lstm": 4, "lstmp": 4}


@invalid(LoDError, *_GATES)
def no_lod(d: Draw, op_type: str) -> Variable:
    size = hidden_size(d)
    return _over_sequences(op_type, d.floats(d.small(), _GATES[op_type] * size), size)


@invalid(ShapeError, *_GATES)
def too_few_first_states(d: Draw, op_type: str) -> Variable:
    size, lengths = hidden_size(d), few_lengths(d)
    x = d.floats(_GATES[op_type] * size, lengths=lengths)
    return _over_sequences(op_type, x, size, d.floats(len(lengths[0]) - 1, size))


@invalid(ShapeError, *_GATES)
def input_of_another_width(d: Draw, op_type: str) -> Variable:
    size, gates = hidden_size(d), _GATES[op_type]
    x = d.floats(gates * (size + 1), lengths=few_lengths(d))
    return _over_sequences(op_type, declared_as(x, -1, gates * size), size)


@invalid(DTypeError, *_GATES)
def state_of_another_dtype(d: Draw, op_type: str) -> Variable:
    x = d.floats(_GATES[op_type], lengths=[[2]])
    return _over_sequences(op_type, x, 1, d.given([[0.5]], "float64"))


@invalid(ShapeError, "gru_unit")
def rows_differ(d: Draw, op_type: str) -> Sequence[Variable]:
    size, rows = hidden_size(d), d.rows(1)
    state = declared_as(d.floats(rows + 1, size), -1, size)
    return L.gru_unit(d.floats(rows, 3 * size), state, 3 * size)
