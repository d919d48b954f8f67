"""Cells, which define one step of a recurrence, and `rnn`, which runs one over a padded batch."""

import numbers
from typing import Any

from ...core.errors import ProgramError
from ...core.types import FLOAT64
from ...core.variable import Variable
from ._control import variables_in
from ._padding import choose, step_mask, swap_time_and_batch
from ._units import BasicGRUUnit, BasicLSTMUnit, Function
from .creation import fill_constant_batch_size_like
from .shaping import reverse
from .static_rnn import StaticRNN
from .utils import assert_same_structure, flatten, map_structure, pack_sequence_as

__all__ = ["GRUCell", "LSTMCell", "RNNCell"]


class RNNCell:
    """Subclass it and define `call`; also `state_shape`, if first states are to be made for you."""

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Add the ops of one step, and return (outputs, new states). All may be nested."""
        raise NotImplementedError(f"{type(self).__name__} must define call(inputs, states).")

    def __call__(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        return self.call(inputs, states, **kwargs)

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = "float32",
        init_value: float = 0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, with the batch size that `batch_ref` has at `batch_dim_idx`.

        `shape` is a list of sizes or a nest of such lists, and defaults to `state_shape`. `dtype`
        is one for all or a nest like it; None stands for `state_dtype`.
        """
        reference = variables_in(batch_ref, "batch_ref")[0]
        shapes = _shapes(self.state_shape if shape is None else shape)
        dtypes = flatten(self._declared_dtype() if dtype is None else dtype)
        dtypes = pack_sequence_as(
            shapes, dtypes * len(flatten(shapes)) if len(dtypes) == 1 else dtypes
        )
        return map_structure(
            lambda shape, dtype: fill_constant_batch_size_like(
                reference, shape.sizes, dtype, init_value, batch_dim_idx
            ),
            shapes,
            dtypes,
        )

    @property
    def state_shape(self) -> Any:
        """The shape of each state, with or without -1 for the batch, nested as the states are."""
        raise NotImplementedError(
            f"{type(self).__name__} must define state_shape, or be given its initial states."
        )

    @property
    def state_dtype(self) -> Any:
        """The dtype of all states, or of each."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_dtype.")

    def _declared_dtype(self) -> Any:
        return "float32" if type(self).state_dtype is RNNCell.state_dtype else self.state_dtype


class _Shape:
    """A list of sizes that is a leaf of its nest."""

    def __init__(self, sizes: Any) -> None:
        self.sizes = list(sizes) if sizes and sizes[0] == -1 else [-1, *sizes]


def _shapes(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _shapes(child) for key, child in nest.items()}
    if not isinstance(nest, list | tuple):
        raise ProgramError(f"{nest!r} is not a state's shape.", fix="give a list of sizes.")
    if all(isinstance(size, numbers.Integral) for size in nest):
        return _Shape(nest)
    children = list(map(_shapes, nest))
    return type(nest)(*children) if hasattr(nest, "_fields") else type(nest)(children)


class GRUCell(RNNCell):
    """`contrib.layers.BasicGRUUnit` as a cell. Its state and its output are the hidden state."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Function | None = None,
        activation: Function | None = None,
        dtype: Any = "float32",
        name: str = "GRUCell",
    ) -> None:
        self.hidden_size = hidden_size
        self.gru_unit = BasicGRUUnit(
            name, hidden_size, param_attr, bias_attr, gate_activation, activation, dtype
        )

    def call(self, inputs: Any, states: Any) -> tuple[Any, Any]:  # type: ignore[override]
        variables_in([inputs, states], "the arguments of a GRUCell")
        hidden = self.gru_unit(inputs, states)
        return hidden, hidden

    @property
    def state_shape(self) -> list[int]:
        return [self.hidden_size]


class LSTMCell(RNNCell):
    """`contrib.layers.BasicLSTMUnit` as a cell. Its states are [hidden, cell]."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Function | None = None,
        activation: Function | None = None,
        forget_bias: float = 1.0,
        dtype: Any = "float32",
        name: str = "LSTMCell",
    ) -> None:
        self.hidden_size = hidden_size
        activations = gate_activation, activation
        self.lstm_unit = BasicLSTMUnit(
            name, hidden_size, param_attr, bias_attr, *activations, forget_bias, dtype
        )

    def call(self, inputs: Any, states: Any) -> tuple[Any, Any]:  # type: ignore[override]
        if len(variables_in(states, "the states of an LSTMCell")) != 2:
            raise ProgramError("an LSTMCell has two states.", fix="pass [hidden, cell].")
        hidden, cell = self.lstm_unit(inputs, *states)
        return hidden, [hidden, cell]

    @property
    def state_shape(self) -> list[list[int]]:
        return [[self.hidden_size], [self.hidden_size]]


def rnn(
    cell: RNNCell,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Variable | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Run `cell` over `inputs` [batch, steps, ...], and return (outputs, final states).

    With `time_major`, inputs and outputs are [steps, batch, ...]. Past `sequence_length` the
    states stay as they are, but the outputs are whatever the cell makes of the padding.
    As in Fluid, `stop_gradient` is cleared on the initial states. `kwargs` go to the cell.
    """
    first = variables_in(inputs, "the inputs of rnn")[0]
    if initial_states is None:
        precision = {"dtype": "float64"} if first.var_type.dtype == FLOAT64 else {}
        options: dict[str, Any] = {"batch_dim_idx": 1 if time_major else 0, **precision}
        initial_states = cell.get_initial_states(batch_ref=inputs, **options)
    first_states = variables_in(initial_states, "the initial states of rnn")
    for state in first_states:
        state.stop_gradient = False
    steps = inputs if time_major else map_structure(swap_time_and_batch, inputs)
    masks = []
    if sequence_length is not None:
        masks = [step_mask(sequence_length, flatten(steps)[0], first_states[0].dtype)]
    if is_reverse:
        steps, masks = map_structure(_backwards, (steps, masks))

    loop = StaticRNN()
    with loop.step():
        step, masks = map_structure(loop.step_input, (steps, masks))
        states = map_structure(loop.memory, initial_states)
        outputs, new_states = cell.call(step, map_structure(lambda v: v, states), **kwargs)
        assert_same_structure(states, new_states, check_types=False)
        if masks:
            new_states = map_structure(lambda *pair: choose(masks[0], *pair), new_states, states)
        map_structure(loop.update_memory, states, new_states)
        loop.output(*flatten((outputs, new_states)))
    outputs, states = pack_sequence_as((outputs, new_states), flatten(loop()))

    final_states = map_structure(lambda history: history[-1], states)
    outputs = map_structure(_backwards, outputs) if is_reverse else outputs
    return outputs if time_major else map_structure(swap_time_and_batch, outputs), final_states


def _backwards(x: Variable) -> Variable:
    return reverse(x, [0])
