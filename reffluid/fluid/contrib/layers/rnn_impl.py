"""Stacks of GRU or LSTM units over a padded batch, in one direction or both.

Each direction is a stack of its own, and the two meet only in the output. States are
[num_layers * directions, batch, hidden_size], by layer and then by direction. Past
`sequence_length` they stay as they are. Dropout follows every layer, the last one too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ....core.errors import ProgramError
from ....core.variable import Variable
from ... import layers
from ...layers._padding import choose, step_mask, swap_time_and_batch
from ...layers._units import BasicGRUUnit, BasicLSTMUnit, Function, with_suffix
from ...layers.utils import flatten, pack_sequence_as

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]


def basic_gru(
    input: Variable,
    init_hidden: Variable | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Variable | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Function | None = None,
    activation: Function | None = None,
    dtype: Any = "float32",
    name: str = "basic_gru",
) -> tuple[Variable, ...]:
    """GRU layers over `input` [batch, steps, width]. Returns (output, last hidden states)."""

    def unit(scope: str, weight: Any, bias: Any) -> BasicGRUUnit:
        return BasicGRUUnit(scope, hidden_size, weight, bias, gate_activation, activation, dtype)

    stacks = _stacks(unit, name, num_layers, bidirectional, param_attr, bias_attr)
    network = _Network(stacks, hidden_size, dropout_prob, "downgrade_in_infer")
    return network.run(input, [init_hidden], sequence_length, batch_first)


def basic_lstm(
    input: Variable,
    init_hidden: Variable | None,
    init_cell: Variable | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Variable | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Function | None = None,
    activation: Function | None = None,
    forget_bias: float = 1.0,
    dtype: Any = "float32",
    name: str = "basic_lstm",
) -> tuple[Variable, ...]:
    """LSTM layers over `input` [batch, steps, width]. Returns (output, last hidden, last cell)."""

    def unit(scope: str, weight: Any, bias: Any) -> BasicLSTMUnit:
        activations = gate_activation, activation
        return BasicLSTMUnit(scope, hidden_size, weight, bias, *activations, forget_bias, dtype)

    stacks = _stacks(unit, name, num_layers, bidirectional, param_attr, bias_attr)
    network = _Network(stacks, hidden_size, dropout_prob, "upscale_in_train")
    return network.run(input, [init_hidden, init_cell], sequence_length, batch_first)


def _stacks(
    unit: Callable[[str, Any, Any], Any],
    name: str,
    num_layers: int,
    bidirectional: bool,
    param_attr: Any,
    bias_attr: Any,
) -> list[list[Any]]:
    """For each direction, its units from the bottom up."""
    if num_layers < 1:
        raise ProgramError(f"num_layers is {num_layers}.", fix="make it 1 or more.")
    directions = [("layers", "fw"), ("reverse_layers", "bw")][: 2 if bidirectional else 1]
    return [
        [
            unit(
                f"{name}_{scope}_{layer}",
                with_suffix(param_attr, f"_{tag}_w_{layer}"),
                with_suffix(bias_attr, f"_{tag}_b_{layer}"),
            )
            for layer in range(num_layers)
        ]
        for scope, tag in directions
    ]


@dataclass
class _Network:
    stacks: list[list[Any]]
    hidden_size: int
    dropout_prob: float | None
    dropout_implementation: str

    def run(
        self,
        input: Variable,
        first_states: Sequence[Variable | None],
        lengths: Variable | None,
        batch_first: bool,
    ) -> tuple[Variable, ...]:
        """`first_states` has an entry for each kind of state that a unit has. None is zeros."""
        x = swap_time_and_batch(input) if batch_first else input
        mask = None if lengths is None else step_mask(lengths, x, x.dtype)
        directions, depth = len(self.stacks), len(self.stacks[0])
        by_kind = [self._per_unit(state, x, depth * directions) for state in first_states]
        states = [list(of_unit) for of_unit in zip(*by_kind, strict=True)]
        out, states[::directions] = self._pass(self.stacks[0], x, mask, states[::directions])
        if directions == 2:
            mask = None if mask is None else layers.reverse(mask, [0])
            back, states[1::2] = self._pass(
                self.stacks[1], layers.reverse(x, [0]), mask, states[1::2]
            )
            out = layers.concat([out, layers.reverse(back, [0])], 2)
        last_states = [layers.stack(list(of_kind)) for of_kind in zip(*states, strict=True)]
        return swap_time_and_batch(out) if batch_first else out, *last_states

    def _per_unit(self, states: Variable | None, x: Variable, count: int) -> list[Variable]:
        shape = [-1, self.hidden_size]
        if states is None:
            return [layers.fill_constant_batch_size_like(x, shape, x.dtype, 0, 1)] * count
        states = layers.reshape(states, [count, *shape])
        return [states[unit] for unit in range(count)]

    def _pass(
        self, stack: list[Any], x: Variable, mask: Variable | None, states: list[list[Variable]]
    ) -> tuple[Variable, list[list[Variable]]]:
        """The top layer's output at every step, and each layer's last states."""
        loop = layers.StaticRNN()
        with loop.step():
            step = loop.step_input(x)
            running = None if mask is None else loop.step_input(mask)
            for unit, first_values in zip(stack, states, strict=True):
                old = [loop.memory(value) for value in first_values]
                new = flatten(unit(step, *old))
                if running is not None:
                    new = [choose(running, *pair) for pair in zip(new, old, strict=True)]
                for memory, value in zip(old, new, strict=True):
                    loop.update_memory(memory, value)
                loop.output(*new)
                step = self._dropped(new[0])
            loop.output(step)
        *histories, out = loop()
        return out, pack_sequence_as(states, [history[-1] for history in histories])

    def _dropped(self, x: Variable) -> Variable:
        if not self.dropout_prob:
            return x
        return layers.dropout(
            x, self.dropout_prob, dropout_implementation=self.dropout_implementation
        )
