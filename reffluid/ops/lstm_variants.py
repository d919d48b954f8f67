"""The LSTM's relatives: one step, a projected state, and a stack of layers over padded input."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..core import lod as lods
from ..core.errors import RangeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .cells import (
    ACTIVATIONS,
    ActivationName,
    Lstm,
    LstmOptions,
    LstmStep,
    clipped,
    first_state,
    state_gradient,
    through,
    through_clip,
    time_steps,
)
from .checks import require_float, require_same_dtype, require_shape
from .engine import Engine


@op("lstm_unit", "X C_prev", "C H")
class LstmUnit:
    """One LSTM step from its summed gates: X [n, 4H] and C_prev [n, H] -> C and H [n, H]. No LoD.

    keep, forget, show, candidate = split(x, 4)
    c = sigmoid(keep) * tanh(candidate) + sigmoid(forget + forget_bias) * c_prev
    h = sigmoid(show) * tanh(c)
    """

    forget_bias: float = 0.0

    def infer(self, x: VarType, c_prev: VarType) -> tuple[VarType, VarType]:
        require_shape((-1, -1), "one state per row", c_prev=c_prev)
        rows, size = c_prev.shape
        require_shape((rows, max(4 * size, -1)), "four gates for each state", x=x)
        return (VarType(x.dtype, c_prev.shape),) * 2

    def forward(self, x: LoDTensor, c_prev: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_float(x=x)
        require_same_dtype(x=x, c_prev=c_prev)
        step = self._step(x, c_prev)
        return dense(step.c), dense(step.h)

    def grad(self, x: LoDTensor, c_prev: LoDTensor, d_c: Array, d_h: Array) -> tuple[Array, Array]:
        d_gates, d_c_prev, _ = self._step(x, c_prev).grad(d_h, d_c)
        return np.roll(d_gates, -c_prev.shape[1], axis=1), d_c_prev

    def _step(self, x: LoDTensor, c_prev: LoDTensor) -> LstmStep:
        keep, forget, show, candidate = np.split(x.data, 4, axis=1)
        gates = np.hstack([candidate, keep, forget + self.forget_bias, show])
        return LstmStep(LstmOptions(), gates, c_prev.data)


@dataclass
class _ProjectedStep:
    running: Array
    rows: Array
    old_r: Array
    lstm: LstmStep
    unclipped_r: Array
    r: Array


@op("lstmp", "Input Weight ProjWeight Bias H0? C0?", "Projection Cell")
class ProjectedLstm(LstmOptions):
    """`lstm` whose recurrent state is r [n, P], a projection of h. Weight is [P, 4H], H0 [n, P].

        r = clip(proj_activation(h @ ProjWeight), proj_clip)

    c is clipped to `cell_clip` as soon as it is computed. A bound of 0 is none, and no gradient
    passes a value that is at its bound.
    """

    proj_activation: ActivationName = "tanh"
    cell_clip: float = 0.0
    proj_clip: float = 0.0

    def infer(
        self,
        input: VarType,
        weight: VarType,
        proj_weight: VarType,
        bias: VarType,
        h0: VarType | None,
        c0: VarType | None,
    ) -> tuple[VarType, VarType]:
        require_shape((-1, weight.shape[0]), "the projected size", proj_weight=proj_weight, h0=h0)
        size, projected = proj_weight.shape
        self.require_gates(size, input, weight, bias)
        require_shape((-1, size), "one state per sequence", c0=c0)
        rows = input.shape[0]
        return input.but(shape=(rows, projected)), input.but(shape=(rows, size))

    def forward(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        proj_weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
    ) -> tuple[LoDTensor, LoDTensor]:
        require_float(input=input)
        require_same_dtype(
            input=input, weight=weight, proj_weight=proj_weight, bias=bias, h0=h0, c0=c0
        )
        cell, projection = (np.empty((len(input.data), n), input.dtype) for n in proj_weight.shape)
        for step in self._steps(input, weight, proj_weight, bias, h0, c0):
            projection[step.rows], cell[step.rows] = step.r, step.lstm.c
        return input.with_data(projection), input.with_data(cell)

    def grad(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        proj_weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
        d_projection: Array,
        d_cell: Array,
    ) -> tuple[Array, ...]:
        size, projected = proj_weight.shape
        d_input, d_weight, d_proj = (np.zeros_like(t.data) for t in (input, weight, proj_weight))
        d_peepholes = np.zeros((3, size), input.dtype)
        d_h0, d_c0 = state_gradient(input, projected, h0), state_gradient(input, size, c0)
        for step in reversed(list(self._steps(input, weight, proj_weight, bias, h0, c0))):
            running, rows = step.running, step.rows
            d_r = through_clip(step.r, self.proj_clip, d_h0[running] + d_projection[rows])
            d_r = through(self.proj_activation, step.unclipped_r, d_r)
            d_h, d_c = d_r @ proj_weight.data.T, d_c0[running] + d_cell[rows]
            d_input[rows], d_c0[running], d_step = step.lstm.grad(d_h, d_c)
            d_h0[running] = d_input[rows] @ weight.data.T
            d_weight += step.old_r.T @ d_input[rows]
            d_proj += step.lstm.h.T @ d_r
            d_peepholes += d_step
        return d_input, d_weight, d_proj, self.bias_gradient(d_input, d_peepholes), d_h0, d_c0

    def _steps(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        proj_weight: LoDTensor,
        bias: LoDTensor,
        h0: LoDTensor | None,
        c0: LoDTensor | None,
    ) -> Iterator[_ProjectedStep]:
        size, projected = proj_weight.shape
        r, c = first_state(input, projected, h0=h0), first_state(input, size, c0=c0)
        for running, rows in time_steps(input, self.is_reverse):
            old_r = r[running]
            gates = input.data[rows] + old_r @ weight.data
            lstm = self.step(gates, bias, c[running], self.cell_clip)
            unclipped = ACTIVATIONS[self.proj_activation].value(lstm.h @ proj_weight.data)
            r[running], c[running] = clipped(unclipped, self.proj_clip), lstm.c
            yield _ProjectedStep(running, rows, old_r, lstm, unclipped, r[running])


class _Pass:
    """One direction of one layer of `cudnn_lstm`, computed by `lstm` on x [batch, steps, width].

    `parts` are the input weight [4H, width], the recurrent weight [4H, H] and the two biases.
    """

    def __init__(self, x: Array, parts: list[Array], h0: Array, c0: Array, reverse: bool) -> None:
        (batch, steps, width), size = x.shape, h0.shape[1]
        self.x, self.end = x, 0 if reverse else -1
        self.order = np.arange(4 * size).reshape(4, size)[[2, 0, 1, 3]].ravel()  # as `lstm` has it
        self.w_input, w_hidden, bias, other = (part[self.order] for part in parts)
        gates = x.reshape(batch * steps, width) @ self.w_input.T
        sequences = LoDTensor(gates, lods.from_lengths([[steps] * batch]))
        self.lstm = Lstm(use_peepholes=False, is_reverse=reverse)
        self.inputs = sequences, dense(w_hidden.T), dense((bias + other).T), dense(h0), dense(c0)
        outputs = self.lstm.forward(*self.inputs)
        self.h, self.c = (out.data.reshape(batch, steps, size) for out in outputs)
        self.last_h, self.last_c = (self.h[:, self.end], self.c[:, self.end]) if steps else (h0, c0)

    def grad(
        self, d_h: Array, d_last_h: Array, d_last_c: Array
    ) -> tuple[Array, list[Array], Array, Array]:
        """The gradients of x, the parts, h0 and c0."""
        _, steps, size = d_h.shape
        d_states = np.stack([d_h, np.zeros_like(d_h)])
        if steps:
            d_states[:, :, self.end] += [d_last_h, d_last_c]
        d_hidden, d_cell = d_states.reshape(2, len(self.inputs[0].data), size)
        d_gates, d_w_hidden, d_bias, d_h0, d_c0 = self.lstm.grad(*self.inputs, d_hidden, d_cell)
        d_w_input = d_gates.T @ self.x.reshape(-1, self.x.shape[2])
        d_parts = [d[np.argsort(self.order)] for d in (d_w_input, d_w_hidden.T, d_bias.T, d_bias.T)]
        d_x = (d_gates @ self.w_input).reshape(self.x.shape)
        return (d_x, d_parts, d_h0, d_c0) if steps else (d_x, d_parts, d_last_h, d_last_c)


@op("cudnn_lstm", "Input InitH InitC W", "Out last_h last_c Reserve")
class CudnnLstm:
    """`num_layers` LSTMs, each over the one before: Input [steps, batch, input_size] -> Out.

    With `is_bidirec` a layer has a second pass, from the last step to the first, and its result
    is both, side by side. InitH, InitC, last_h and last_c are [passes, batch, H], by layer and
    then by direction. There are no peepholes.

    W is flat, in cuDNN's layout: for each pass its input weight [4H, width] and its recurrent
    weight [4H, H]; then for each pass two biases [4H], which add up. The gates are in the order
    keep, forget, candidate, show.

    Unless `is_test`, the input of each layer but the first goes through dropout that scales up
    what it keeps. Reserve holds those factors. A `seed` below 1 gives new ones on every run.
    """

    input_size: int = 10
    hidden_size: int = 100
    num_layers: int = 1
    is_bidirec: bool = False
    dropout_prob: float = 0.0
    is_test: bool = False
    seed: int = -1

    @property
    def directions(self) -> int:
        return 2 if self.is_bidirec else 1

    @property
    def weight_count(self) -> int:
        return sum(self._part_widths()) * 4 * self.hidden_size

    def infer(
        self, input: VarType, init_h: VarType, init_c: VarType, w: VarType
    ) -> tuple[VarType, VarType, VarType, None]:
        if not 0 <= self.dropout_prob <= 1:
            raise RangeError(f"dropout_prob is {self.dropout_prob}.", fix="keep it from 0 to 1.")
        require_shape((-1, -1, self.input_size), "steps, batch, width", input=input)
        require_shape((self.weight_count,), "all weights and biases", w=w)
        steps, batch, _ = input.shape
        state = VarType(input.dtype, (self.num_layers * self.directions, batch, self.hidden_size))
        require_shape(state.shape, "layers * directions, batch, size", init_h=init_h, init_c=init_c)
        out = VarType(input.dtype, (steps, batch, self.directions * self.hidden_size))
        return out, state, state, None

    def forward(
        self, input: LoDTensor, init_h: LoDTensor, init_c: LoDTensor, w: LoDTensor
    ) -> tuple[LoDTensor, ...]:
        require_float(input=input)
        require_same_dtype(input=input, init_h=init_h, init_c=init_c, w=w)
        factors = self._dropout_factors(input)
        passes = self._passes(input, init_h, init_c, w, factors)
        out = np.concatenate([each.h for each in passes[-self.directions :]], 2).swapaxes(0, 1)
        last_h, last_c = [each.last_h for each in passes], [each.last_c for each in passes]
        return dense(out), dense(last_h), dense(last_c), dense(factors)

    def grad(
        self,
        input: LoDTensor,
        init_h: LoDTensor,
        init_c: LoDTensor,
        w: LoDTensor,
        reserve: LoDTensor,
        d_out: Array,
        d_last_h: Array,
        d_last_c: Array,
    ) -> tuple[Array, Array, Array, Array]:
        passes = self._passes(input, init_h, init_c, w, reserve.data)
        d_init_h, d_init_c, d_w = (np.zeros_like(t.data) for t in (init_h, init_c, w))
        d_layer = d_out.swapaxes(0, 1)
        for layer in reversed(range(self.num_layers)):
            d_inputs = []
            for k, d_h in enumerate(np.split(d_layer, self.directions, 2), layer * self.directions):
                d_x, d_parts, d_init_h[k], d_init_c[k] = passes[k].grad(
                    d_h, d_last_h[k], d_last_c[k]
                )
                d_inputs.append(d_x)
                for place, d_part in zip(self._parts(d_w, k), d_parts, strict=True):
                    place[:] = d_part
            d_layer = np.sum(d_inputs, 0) * (reserve.data[layer - 1] if layer else 1)
        return d_layer.swapaxes(0, 1), d_init_h, d_init_c, d_w

    def _passes(
        self, input: LoDTensor, init_h: LoDTensor, init_c: LoDTensor, w: LoDTensor, factors: Array
    ) -> list[_Pass]:
        passes: list[_Pass] = []
        x = input.data.swapaxes(0, 1)
        for layer in range(self.num_layers):
            if layer:
                x = np.concatenate([each.h for each in passes[-self.directions :]], 2)
                x = x * factors[layer - 1]
            for direction in range(self.directions):
                k, reverse = len(passes), direction == 1
                parts = self._parts(w.data, k)
                passes.append(_Pass(x, parts, init_h.data[k], init_c.data[k], reverse))
        return passes

    def _part_widths(self) -> list[int]:
        """Each part of W is a matrix of 4H rows. These are their widths, in order."""
        widths = [self.input_size] + [self.directions * self.hidden_size] * (self.num_layers - 1)
        weights = [n for width in widths for n in [width, self.hidden_size] * self.directions]
        return weights + [1] * len(weights)

    def _parts(self, w: Array, k: int) -> list[Array]:
        """Views of the two weights and the two biases of pass k."""
        rows = 4 * self.hidden_size
        parts = np.split(w, list(accumulate(rows * n for n in self._part_widths()))[:-1])
        weights, biases = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        own = slice(2 * k, 2 * k + 2)
        return [part.reshape(rows, -1) for part in weights[own] + biases[own]]

    def _dropout_factors(self, input: LoDTensor) -> Array:
        steps, batch, _ = input.shape
        shape = (self.num_layers - 1, batch, steps, self.directions * self.hidden_size)
        if self.is_test or not self.dropout_prob:
            return np.ones(shape, input.dtype)
        draws = Engine(max(self.seed, 0)).uniform(int(np.prod(shape)), np.dtype("float32"))
        scale = 1 / (1 - self.dropout_prob) if self.dropout_prob < 1 else 0
        return ((draws >= self.dropout_prob) * scale).reshape(shape).astype(input.dtype)
