"""One step of a GRU or an LSTM, built from ordinary ops, with parameters that it keeps."""

from collections.abc import Callable, Sequence
from typing import Any

from ...core import unique_name
from ...core.errors import ShapeError
from ...core.variable import Variable
from .._builder import Builder
from ..param_attr import ParamAttr
from .activations import sigmoid, tanh
from .arithmetic import elementwise_add, elementwise_mul, matmul
from .creation import fill_constant
from .shaping import concat, split

Function = Callable[[Variable], Variable]


def with_suffix(attr: Any, suffix: str) -> Any:
    """One attribute that serves several parameters must give each a name of its own."""
    attr = ParamAttr._to_attr(attr)
    return attr._but(name=attr.name + suffix) if attr and attr.name else attr


class _Unit:
    """Makes its parameters when first called, which is when the input's width is known."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Function | None = None,
        activation: Function | None = None,
        dtype: Any = "float32",
    ) -> None:
        self._name = unique_name.generate(f"{name_scope}/{type(self).__name__}")
        self._hidden_size = hidden_size
        self._param_attr, self._bias_attr, self._dtype = param_attr, bias_attr, dtype
        self._gate_activation = gate_activation or sigmoid
        self._activation = activation or tanh
        self._weights: list[Variable] = []
        self._biases: list[Variable | None] = []

    def __call__(self, *inputs: Variable, **named: Variable) -> Any:
        return self.forward(*inputs, **named)  # type: ignore[attr-defined]

    def full_name(self) -> str:
        return self._name

    def parameters(self, include_sublayers: bool = True) -> list[Variable]:
        return [*self._weights, *(bias for bias in self._biases if bias is not None)]

    def _build_once(self, input: Variable, products: Sequence[tuple[str, int]]) -> None:
        """A weight and a bias for each product: its name's suffix, and how many gates it gives."""
        if self._weights:
            return
        if len(input.shape) != 2 or input.shape[1] < 1:
            raise ShapeError(
                f"a cell's input must be [batch, width], with a known width, but is {input}.",
                fix="reshape it, giving the width as a number.",
            )
        builder, rows = Builder("", self._name), input.shape[1] + self._hidden_size
        for suffix, gates in products:
            attr = with_suffix(self._param_attr, suffix)
            self._weights.append(
                builder.weight(attr, [rows, gates * self._hidden_size], self._dtype)
            )
        for suffix, gates in products:
            attr = with_suffix(self._bias_attr, suffix)
            self._biases.append(builder.bias(attr, [gates * self._hidden_size], self._dtype))

    def _product(self, index: int, input: Variable, state: Variable) -> Variable:
        product = matmul(concat([input, state], 1), self._weights[index])
        bias = self._biases[index]
        return product if bias is None else elementwise_add(product, bias)


class BasicGRUUnit(_Unit):
    """Call it with (input, pre_hidden) for the new hidden state.

    reset, update = split(gate_activation([x, h] @ w_0 + b_0), 2)
    h = update * h + (1 - update) * activation([x, reset * h] @ w_1 + b_1)
    """

    def forward(self, input: Variable, pre_hidden: Variable) -> Variable:
        self._build_once(input, [("_gate", 2), ("_candidate", 1)])
        gates = self._gate_activation(self._product(0, input, pre_hidden))
        reset, update = split(gates, 2, 1)
        candidate = self._activation(self._product(1, input, reset * pre_hidden))
        return update * pre_hidden + (1 - update) * candidate


class BasicLSTMUnit(_Unit):
    """Call it with (input, pre_hidden, pre_cell) for the new (hidden, cell).

    keep, candidate, forget, show = split([x, h] @ w_0 + b_0, 4)
    c = c * gate_activation(forget + forget_bias) + gate_activation(keep) * activation(candidate)
    h = activation(c) * gate_activation(show)
    """

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Function | None = None,
        activation: Function | None = None,
        forget_bias: float = 1.0,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(
            name_scope, hidden_size, param_attr, bias_attr, gate_activation, activation, dtype
        )
        self._forget_bias = forget_bias

    def forward(
        self, input: Variable, pre_hidden: Variable, pre_cell: Variable
    ) -> tuple[Variable, Variable]:
        self._build_once(input, [("", 4)])
        gate, squash = self._gate_activation, self._activation
        keep, candidate, forget, show = split(self._product(0, input, pre_hidden), 4, 1)
        add, times = elementwise_add, elementwise_mul  # for Fluid's generated names
        forget = add(forget, fill_constant([1], self._dtype, self._forget_bias))
        cell = add(times(pre_cell, gate(forget)), times(gate(keep), squash(candidate)))
        return squash(cell) * gate(show), cell
