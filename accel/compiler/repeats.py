"""The host's work for batches whose sizes are bound to come again."""

from collections.abc import Iterable, Sequence
from typing import Any

from reffluid.core.values import LoDTensor

from . import tables
from .host import Host, HostProgram, LaneChooser

MOST_REMEMBERED = 256
MOST_BYTES = 1 << 23


class RememberingHostProgram(HostProgram):
    """Remembers its results for inputs that have no LoD, or one sequence each.

    Those have few shapes. The lengths in a ragged batch hardly ever repeat, so they are not kept.
    """

    def __init__(self, wanted: Iterable[Host]) -> None:
        super().__init__(wanted)
        readers = self.readers_of_inputs()
        by_size = all(f in (tables.input_size, tables.input_offsets) for f, _ in readers)
        self._looked_at = sorted({arguments[0] for _, arguments in readers}) if by_size else None
        self._results: dict[object, list[Any]] = {}
        self._bytes = 0

    def evaluate(self, inputs: Sequence[LoDTensor], lanes: LaneChooser) -> list[Any]:
        values = [inputs[index] for index in self._looked_at or ()]
        if self._looked_at is None or any(len(level) > 2 for x in values for level in x.lod):
            return super().evaluate(inputs, lanes)
        key = tuple([(x.shape, x.lod) for x in values])
        if (results := self._results.get(key)) is None:
            results = super().evaluate(inputs, lanes)
            size = sum(getattr(result, "nbytes", 0) for result in results)
            if len(self._results) >= MOST_REMEMBERED or self._bytes + size > MOST_BYTES:
                self._results, self._bytes = {}, 0
            self._results[key], self._bytes = results, self._bytes + size
        return results
