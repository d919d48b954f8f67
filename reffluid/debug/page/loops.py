"""What a page draws of a loop: its batch, and the size of its gradients at each step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import lod as lods
from ...core.values import Array, LoDTensor, RankTable
from ..events import Event, Seen
from ..history import History
from ..naming import role
from ..owners import Owners
from .summary import Execution, execution_of
from .tensors import number

MOST_SEQUENCES, MOST_CURVES, MOST_VARIABLES = 96, 8, 16
_WHOLE = -1  # in place of a sequence's number
_RECURRENT = "lstm", "lstmp", "gru"

Sizes = dict[int, dict[int, float]]
"""For each step, the squared size of a gradient: for each sequence, and for the whole."""


def ranked_batch(table: RankTable, owners: Owners) -> dict[str, Any]:
    """Each sequence, in rank order: its place in the batch, its owner and its length."""
    ranks = np.unique(np.linspace(0, len(table.order) - 1, MOST_SEQUENCES).round().astype(int))
    columns = table.order, owners.ranked(table).tolist(), table.lengths
    sequences = [[column[rank] for column in columns] for rank in ranks if table.order]
    return {"count": len(table.order), "sequences": sequences}


def fed_batch(seen: Seen) -> dict[str, Any]:
    lengths = lods.lengths_of(seen.value.lod[0])
    return {"name": seen.name, "count": len(lengths), "lengths": lengths[:MOST_SEQUENCES]}


class GradientSizes:
    """From all the run's events, also those that the page leaves out."""

    def __init__(self, trace: History, most_points: int) -> None:
        self._trace, self._most_points = trace, most_points
        self.are_sampled = False
        self._events: dict[Execution | None, list[Event]] = defaultdict(list)
        for event in trace.whole:
            if not event.is_backward and not event.error and event.type != "backward":
                self._events[execution_of(event.position) if event.position else None].append(event)

    def in_loop(self, execution: Execution) -> list[dict[str, Any]]:
        """What is carried from step to step comes first."""
        loop = execution[1]
        carried = set(loop.attrs.get("ex_states", ()))
        values: dict[str, dict[int, Seen]] = defaultdict(dict)
        for event in self._events[execution]:
            for seen in (*(s for s in event.inputs if s.variable in carried), *event.outputs):
                if isinstance(seen.value, LoDTensor) and self._trace.gradient(seen):
                    values[seen.variable][event.position[-1].step] = seen

        def precedence(name: str) -> tuple[bool, ...]:
            variable = next(iter(values[name].values())).binding.variable
            assert variable is not None
            is_memory = name in carried or role(variable) == "memory"
            is_outer = variable.block.idx <= loop.block.idx
            return not is_memory, not is_outer, name not in self._trace.source_names

        names = sorted(values, key=precedence)[:MOST_VARIABLES]
        return [self._curves(name, self._by_turn(values[name])) for name in names]

    def outside_loops(self) -> list[dict[str, Any]]:
        """For a tensor with LoD, step t is row t of each sequence. Built-in RNNs' come first."""
        events = self._events[None]
        inputs = (e.inputs for e in events if e.type in _RECURRENT)
        values = {
            seen.variable: gradient
            for seens in (*inputs, self._trace.feeds, *(event.outputs for event in events))
            for seen in seens
            if isinstance(seen.value, LoDTensor) and seen.value.lod and seen.value.data.size
            if (gradient := self._trace.gradient(seen)) and isinstance(gradient.value, LoDTensor)
        }
        chosen = list(values.items())[:MOST_VARIABLES]
        return [self._curves(name, self._by_row(gradient)) for name, gradient in chosen]

    def _by_turn(self, values: Mapping[int, Seen]) -> Sizes:
        sizes: Sizes = {}
        for step in self._sampled(sorted(values)):
            gradient = self._trace.gradient(values[step])
            assert gradient is not None
            sizes[step] = _summed(_squares(gradient), gradient.sequences)
        return sizes

    def _by_row(self, gradient: Seen) -> Sizes:
        offsets, squares = np.array(gradient.value.lod[-1]), _squares(gradient)
        starts, lengths, owners = offsets[:-1], np.diff(offsets), gradient.sequences
        sizes: Sizes = {}
        for step in self._sampled(range(lengths.max())):
            rows = starts[lengths > step] + step
            sizes[step] = _summed(squares[rows], None if owners is None else owners[rows])
        return sizes

    def _sampled(self, steps: Sequence[int]) -> Sequence[int]:
        self.are_sampled |= len(steps) > self._most_points
        spread = np.linspace(0, len(steps) - 1, min(len(steps), self._most_points))
        return [steps[k] for k in spread.round().astype(int)]

    def _curves(self, name: str, sizes: Sizes) -> dict[str, Any]:
        steps = list(sizes)
        sequences = sorted({sequence for step in steps for sequence in sizes[step]} - {_WHOLE})

        def curve(key: int) -> list[Any]:
            return [number(sizes[t][key] ** 0.5) if key in sizes[t] else None for t in steps]

        few = sequences if len(sequences) <= MOST_CURVES else []
        return {
            "name": name,
            "steps": steps,
            "whole": curve(_WHOLE),
            "sequences": {sequence: curve(sequence) for sequence in few},
        }


def _squares(gradient: Seen) -> Array:
    """Of each row."""
    [part] = gradient.parts()
    with np.errstate(over="ignore"):
        return np.square(part.matrix(), dtype=np.float64).sum(1)


def _summed(squares: Array, sequences: Array | None) -> dict[int, float]:
    sums = {_WHOLE: float(squares.sum())}
    if sequences is not None:
        present: Iterable[int] = np.unique(sequences)[: MOST_CURVES + 1].tolist()
        sums |= {each: float(squares[sequences == each].sum()) for each in present}
    return sums
