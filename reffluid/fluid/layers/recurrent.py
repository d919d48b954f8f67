"""The built-in recurrent layers.

Except for `lstm` and `lstm_unit`, their input is already projected to the width of the gates.
"""

from typing import Any

from ...core.errors import ProgramError, ShapeError
from ...core.types import TypeCode
from ...core.variable import Variable
from ...ops.cells import ACTIVATION_NAMES
from ...ops.lstm_variants import CudnnLstm
from .._builder import Builder, current_block
from ._arguments import shape_of
from .shaping import concat
from .weighted import fc

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp", "gru_unit", "lstm", "lstm_unit"]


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


def dynamic_lstmp(
    input: Variable,
    size: int,
    proj_size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Variable, Variable]:
    """`dynamic_lstm` whose hidden state is projected to `proj_size`. Returns (projection, cell)."""
    if min(cell_clip or 0, proj_clip or 0) < 0:
        raise ProgramError("a clip cannot be negative.", fix="pass a positive bound, or None.")
    builder, width = Builder("lstmp", name), size // 4
    weight = builder.weight(param_attr, [proj_size, 4 * width], dtype)
    proj_weight = builder.weight(param_attr, [width, proj_size], dtype)
    bias = builder.bias(bias_attr, [1, (7 if use_peepholes else 4) * width], dtype)
    parameters = {"Weight": weight, "ProjWeight": proj_weight, "Bias": bias}
    projection, cell, *_ = builder.op_with_outputs(
        "lstmp",
        {"Input": input, **parameters, "H0": h_0, "C0": c_0},
        "Projection Cell BatchHidden BatchGate BatchCellPreAct",
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
        proj_activation=proj_activation,
        cell_clip=float(cell_clip or 0),
        proj_clip=float(proj_clip or 0),
    )
    return projection, cell


def lstm_unit(
    x_t: Variable,
    hidden_t_prev: Variable,
    cell_t_prev: Variable,
    forget_bias: float = 0.0,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """One LSTM step, with an `fc` of its own for the gates. Returns (hidden, cell)."""
    builder, joined = Builder("lstm_unit", name), concat([x_t, hidden_t_prev], 1)
    gates = fc(joined, 4 * shape_of(cell_t_prev)[-1], param_attr=param_attr, bias_attr=bias_attr)
    cell, hidden = builder.op_with_outputs(
        "lstm_unit", {"X": gates, "C_prev": cell_t_prev}, "C H", forget_bias=forget_bias
    )
    return hidden, cell


def lstm(
    input: Variable,
    init_h: Variable,
    init_c: Variable,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Any = None,
    seed: int = -1,
) -> tuple[Variable, Variable, Variable]:
    """Stacked LSTMs over `input` [steps, batch, width]. Returns (output, last h, last c).

    Fluid has this layer only on a GPU. `max_len` sized its workspace, and limits nothing here.
    """
    if len(shape_of(input)) != 3 or min(input.shape[2], hidden_size, num_layers) < 1:
        raise ShapeError(
            f"lstm cannot make {num_layers} layers of size {hidden_size} over {input}.",
            fix="give positive sizes, and an input of [steps, batch, width] with a known width.",
        )
    builder = Builder("cudnn_lstm", name)
    sizes: dict[str, Any] = {
        "input_size": input.shape[2],
        "hidden_size": hidden_size,
        "num_layers": num_layers,
        "is_bidirec": is_bidirec,
    }
    count = CudnnLstm(**sizes).weight_count
    weight = builder.weight(None, [count], input.dtype, default_initializer)
    cache = current_block().create_var(type=TypeCode.RAW, stop_gradient=True)
    out, last_h, last_c = builder.op_with_outputs(
        "cudnn_lstm",
        {"Input": input, "InitH": init_h, "InitC": init_c, "W": weight, "Cache": cache},
        "Out last_h last_c",
        max_len=max_len,
        dropout_prob=dropout_prob,
        is_test=is_test,
        seed=seed,
        **sizes,
    )
    return out, last_h, last_c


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
    shape_of(input)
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
    shape_of(input)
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
