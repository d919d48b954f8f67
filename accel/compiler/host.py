"""What the host works out before each run: sizes, index tables, and conditions on them.

All of it follows from the inputs' shapes and LoD, never from their data, so a plan can be
launched whole.
"""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from reffluid.core.values import LoDTensor


class GuardFailed(Exception):
    """This run's sizes are not the kind that the plan was made for."""


def require(condition: object) -> None:
    if not condition:
        raise GuardFailed


@dataclass(frozen=True, eq=False)
class Host:
    """`function(*arguments)`, to be computed for each run. An argument may be another Host.

    `host` makes no two that are alike, so they compare in one step, however deep they go.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def part(self, name: str) -> "Host":
        return host(getattr, self, name)


_made: weakref.WeakValueDictionary[object, Host] = weakref.WeakValueDictionary()
_making = threading.RLock()


def host(function: Callable[..., Any], *arguments: Any) -> Host:
    floats = [repr(x) for x in arguments if isinstance(x, float)]  # 0.0 is neither -0.0 nor 0
    with _making:
        return _made.setdefault((function, arguments, *floats), Host(function, arguments))


INPUTS = host(list)
"""The region's input values."""

LANES = host(object)
"""The runtime's choice of how many lanes to deal a number of sequences into."""

LaneChooser = Callable[[int], int]


class HostProgram:
    """Some Hosts, put in order once so that each run computes each of them once."""

    def __init__(self, wanted: Iterable[Host]) -> None:
        self._values: list[Any] = [None, None]
        self._slot_of = {INPUTS: 0, LANES: 1}
        self._steps: list[tuple[int, Callable[..., Any], list[int]]] = []
        self._wanted = [self._slot(quantity) for quantity in wanted]

    def _slot(self, item: Any) -> int:
        if not isinstance(item, Host):
            self._values.append(item)
            return len(self._values) - 1
        pending = [item]  # sizes that follow from sizes can go deeper than Python's stack
        while item not in self._slot_of:
            arguments = pending[-1].arguments
            if new := [x for x in arguments if isinstance(x, Host) and x not in self._slot_of]:
                pending += new[::-1]
            elif (ready := pending.pop()) not in self._slot_of:
                self._add(ready, [self._slot(x) for x in arguments])
        return self._slot_of[item]

    def _add(self, item: Host, arguments: list[int]) -> None:
        if item.function is int and not isinstance(item.arguments[0], Host):
            self._slot_of[item] = arguments[0]
        else:
            self._slot_of[item] = slot = self._slot(None)
            self._steps.append((slot, item.function, arguments))

    def readers_of_inputs(self) -> list[tuple[Callable[..., Any], list[Any]]]:
        """Each function that is given INPUTS, with its other arguments, or None for a Host."""
        return [
            (function, [self._values[slot] for slot in arguments if slot])
            for _, function, arguments in self._steps
            if 0 in arguments
        ]

    def evaluate(self, inputs: Sequence[LoDTensor], lanes: LaneChooser) -> list[Any]:
        values = self._values.copy()
        values[:2] = inputs, lanes
        for slot, function, arguments in self._steps:
            values[slot] = function(*[values[argument] for argument in arguments])
        return [values[slot] for slot in self._wanted]


@dataclass(frozen=True)
class Extent:
    """A count that differs from run to run: a row space.

    With a `packing`, it counts the rows of all steps of a scan, and a step owns a range of them.
    With `segments` too, it counts rows of sequences, one sequence for each row of the scan.
    With `used`, it is only the room for rows, and that node says how many of them there are.
    """

    count: Host
    label: str = field(compare=False)
    packing: Host | None = None
    segments: Host | None = None
    used: Any = None


@dataclass(frozen=True)
class Size:
    """A whole number times one or more extents."""

    factor: int
    extents: tuple[Extent, ...]

    def __str__(self) -> str:
        factor = [] if self.factor == 1 else [str(self.factor)]
        return "*".join([*factor, *(extent.label for extent in self.extents)])


Dim = int | Size

LONGEST_LABEL = 120


def open_size(count: Host, label: str, **stepping: Any) -> Size:
    if len(label) > LONGEST_LABEL:  # labels are made of labels
        label = f"{label[: LONGEST_LABEL // 2]}...{label[-LONGEST_LABEL // 4 :]}"
    return Size(1, (Extent(count, label, **stepping),))


def product(dims: Iterable[Dim]) -> Dim:
    sizes = [dim if isinstance(dim, Size) else Size(dim, ()) for dim in dims]
    factor = math.prod(size.factor for size in sizes)
    extents = tuple(extent for size in sizes for extent in size.extents)
    return Size(factor, extents) if extents else factor


def stepping(dim: Dim) -> Extent | None:
    """The extent through which `dim` depends on the step of a scan or of a search, if it does."""
    extents = dim.extents if isinstance(dim, Size) else ()
    return next((extent for extent in extents if extent.packing or extent.used), None)


def room_for(dim: Dim) -> Dim:
    """`dim`, with all its rows counted as used."""
    if isinstance(dim, int):
        return dim
    return Size(dim.factor, tuple(replace(extent, used=None) for extent in dim.extents))


def varying_axes(shape: Sequence[Dim]) -> int:
    """The number of axes up to the last one whose size varies."""
    return max((axis + 1 for axis, dim in enumerate(shape) if isinstance(dim, Size)), default=0)


def value_of(dim: Dim) -> Host:
    if isinstance(dim, int):
        return host(int, dim)
    counts = [extent.count for extent in dim.extents]
    return counts[0] if (dim.factor, len(counts)) == (1, 1) else host(_times, dim.factor, *counts)


def dim_of(value: Host) -> Dim:
    """Undoes `value_of`, for a size that does not depend on a step."""
    if value.function is int and isinstance(value.arguments[0], int):
        return value.arguments[0]
    factor, *counts = value.arguments if value.function is _times else (1, value)
    return Size(factor, tuple(Extent(count, "size") for count in counts))


def _times(*numbers: int) -> int:
    return math.prod(numbers)
