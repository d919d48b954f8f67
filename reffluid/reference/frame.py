"""Names and what they are bound to, during one run."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from ..core.block import Block
from ..core.variable import Variable


@dataclass(frozen=True, eq=False)
class Binding:
    """One value that a variable has had. Writing to a variable makes a new binding.

    The tape remembers bindings, not names, so overwriting cannot disturb a gradient. A gradient
    on its way back is a binding too, of no variable.
    """

    variable: Variable | None
    value: Any
    serial: int = field(default_factory=itertools.count().__next__)


class Frame:
    """The variables of one execution of a block. Each turn of a loop has a fresh frame."""

    def __init__(self, block: Block, parent: "Frame | None" = None) -> None:
        self.block = block
        self.parent = parent
        self.bindings: dict[str, Binding] = {}

    def owner(self, name: str) -> "Frame":
        """The frame of the block that declares `name`."""
        frame = self
        while frame.parent is not None and name not in frame.block.vars:
            frame = frame.parent
        return frame

    def bind(self, name: str, value: Any) -> Binding:
        owner = self.owner(name)
        binding = owner.bindings[name] = Binding(owner.block.var(name), value)
        return binding
