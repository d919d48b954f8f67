"""Steps on the tape for values that a control op moves between variables, without an op.

Each is linear, so the gradient of its gradient is the move itself.
"""

from collections.abc import Sequence

import numpy as np

from ..core.values import Gradient
from .frame import Binding
from .tape import Gradients, Step


class Move(Step):
    def __init__(self, inputs: Sequence[Binding], outputs: Sequence[Binding]) -> None:
        self.inputs, self.outputs = inputs, outputs


class Copy(Move):
    """The one output is the one input."""

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        return d_outputs

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        return [None, *dd_inputs]


class Stack(Move):
    """The one output holds the inputs along a new axis 0."""

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        return _apart(d_outputs[0], self.inputs)

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        return [*[None] * len(self.inputs), _together(dd_inputs, self.outputs[0])]


class Unstack(Move):
    """The outputs are the slices of the one input along axis 0."""

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        return [_together(d_outputs, self.inputs[0])]

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        return [None, *_apart(dd_inputs[0], self.outputs)]


def _apart(gradient: Gradient, parts: Sequence[Binding]) -> list[Gradient]:
    rows = zip(np.asarray(gradient), parts, strict=True)
    return [np.reshape(row, part.value.shape) for row, part in rows]


def _together(gradients: Sequence[Gradient], whole: Binding) -> Gradient:
    return np.array(gradients).reshape(whole.value.shape)
