"""Recurrent cells. H is the hidden size, and the input has already been projected to the gates."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .activation import Activation, Identity, Relu, Sigmoid, Tanh
from .checks import require_float, require_same_dtype, require_shape, sequence_spans

ActivationName = Literal["identity", "sigmoid", "tanh", "relu"]
ACTIVATION_NAMES: tuple[ActivationName, ...] = get_args(ActivationName)
ACTIVATIONS: dict[str, Activation] = dict(
    zip(ACTIVATION_NAMES, [Identity(), Sigmoid(), Tanh(), Relu()], strict=True)
)


def time_steps(input: LoDTensor, is_reverse: bool) -> Iterator[tuple[Array, Array]]:
    """For each step: which sequences are running, and the row at which each of them is."""
    sequence_spans(input=input)
    starts, stops = np.array(input.lod[-1][:-1], int), np.array(input.lod[-1][1:], int)
    for step in range((stops - starts).max(initial=0)):
        running = np.flatnonzero(stops - starts > step)
        yield running, stops[running] - 1 - step if is_reverse else starts[running] + step


def first_state(input: LoDTensor, width: int, **given: LoDTensor | None) -> Array:
    """One row per sequence, in input order: a copy of the given state's first rows, or zeros."""
    [(name, state)] = given.items()
    count = len(sequence_spans(input=input))
    if state is not None and len(state.data) < count:
        raise ShapeError(
            f"{name} needs one row for each of the {count} sequences, but has {len(state.data)}.",
            blame=["input", name],
            fix="compute the first state from the same batch as the input.",
        )
    return np.zeros((count, width), input.dtype) if state is None else state.data[:count].copy()


def state_gradient(input: LoDTensor, width: int, state: LoDTensor | None) -> Array:
    """Zeros to gather the gradient of a first state in. Its surplus rows stay zero."""
    return first_state(input, width, state=None) if state is None else np.zeros_like(state.data)


def through(name: str, y: Array, d_y: Array) -> Array:
    """The gradient before an activation. These four need only their result: relu keeps signs."""
    return d_y * ACTIVATIONS[name].slope(y, y)


def clipped(x: Array, limit: float) -> Array:
    """x within -limit and limit. A limit of 0 is none."""
    return np.clip(x, -limit, limit) if limit > 0 else x


def through_clip(y: Array, limit: float, d_y: Array) -> Array:
    return d_y * (abs(y) < limit) if limit > 0 else d_y


class LstmStep:
    """One step of `Lstm`, from the summed gates [n, 4H], the old c and any peepholes [3, H]."""

    def __init__(
        self,
        options: "LstmOptions",
        gates: Array,
        old_c: Array,
        peepholes: Array | None = None,
        clip: float = 0,
    ) -> None:
        self.options, self.old_c, self.peepholes, self.clip = options, old_c, peepholes, clip
        gate = ACTIVATIONS[options.gate_activation].value
        candidate, keep, forget, show = np.split(gates, 4, axis=1)
        self.candidate = ACTIVATIONS[options.candidate_activation].value(candidate)
        self.keep = gate(keep + self._peeped(old_c, 0))
        self.forget = gate(forget + self._peeped(old_c, 1))
        self.c = clipped(self.keep * self.candidate + self.forget * old_c, clip)
        self.show = gate(show + self._peeped(self.c, 2))
        self.squashed_c = ACTIVATIONS[options.cell_activation].value(self.c)
        self.h = self.show * self.squashed_c

    def grad(self, d_h: Array, d_c: Array) -> tuple[Array, Array, Array]:
        """The gradients of the gates, the old c and the peepholes."""
        options, gate = self.options, self.options.gate_activation
        d_show = through(gate, self.show, d_h * self.squashed_c)
        d_c = d_c + through(options.cell_activation, self.squashed_c, d_h * self.show)
        d_c = through_clip(self.c, self.clip, d_c + self._peeped(d_show, 2))
        d_candidate = through(options.candidate_activation, self.candidate, d_c * self.keep)
        d_keep = through(gate, self.keep, d_c * self.candidate)
        d_forget = through(gate, self.forget, d_c * self.old_c)
        d_old_c = d_c * self.forget + self._peeped(d_keep, 0) + self._peeped(d_forget, 1)
        d_peepholes = np.sum([d_keep * self.old_c, d_forget * self.old_c, d_show * self.c], axis=1)
        return np.hstack([d_candidate, d_keep, d_forget, d_show]), d_old_c, d_peepholes

    def _peeped(self, x: Array, gate: int) -> Array | int:
        """No peephole is not a weight of 0, which would make NaN of an infinity."""
        return 0 if self.peepholes is None else x * self.peepholes[gate]


@with_attributes
class LstmOptions:
    """The attributes, and the layout of the bias, that `lstm` and `lstmp` share."""

    use_peepholes: bool = True
    is_reverse: bool = False
    gate_activation: ActivationName = "sigmoid"
    cell_activation: ActivationName = "tanh"
    candidate_activation: ActivationName = "tanh"

    def require_gates(self, size: int, input: VarType, weight: VarType, bias: VarType) -> None:
        require_shape((-1, 4 * size), "four gates of size / 4 each", input=input, weight=weight)
        require_shape((1, (7 if self.use_peepholes else 4) * size), "gates, peepholes", bias=bias)

    def step(self, unbiased: Array, bias: LoDTensor, old_c: Array, clip: float = 0) -> LstmStep:
        parts = bias.data.reshape(-1, old_c.shape[1])
        peepholes = parts[4:] if self.use_peepholes else None
        return LstmStep(self, unbiased + parts[:4].ravel(), old_c, peepholes, clip)

    def bias_gradient(self, d_gates: Array, d_peepholes: Array) -> Array:
        return np.append(d_gates.sum(0), d_peepholes if self.use_peepholes else [])[None]


@op("lstm", "Input Weight Bias H0? C0?", "Hidden Cell")
class Lstm(LstmOptions):
    """An LSTM over each sequence: Input [rows, 4H] -> Hidden and Cell [rows, H], with its LoD.

        candidate, keep, forget, show = split(x + h @ Weight + Bias[:4H], 4)
        c = gate(keep) * candidate_activation(candidate) + gate(forget) * c
        h = gate(show) * cell_activation(c)

    Weight is [H, 4H] and Bias [1, 4H]. With `use_peepholes`, Bias is [1, 7H], and ends in the
    weights by which `keep` and `forget` see the old c, and `show` the new one. H0 and C0 are in
    input order, and default to zeros. `is_reverse` reads each sequence from its end, and leaves
    each output at its input's row.
    """

    def infer(
        self, input: VarType, weight: VarType, bias: VarType, h0: VarType | None, c0: VarType | None
    ) -> tuple[VarType, VarType]:
        size = weight.shape[0]
        self.require_gates(size, input, weight, bias)
        require_shape((-1, size), "one state per sequence", h0=h0, c0=c0)
        return (input.but(shape=(input.shape[0], size)),) * 2

    def forward(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
    ) -> tuple[LoDTensor, LoDTensor]:
        require_float(input=input)
        require_same_dtype(input=input, weight=weight, bias=bias, h0=h0, c0=c0)
        hidden, cell = np.empty((2, len(input.data), len(weight.data)), input.dtype)
        for _, rows, _, step in self._steps(input, weight, bias, h0, c0):
            hidden[rows], cell[rows] = step.h, step.c
        return input.with_data(hidden), input.with_data(cell)

    def grad(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
        d_hidden: Array,
        d_cell: Array,
    ) -> tuple[Array, Array, Array, Array, Array]:
        size = len(weight.data)
        d_input, d_weight = np.zeros_like(input.data), np.zeros_like(weight.data)
        d_peepholes = np.zeros((3, size), input.dtype)
        d_h0, d_c0 = state_gradient(input, size, h0), state_gradient(input, size, c0)
        for running, rows, old_h, step in reversed(list(self._steps(input, weight, bias, h0, c0))):
            d_h, d_c = d_h0[running] + d_hidden[rows], d_c0[running] + d_cell[rows]
            d_input[rows], d_c0[running], d_step = step.grad(d_h, d_c)
            d_h0[running] = d_input[rows] @ weight.data.T
            d_weight += old_h.T @ d_input[rows]
            d_peepholes += d_step
        return d_input, d_weight, self.bias_gradient(d_input, d_peepholes), d_h0, d_c0

    def _steps(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
    ) -> Iterator[tuple[Array, Array, Array, LstmStep]]:
        size = len(weight.data)
        h, c = first_state(input, size, h0=h0), first_state(input, size, c0=c0)
        for running, rows in time_steps(input, self.is_reverse):
            old_h = h[running]
            step = self.step(input.data[rows] + old_h @ weight.data, bias, c[running])
            h[running], c[running] = step.h, step.c
            yield running, rows, old_h, step


class GruStep:
    """One step of a GRU, from x [n, 3H], which includes the bias, and the old h [n, H].

        update, reset = split(gate(x[:2H] + h @ W_gates), 2)
        candidate = activation(x[2H:] + (reset * h) @ W_candidate)
        h = (1 - update) * h + update * candidate      (`origin_mode` swaps the two weights)

    The weight is declared [H, 3H] but is not split by columns: its first 2H * H elements in
    memory are W_gates [H, 2H], and the rest are W_candidate [H, H].
    """

    def __init__(
        self, x: Array, old_h: Array, weight: Array, gate: str, activation: str, origin_mode: bool
    ) -> None:
        size = len(weight)
        self.gate, self.activation, self.origin_mode = gate, activation, origin_mode
        self.w_gates = weight.ravel()[: 2 * size * size].reshape(size, 2 * size)
        self.w_candidate = weight.ravel()[2 * size * size :].reshape(size, size)
        self.old_h = old_h
        self.gates = ACTIVATIONS[gate].value(x[:, : 2 * size] + old_h @ self.w_gates)
        update, self.reset = np.split(self.gates, 2, axis=1)
        self.reset_h = self.reset * old_h
        summed = x[:, 2 * size :] + self.reset_h @ self.w_candidate
        self.candidate = ACTIVATIONS[activation].value(summed)
        self.share = 1 - update if origin_mode else update
        self.h = (1 - self.share) * old_h + self.share * self.candidate

    def grad(self, d_h: Array, d_reset_h: Array, d_gate: Array) -> tuple[Array, Array, Array]:
        """The gradients of x, the old h and the weight. `d_gate` is for all three activations."""
        d_update, d_reset, d_candidate = np.split(d_gate, 3, axis=1)
        d_candidate = through(self.activation, self.candidate, d_candidate + d_h * self.share)
        d_reset_h = d_reset_h + d_candidate @ self.w_candidate.T
        d_share = d_h * (self.candidate - self.old_h)
        d_update = d_update + (-d_share if self.origin_mode else d_share)
        d_reset = d_reset + d_reset_h * self.old_h
        d_gates = through(self.gate, self.gates, np.hstack([d_update, d_reset]))
        d_old_h = d_h * (1 - self.share) + d_reset_h * self.reset + d_gates @ self.w_gates.T
        d_weight = np.append(self.old_h.T @ d_gates, self.reset_h.T @ d_candidate)
        return np.hstack([d_gates, d_candidate]), d_old_h, d_weight.reshape(len(self.w_gates), -1)


def _infer_gru(
    input: VarType, weight: VarType, bias: VarType | None, **state: VarType | None
) -> int:
    size = weight.shape[0]
    require_shape((-1, 3 * size), "three gates of the hidden size", input=input, weight=weight)
    require_shape((1, 3 * size), "three gates of the hidden size", bias=bias)
    require_shape((-1, size), "the hidden size", **state)
    return size


def _biased(x: Array, bias: LoDTensor | None) -> Array:
    return x if bias is None else x + bias.data


@op("gru", "Input Weight Bias? H0?", "Hidden")
class Gru:
    """`GruStep` over each sequence: Input [rows, 3H] -> Hidden [rows, H], with its LoD.

    H0 is in input order, and defaults to zeros. `is_reverse` reads each sequence from its end,
    and leaves each output at its input's row.
    """

    is_reverse: bool = False
    gate_activation: ActivationName = "sigmoid"
    activation: ActivationName = "tanh"
    origin_mode: bool = False

    def infer(
        self, input: VarType, weight: VarType, bias: VarType | None, h0: VarType | None
    ) -> VarType:
        size = _infer_gru(input, weight, bias, h0=h0)
        return input.but(shape=(input.shape[0], size))

    def forward(
        self, input: LoDTensor, weight: LoDTensor, bias: LoDTensor | None, h0: LoDTensor | None
    ) -> LoDTensor:
        require_float(input=input)
        require_same_dtype(input=input, weight=weight, bias=bias, h0=h0)
        hidden = np.empty((len(input.data), len(weight.data)), input.dtype)
        for _, rows, step in self._steps(input, weight, bias, h0):
            hidden[rows] = step.h
        return input.with_data(hidden)

    def grad(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor | None,
        h0: LoDTensor | None,
        d_hidden: Array,
    ) -> tuple[Array, Array, Array, Array]:
        d_input, d_weight = np.zeros_like(input.data), np.zeros_like(weight.data)
        d_h0 = state_gradient(input, len(weight.data), h0)
        for running, rows, step in reversed(list(self._steps(input, weight, bias, h0))):
            d_h = d_h0[running] + d_hidden[rows]
            unused = np.zeros_like(d_h)
            d_input[rows], d_h0[running], d_step = step.grad(d_h, unused, np.tile(unused, 3))
            d_weight += d_step
        return d_input, d_weight, d_input.sum(0, keepdims=True), d_h0

    def _steps(
        self, input: LoDTensor, weight: LoDTensor, bias: LoDTensor | None, h0: LoDTensor | None
    ) -> Iterator[tuple[Array, Array, GruStep]]:
        h = first_state(input, len(weight.data), h0=h0)
        options = self.gate_activation, self.activation, self.origin_mode
        for running, rows in time_steps(input, self.is_reverse):
            step = GruStep(_biased(input.data[rows], bias), h[running], weight.data, *options)
            h[running] = step.h
            yield running, rows, step


@op("gru_unit", "Input HiddenPrev Weight Bias?", "Hidden ResetHiddenPrev Gate")
class GruUnit:
    """One `GruStep`. Gate holds update, reset and candidate, after their activations. No LoD.

    Activations are numbered: 0 identity, 1 sigmoid, 2 tanh, 3 relu.
    """

    activation: Literal[0, 1, 2, 3] = 2
    gate_activation: Literal[0, 1, 2, 3] = 1
    origin_mode: bool = False

    def infer(
        self, input: VarType, hidden_prev: VarType, weight: VarType, bias: VarType | None
    ) -> tuple[VarType, VarType, VarType]:
        size = _infer_gru(input, weight, bias)
        require_shape((input.shape[0], size), "a state per input row", hidden_prev=hidden_prev)
        state = VarType(input.dtype, (input.shape[0], size))
        return state, state, input.but(lod_level=0)

    def forward(
        self, input: LoDTensor, hidden_prev: LoDTensor, weight: LoDTensor, bias: LoDTensor | None
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        require_float(input=input)
        require_same_dtype(input=input, hidden_prev=hidden_prev, weight=weight, bias=bias)
        step = self._step(input, hidden_prev, weight, bias)
        return dense(step.h), dense(step.reset_h), dense(np.hstack([step.gates, step.candidate]))

    def grad(
        self,
        input: LoDTensor,
        hidden_prev: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor | None,
        d_hidden: Array,
        d_reset_hidden_prev: Array,
        d_gate: Array,
    ) -> tuple[Array, Array, Array, Array]:
        step = self._step(input, hidden_prev, weight, bias)
        d_input, d_hidden_prev, d_weight = step.grad(d_hidden, d_reset_hidden_prev, d_gate)
        return d_input, d_hidden_prev, d_weight, d_input.sum(0, keepdims=True)

    def _step(
        self, input: LoDTensor, hidden_prev: LoDTensor, weight: LoDTensor, bias: LoDTensor | None
    ) -> GruStep:
        gate, activation = ACTIVATION_NAMES[self.gate_activation], ACTIVATION_NAMES[self.activation]
        x = _biased(input.data, bias)
        return GruStep(x, hidden_prev.data, weight.data, gate, activation, self.origin_mode)
