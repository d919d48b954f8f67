"""What a recorder reports: one event for each op that ran, forward or backward."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.errors import ReffluidError
from ..core.operator import Operator
from ..core.source import Site
from ..core.values import Array, LoDTensor, RankTable, SparseRows, TensorArray
from ..core.variable import GRAD_SUFFIX
from ..reference.frame import Binding, Frame
from .owners import Owners


@dataclass(frozen=True, eq=False)
class Turn:
    """One step of one execution of a loop."""

    loop: Operator
    kind: str
    """DynamicRNN, StaticRNN or While."""
    step: int
    table: RankTable | None
    running: tuple[int, ...]
    """In a DynamicRNN, the batch's sequences that have this step, in rank order."""

    def __str__(self) -> str:
        return f"step {self.step} of the {self.kind} opened on line {self.loop.site.line}"


@dataclass(frozen=True)
class Part:
    """A tensor, and for each of its rows the sequence of the fed batch, if it has one."""

    tensor: LoDTensor
    sequences: Array | None
    slot: int | None = None
    """Where in a tensor array it is."""

    def matrix(self) -> Array:
        """The numbers, with each row flat. A vector that is not a batch is one row."""
        data = self.tensor.data
        if data.ndim < 2 and self.sequences is None:
            return data.reshape(1, data.size)
        return data.reshape(len(data), math.prod(data.shape[1:]))


@dataclass(frozen=True, eq=False)
class Seen:
    """A value that an op read or wrote, or the gradient of one."""

    variable: str
    binding: Binding = field(repr=False)
    """The forward value, also for a gradient. It is the same object wherever that value is seen."""
    owners: Owners = field(repr=False)
    gradient: Any = field(default=None, repr=False)
    stopped: bool = False
    """Whether this is a gradient that goes no further, because its variable is off the path."""
    shares: int = 1
    """For a gradient that an op receives, how many ops' results were added up to give it."""

    @property
    def name(self) -> str:
        return self.variable if self.gradient is None else self.variable + GRAD_SUFFIX

    @property
    def value(self) -> Any:
        """A LoDTensor, sparse rows, a rank table or a tensor array. A gradient has its LoD."""
        forward = self.binding.value
        return _like(forward, forward if self.gradient is None else self.gradient)

    @property
    def data(self) -> Array | None:
        """The numbers of a tensor or of sparse rows, read-only. None for the other kinds."""
        value = self.value
        if not isinstance(value, LoDTensor | SparseRows):
            return None
        data = value.data.view() if isinstance(value, LoDTensor) else value.to_dense()
        data.flags.writeable = False
        return data

    @property
    def sequences(self) -> Array | None:
        """For each row of a tensor, the sequence of the fed batch that it belongs to."""
        return self.owners.of_rows(self.binding.value)

    def parts(self) -> Iterator[Part]:
        """A tensor, the held rows of sparse rows, or each written slot of an array."""
        value, forward = self.value, self.binding.value
        if isinstance(value, LoDTensor):
            yield Part(value, self.sequences)
        elif isinstance(value, SparseRows):
            yield Part(LoDTensor(value.rows), None)
        elif isinstance(value, TensorArray):
            originals = dict(forward.items())
            for slot, held in value.items():
                original = originals.get(slot)
                yield Part(_like(original, held), self.owners.of_rows(original), slot)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.data is None:
            raise TypeError(f"{self.name} is {self.value}, not a tensor")
        return np.array(self.data, dtype)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.value}>"


@dataclass(eq=False)
class Event:
    """An op that ran. Going backward, its inputs and outputs are gradients."""

    index: int
    operator: Operator
    position: tuple[Turn, ...]
    """The loops around it, outermost first. A backward event has those of its forward event."""
    frame: Frame = field(repr=False)
    inputs: tuple[Seen, ...] = ()
    outputs: tuple[Seen, ...] = ()
    forward: "Event | None" = None
    """For a backward event, the event that it differentiates."""
    error: ReffluidError | None = None

    @property
    def is_backward(self) -> bool:
        return self.forward is not None

    @property
    def type(self) -> str:
        return self.operator.type if self.forward is None else f"{self.forward.type}_grad"

    @property
    def site(self) -> Site:
        return self.operator.site

    @property
    def steps(self) -> tuple[int, ...]:
        return tuple(turn.step for turn in self.position)

    @property
    def where(self) -> str:
        """As in an error: the user's line, and the step of each loop, innermost first."""
        return ", ".join([str(self.site), *(f"at {turn}" for turn in reversed(self.position))])

    def __getitem__(self, name: str) -> Seen:
        """The output, or else the input, called `name`."""
        return {seen.name: seen for seen in (*self.inputs, *self.outputs)}[name]

    def __repr__(self) -> str:
        return f"<event {self.index}: {self.type} at {self.where}>"


def _like(forward: Any, gradient: Any) -> Any:
    if isinstance(gradient, np.ndarray | np.generic):
        is_tensor = isinstance(forward, LoDTensor)
        return forward.with_data(gradient) if is_tensor else LoDTensor(np.asarray(gradient))
    return gradient
