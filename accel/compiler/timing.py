"""Adds up, in a Report, the time of each instruction and of each op that fell back."""

import contextlib
import time
from collections.abc import Iterator

from reffluid.core.backend import Cost
from reffluid.core.operator import Operator

from .listing import described
from .plan import Instruction


class Timing:
    def __init__(self, costs: dict[object, Cost]) -> None:
        self._costs, self._accounted = costs, 0.0

    def __call__(self, instruction: Instruction, seconds: float, flops: float) -> None:
        if instruction not in self._costs:
            operators = tuple(origin.operator for origin in instruction.origins)
            is_gradient = any(origin.is_gradient for origin in instruction.origins)
            self._costs[instruction] = Cost(described(instruction), operators, is_gradient)
        self._add(self._costs[instruction], seconds, flops)

    @contextlib.contextmanager
    def of_fallback(self, operator: Operator) -> Iterator[None]:
        """A loop on the reference is not charged for what its body has been charged for."""
        began, before = time.perf_counter(), self._accounted
        yield
        own = time.perf_counter() - began - (self._accounted - before)
        cost = Cost(f"{operator.type}, on the reference", (operator,))
        self._add(self._costs.setdefault(operator, cost), own, 0)

    def _add(self, cost: Cost, seconds: float, flops: float) -> None:
        cost.times += 1
        cost.seconds += seconds
        cost.flops += flops
        self._accounted += seconds
