"""What the steps of one launch share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from reffluid.core.types import INT32
from reffluid.core.values import Array

from ..compiler.plan import Instruction
from ..compiler.runtime import BadData
from .device import Device, DeviceBuffer
from .workspace import STATUS


class State:
    def __init__(
        self, device: Device, sizes: Sequence[int], allocate: Callable[[int], DeviceBuffer]
    ) -> None:
        self.device, self.queue, self.sizes, self.allocate = device, device.queue, sizes, allocate
        self.memory: dict[int, Any] = {}
        """By number: a buffer, or the host's own object for a tensor array or a loop's turns."""
        self.given: dict[int, Array] = {}
        """The feeds and tables, as the host has them."""
        self.known: dict[DeviceBuffer, int] = {}
        """The buffers of one integer whose value the host has read, or has worked out too."""
        self.word = 0
        """The word of the status that kernels read. One that can fail writes the other."""
        self.is_checked = True
        self.effort = 0.0
        """Roughly, the launches that generated kernels would have saved."""
        self.timings: dict[Instruction, list[float]] = defaultdict(lambda: [0.0, 0.0])

    def after_a_check(self) -> None:
        self.word, self.is_checked = 1 - self.word, False

    def require_success(self) -> None:
        """Waits for the device, if any kernel could have failed since the last time."""
        if not self.is_checked:
            if self.device.download(self.memory[STATUS], 2, INT32).any():
                raise BadData
            self.is_checked = True

    def read(self, buffer: DeviceBuffer, dtype: np.dtype, offset: int) -> int:
        self.require_success()
        return int(self.device.download(buffer, 1, dtype, offset)[0])


Step = Callable[[State], None]
RowStep = Callable[[State, int, int], None]
"""Is also given the first and the last row."""
