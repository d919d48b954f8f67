"""Where something went wrong, in the user's terms: line, op, loop step and sequence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core import lod as lods
from ..core.operator import Operator, OpRole
from ..core.pseudocode import kind_of
from ..core.source import Site
from ..core.values import Array, LoDTensor
from .events import Turn


@dataclass(frozen=True)
class Location:
    """Steps and sequences count from 0, and sequences are numbered as they were fed."""

    operator: Operator
    is_backward: bool = False
    position: tuple[Turn, ...] = ()
    sequences: tuple[int, ...] = ()
    """All that are affected, with the one that `element` belongs to first."""
    element: tuple[int, ...] = ()
    offset: int | None = None
    """How far into its innermost sequence the element's row is."""

    @property
    def site(self) -> Site:
        return self.operator.site

    @property
    def op(self) -> str:
        """The op's type, with `_grad` if it is going backward."""
        return self.operator.type + "_grad" * self.is_backward

    @property
    def sequence(self) -> int | None:
        return self.sequences[0] if self.sequences else None

    @property
    def step(self) -> int | None:
        """That of the innermost loop; outside loops, the place within the sequence."""
        return self.position[-1].step if self.position else self.offset

    def at(self, tensor: LoDTensor, marked: Array, owners: Array | None) -> "Location":
        """Narrowed to a marked element: of those in sequences, one that time reaches first."""
        elements = np.argwhere(np.atleast_1d(marked))
        rows, best, offset = elements[:, 0], 0, None
        if tensor.lod:
            starts = np.array(tensor.lod[-1])
            offsets = rows - starts[np.searchsorted(starts, rows, side="right") - 1]
            is_reversed = self.is_backward != bool(self.operator.attrs.get("is_reverse"))
            best = int(offsets.argmax() if is_reversed else offsets.argmin())
            offset = int(offsets[best])
        sequences: list[int] = []
        if owners is not None and len(owners) == len(np.atleast_1d(marked)):
            sequences = [int(owners[rows[best]]), *np.unique(owners[rows]).tolist()]
        element = tuple(elements[best].tolist()[: marked.ndim])
        return replace(
            self, sequences=tuple(dict.fromkeys(sequences)), element=element, offset=offset
        )

    @property
    def what(self) -> str:
        name = self.op if self.operator.sub_block is None else f"the {kind_of(self.operator)}"
        if self.is_backward or self.operator.type == "backward":
            return f"{name}, in the backward pass"
        is_update = self.operator.role & OpRole.Optimize
        return f"{name}, in the {'update' if is_update else 'forward pass'}"

    def lines(self) -> Iterator[str]:
        parts = [str(self.site), *(f"at {turn}" for turn in reversed(self.position))]
        if self.sequences:
            is_step = self.offset is not None and not self.position
            others = f" (also in {lods.abridge(self.sequences[1:])})" * (len(self.sequences) > 1)
            within = f"at step {self.offset} of" if is_step else "in"
            parts.append(f"{within} sequence {self.sequence}{others}")
        yield "  " + ", ".join(parts)
        if self.site.text:
            yield f"    {self.site.text}"
