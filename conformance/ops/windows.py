"""What the strategies of the ops over images share: images, and where their windows go."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reffluid.core.variable import Variable

from ..draw import Draw
from .declaring import declared_as

_LONGEST_SIDE = {
    2: {"small": 3, "edges": 17, "large": 24},
    3: {"small": 2, "edges": 4, "large": 6},
}


@dataclass(frozen=True)
class Windows:
    sizes: list[int]
    kernels: list[int]
    strides: list[int]
    dilations: list[int]
    padding: str | list[int]
    data_format: str


def windows(d: Draw, dimensions: int, dilated: bool = False) -> Windows:
    """Windows that fit their image, whichever way it is padded."""
    axes, most = range(dimensions), 3 if dimensions == 2 else 2
    kernels = [d.choice(2, 1, most) for _ in axes]
    strides = [d.choice(1, 2, 1, 3) for _ in axes] if d.flag() else [1] * dimensions
    dilations = [d.choice(1, 2) for _ in axes] if dilated and d.flag() else [1] * dimensions
    sizes = [
        dilation * (kernel - 1) + d.integer(1, _LONGEST_SIDE[dimensions][d.scale])
        for kernel, dilation in zip(kernels, dilations, strict=True)
    ]
    even, uneven = (d.rng.integers(0, 3, ends * dimensions).tolist() for ends in (1, 2))
    padding = d.choice([0] * dimensions, even, uneven, "SAME", "VALID")
    spatial = "DHW"[-dimensions:]
    data_format = d.choice(f"NC{spatial}", f"N{spatial}C", f"NC{spatial}")
    return Windows(sizes, kernels, strides, dilations, padding, data_format)


def sides(d: Draw, dimensions: int = 2) -> list[int]:
    return [d.integer(1, _LONGEST_SIDE[dimensions][d.scale] + 1) for _ in range(dimensions)]


def images(d: Draw, channels: int, sizes: Sequence[int], data_format: str = "NCHW") -> Variable:
    """A few images, or none, and sometimes in sequences."""
    shape = [*sizes, channels] if data_format.endswith("C") else [channels, *sizes]
    lengths: Any = d.choice((), (), (), [[2, 0, 1]], [[2], [1, 1]])
    batch = [] if lengths else [d.choice(2, 1, 3, 4, 2, 1, 3, 0)]
    return d.floats(*batch, *shape, lengths=lengths)


def channelled(d: Draw, channels: int, layout: str = "NCHW") -> Variable:
    """Like `images`, with from no axes to three besides the batch and the channels."""
    count = d.choice(2, 0, 1, 2, 3)
    return images(d, channels, sides(d, max(count, 2))[:count], layout)


def misdeclared(d: Draw, fed: Sequence[int], declared: Sequence[int]) -> Variable:
    """Images that only a run can reject. Both shapes are without the batch."""
    return declared_as(d.floats(d.small(), *fed), -1, *declared)
