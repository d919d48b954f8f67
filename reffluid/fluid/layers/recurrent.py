"""The built-in recurrent layers. Their input is already projected to the width of the gates."""

from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from ...ops.cells import ACTIVATION_NAMES
from .._builder import Builder

__all__ = ["dynamic_gru", "dynamic_lstm", "gru_unit"]


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """An LSTM over each sequence. `size` is four times the hidden size. Returns (hidden, cell)."""
    builder, width = Builder("lstm", name), size // 4
    weight = builder.weight(param_attr, [width, 4 * width], dtype)
    bias = builder.bias(bias_attr, [1, (7 if use_peepholes else 4) * width], dtype)
    hidden, cell, *_ = builder.op_with_outputs(
        "lstm",
        {"Input": input, "Weight": weight, "Bias": bias, "H0": h_0, "C0": c_0},
        "Hidden Cell BatchGate BatchCellPreAct",
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
    )
    return hidden, cell


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """A GRU over each sequence. `size` is the hidden size, and the input is three times as wide."""
    builder = Builder("gru")
    weight = builder.weight(param_attr, [size, 3 * size], input.dtype)
    bias = builder.bias(bias_attr, [1, 3 * size], input.dtype)
    hidden, *_ = builder.op_with_outputs(
        "gru",
        {"Input": input, "Weight": weight, "Bias": bias, "H0": h_0},
        "Hidden BatchGate BatchResetHiddenPrev BatchHidden",
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        activation=candidate_activation,
        origin_mode=origin_mode,
    )
    return hidden


def gru_unit(
    input: Variable,
    hidden: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Variable, Variable, Variable]:
    """One GRU step. `size` is three times the hidden size. Gives (hidden, reset hidden, gates)."""
    builder, width = Builder("gru_unit"), size // 3
    weight = builder.weight(param_attr, [width, 3 * width], input.dtype)
    bias = builder.bias(bias_attr, [1, 3 * width], input.dtype)
    gate, reset_hidden, new_hidden = builder.op_with_outputs(
        "gru_unit",
        {"Input": input, "HiddenPrev": hidden, "Weight": weight, "Bias": bias},
        "Gate ResetHiddenPrev Hidden",
        activation=_activation_number(activation),
        gate_activation=_activation_number(gate_activation),
        origin_mode=origin_mode,
    )
    return new_hidden, reset_hidden, gate


def _activation_number(name: Any) -> int:
    if name not in ACTIVATION_NAMES:
        raise ProgramError(
            f"gru_unit does not know the activation {name!r}.",
            fix=f"use one of {', '.join(ACTIVATION_NAMES)}.",
        )
    return ACTIVATION_NAMES.index(name)
