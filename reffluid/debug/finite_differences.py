"""Derivatives by finite differences, which use the forward rules only.

`stop_gradient` says that a value counts as a constant. So the program runs once as it is, and in
the nudged runs each stopped variable takes the values that it had then. The same holds integers and
conditions still, so that every run takes the same turns and branches.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..core.backend import Run
from ..core.operator import Operator
from ..core.values import Array, LoDTensor, Value
from ..reference.frame import Binding, Frame
from ..reference.interpreter import Interpreter

STEP = 1e-6


@dataclass(frozen=True)
class Slope:
    """The slope of the objective along one direction, on either side of the point."""

    before: float
    after: float

    @property
    def central(self) -> float:
        return (self.before + self.after) / 2


class Differences:
    """The sum that a run's `backward` op, in block 0, differentiates. The scope is only read."""

    def __init__(self, run: Run, backward: Operator) -> None:
        self._run, self._backward = run, backward
        first = _Forward(run, backward, None)
        self.objective, self._constants = first.objective(), first.constants

    def start_of(self, name: str) -> LoDTensor:
        """The value of a feed or a parameter."""
        value = self._run.feeds.get(name) or self._run.scope.read(name)
        assert isinstance(value, LoDTensor)
        return value

    def slope(self, name: str, direction: Array, step: float = STEP) -> Slope:
        start = self.start_of(name)

        def moved(distance: float) -> float:
            feeds = {**self._run.feeds, name: start.with_data(start.data + distance * direction)}
            run = replace(self._run, feeds=feeds)
            return _Forward(run, self._backward, self._constants).objective()

        return Slope((self.objective - moved(-step)) / step, (moved(step) - self.objective) / step)


class _Forward(Interpreter):
    """Runs up to the `backward` op, and notes the constants, or else replays those that it got."""

    def __init__(
        self, run: Run, backward: Operator, constants: Mapping[str, deque[Value]] | None
    ) -> None:
        super().__init__(run)
        self.backward, self.is_replay = backward, constants is not None
        self.constants: dict[str, deque[Value]] = defaultdict(deque)
        self.constants.update({name: values.copy() for name, values in (constants or {}).items()})

    def write(self, frame: Frame, name: str, value: Value) -> Binding:
        is_stopped = frame.owner(name).block.var(name).stop_gradient
        if is_stopped or (isinstance(value, LoDTensor) and value.dtype.kind != "f"):
            if self.is_replay:
                value = self.constants[name].popleft()
            else:
                self.constants[name].append(value)
        return super().write(frame, name, value)

    def objective(self) -> float:
        for name, value in self.run.feeds.items():
            self.write(self.top, name, value)
        with np.errstate(all="ignore"):
            for operator in self.top.block.ops[: self.backward.idx]:
                self.run_op(operator, self.top)
            terms = [self._data(name) for name in self.backward.input("Targets")]
            for k, name in zip(
                self.backward.record.seeded, self.backward.input("Seeds"), strict=True
            ):
                terms[k] = terms[k] * self._data(name)
            return float(sum(term.sum() for term in terms))

    def _data(self, name: str) -> Array:
        return self.read(self.top, name).value.data.astype(np.float64)
