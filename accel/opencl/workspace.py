"""Device memory for a plan: the numbers of its buffers, and the memory that runs take over."""

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np

from reffluid.core.types import FLOAT32
from reffluid.core.values import Array

from ..compiler.graph import ADDRESS
from ..compiler.host import Dim, Host, value_of
from ..compiler.plan import Buffer, Operand, Plan, Role, Slot, buffers_in
from .device import Device, DeviceBuffer
from .discovery import cl

NOTHING, STATUS = -1, -2
"""The numbers of a null pointer, and of the two words that say whether a kernel has failed."""

STAGED_BYTES = 1 << 18
"""Feeds and tables up to this size are sent together, in one transfer."""

MOST_TRIED = 128
"""A slot looks for room in so many buffers, the last to be made, before it gets its own."""


def temporary(which: int, stride: int, dtype: np.dtype = FLOAT32, offset: int = 0) -> Operand:
    """An operand in memory that its step supplies. The first is the runtime's scratch."""
    return Operand(Buffer(Role.SAVED, which, 0, stride, dtype), offset, stride, stride)


class Numbering:
    """Numbers the sizes that the host supplies, and the buffers. A slot keeps its own number."""

    def __init__(self, plan: Plan, device: Device) -> None:
        self.sizes: dict[Host, int] = {}
        self.by_role: dict[Role, list[tuple[int, Any]]] = {role: [] for role in Role}
        """The number and the source of each."""
        self.constants: dict[int, DeviceBuffer | None] = {NOTHING: None}
        self._device, self._first = device, len(plan.slots)
        self._numbers: dict[tuple[Any, ...], int] = {}
        buffers = {b for item in plan.forward + plan.gradient for b in buffers_in(item)}
        on_device = {b.source for b in buffers if b.role == Role.WORK and b.dtype != ADDRESS}
        self.slots = [(k, slot) for k, slot in enumerate(plan.slots) if k in on_device]
        self.slot_rows = np.array([self.size(slot.rows) for _, slot in self.slots], np.intp)
        self.row_bytes = np.array([slot.row_bytes for _, slot in self.slots], np.int64)

    def size(self, dim: Dim | Host) -> int:
        wanted = dim if isinstance(dim, Host) else value_of(dim)
        return self.sizes.setdefault(wanted, len(self.sizes))

    def number(self, buffer: Buffer | None) -> int:
        if buffer is None:
            return NOTHING
        if (role := buffer.role) == Role.WORK:
            return buffer.source
        source = buffer.source
        if role == Role.CONSTANT:
            with np.errstate(over="ignore"):
                source = np.array(source, buffer.dtype).tobytes()
        if (role, source) not in self._numbers:
            number = self._numbers[role, source] = self._first + len(self._numbers)
            self.by_role[role].append((number, source))
            if role == Role.CONSTANT:
                self.constants[number] = self._device.constant(source)
        return self._numbers[role, source]


class Workspace:
    """The buffers of a plan's slots and uploads. They only grow, so most runs allocate nothing."""

    def __init__(self, device: Device, numbering: Numbering) -> None:
        self._device, self._numbering = device, numbering
        self.memory: dict[int, DeviceBuffer] = {}
        self.size = 0
        self._room = np.full(len(numbering.slots), -1)
        self._places: dict[int, tuple[int, int]] = {}
        self._staging = np.zeros(0, np.uint8)
        self._staged: DeviceBuffer = None
        self._sending: Any = None  # to drop it would be to wait for it

    def make_room(self, sizes: Sequence[int]) -> None:
        numbering = self._numbering
        # As floats, which are exact for all that fits, and do not wrap around for the rest.
        needs = np.array(sizes, np.float64)[numbering.slot_rows] * numbering.row_bytes
        if (needs > self._room).any():
            is_growing = (needs > self._room) & (self._room >= 0)
            self._share_out(np.where(is_growing, needs + needs // 4, np.maximum(needs, self._room)))

    def _share_out(self, needs: Array) -> None:
        """Slots that are never needed at the same time may share a buffer. The largest go first."""
        slots, self._room = self._numbering.slots, np.full(len(needs), -1)
        for number, _ in slots:
            self.memory.pop(number, None)
        self._device.make_way(int(needs.sum()))
        shared: list[tuple[DeviceBuffer, int]] = []
        busy: list[list[int]] = []  # the items at which each is taken and is free again, in turn
        room = needs.copy()
        for k in np.argsort(-needs, kind="stable").tolist():
            number, slot = slots[k]
            tried = range(len(busy))[-MOST_TRIED:]
            at = next((at for at in tried if _is_free(busy[at], slot)), len(busy))
            if at == len(busy):
                shared.append((self._device.allocate(int(needs[k])), int(needs[k])))
                busy.append([])
            place = bisect.bisect(busy[at], slot.first)
            busy[at][place:place] = slot.first, slot.last + 1
            self.memory[number], room[k] = shared[at]
        self._room, self.size = room, sum(size for _, size in shared)

    def send(self, arrays: dict[int, Array]) -> None:
        """Begin the one transfer of these small arrays."""
        places = self._places
        if not all(n in places and x.nbytes <= places[n][1] for n, x in arrays.items()):
            self._stage(arrays)
            places = self._places
        if self._sending is not None:
            self._sending.wait()
        staging = self._staging.data
        for number, array in arrays.items():
            start = places[number][0]
            staging[start : start + array.nbytes] = array.tobytes()
        queue = self._device.queue
        self._sending = cl.enqueue_copy(queue, self._staged, self._staging, is_blocking=False)

    def _stage(self, arrays: dict[int, Array]) -> None:
        alignment, places, end = self._device.found.mem_base_addr_align // 8, {}, 0
        for number, array in arrays.items():
            _, before = self._places.get(number, (0, 0))
            size = max(before, (array.nbytes * 5 // 4 // alignment + 1) * alignment)
            places[number], end = (end, size), end + size
        self._staged = self._device.allocate(end, pooled=False)
        self._places, self._staging = places, np.zeros(end, np.uint8)
        for number, (start, size) in places.items():
            self.memory[number] = self._staged.get_sub_region(start, size)


def _is_free(changes: list[int], slot: Slot) -> bool:
    place = bisect.bisect(changes, slot.first)
    return place % 2 == 0 and (place == len(changes) or changes[place] > slot.last)


class CheckedWorkspace(Workspace):
    """Each buffer is by itself, of the exact size and full of NaN, so that a stray access shows."""

    def make_room(self, sizes: Sequence[int]) -> None:
        for (number, slot), rows in zip(
            self._numbering.slots, self._numbering.slot_rows, strict=True
        ):
            self.memory[number] = poisoned(self._device, sizes[rows] * slot.row_bytes)

    def send(self, arrays: dict[int, Array]) -> None:
        self.memory |= {n: self._device.upload(x, pooled=False) for n, x in arrays.items()}


def poisoned(device: Device, size: int) -> DeviceBuffer:
    buffer = device.allocate(size, pooled=False)
    device.fill(buffer, 0xFF, 0, size)
    return buffer
