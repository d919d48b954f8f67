"""LoD, "level of detail": how the rows of a tensor group into sequences.

A LoD holds one tuple of offsets per level, outermost first. The offsets of the last level count
rows; those of any other level count the sequences of the next one.

>>> lod = from_lengths([[2, 1], [3, 0, 2]])  # two documents, three sentences, five words
>>> lod
((0, 2, 3), (0, 3, 3, 5))
>>> select(lod, 1)
(((2,),), 3, 5)
"""

import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from .errors import LoDError

Offsets = tuple[int, ...]
LoD = tuple[Offsets, ...]


def as_levels(levels: Any) -> LoD:
    """A user's lengths or offsets, as Python integers."""
    try:
        listed = [list(level) for level in levels]
    except TypeError:
        raise LoDError(
            f"a LoD is a list of levels, each a list of integers, not {levels!r}.",
            fix="write one level as [[2, 3]], not [2, 3].",
        ) from None
    try:
        return tuple(tuple(map(operator.index, level)) for level in listed)
    except TypeError as error:
        raise LoDError(
            f"lengths and offsets must be integers, but a {error}.",
            fix="give one flat list per level, converted with int() or .astype('int64').",
        ) from None


def from_lengths(levels: Iterable[Iterable[int]]) -> LoD:
    return tuple(tuple(accumulate(map(int, lengths), initial=0)) for lengths in levels)


def lengths_of(offsets: Offsets) -> list[int]:
    return [stop - start for start, stop in pairwise(offsets)]


def to_lengths(lod: LoD) -> list[list[int]]:
    return [lengths_of(offsets) for offsets in lod]


def select(lod: LoD, index: int) -> tuple[tuple[tuple[int, ...], ...], int, int]:
    """Look inside outermost sequence `index`: its lengths at each lower level, and its rows."""
    start, stop = lod[0][index], lod[0][index + 1]
    inner = []
    for offsets in lod[1:]:
        inner.append(tuple(lengths_of(offsets[start : stop + 1])))
        start, stop = offsets[start], offsets[stop]
    return tuple(inner), start, stop


def take(lod: LoD, indices: Iterable[int]) -> tuple[LoD, list[int]]:
    """The LoD and the row numbers of the chosen outermost sequences, in the order given."""
    levels: list[list[int]] = [[] for _ in lod]
    rows: list[int] = []
    for index in indices:
        inner, start, stop = select(lod, index)
        levels[0].append(lod[0][index + 1] - lod[0][index])
        for level, lengths in zip(levels[1:], inner, strict=True):
            level += lengths
        rows += range(start, stop)
    return from_lengths(levels), rows


def join(lods: Sequence[LoD]) -> LoD:
    """The LoD of tensors of equal depth put one after another."""
    return from_lengths(
        [length for offsets in level for length in lengths_of(offsets)]
        for level in zip(*lods, strict=True)
    )


def describe(lod: LoD) -> str:
    if not lod:
        return "no LoD"
    return "lengths " + " of ".join(abridge(lengths) for lengths in to_lengths(lod))


def abridge(numbers: Sequence[int], most: int = 8) -> str:
    if len(numbers) <= most:
        return str(list(numbers))
    return f"[{', '.join(map(str, numbers[:most]))}, ... {len(numbers)} in all]"


def check(lod: LoD, rows: int | None) -> None:
    """Raise unless `lod` is well formed and, where `rows` is given, covers that many rows."""
    for depth, offsets in enumerate(lod):
        if not offsets or offsets[0] != 0:
            raise LoDError(
                f"the offsets of LoD level {depth} must start at 0, but are {abridge(offsets)}.",
                fix="set_lod and lod_reset take offsets, such as [0, 2, 5] for lengths 2 and 3; "
                "set_recursive_sequence_lengths takes the lengths.",
            )
        if list(offsets) != sorted(offsets):
            raise LoDError(
                f"LoD level {depth} has a negative length: {abridge(lengths_of(offsets))}.",
                fix="give lengths of 0 or more, or offsets that never decrease.",
            )
        innermost = depth == len(lod) - 1
        count = rows if innermost else len(lod[depth + 1]) - 1
        if count is not None and offsets[-1] != count:
            held = "the data has {} rows" if innermost else "the next level has {} sequences"
            raise LoDError(
                f"the lengths {abridge(lengths_of(offsets))} add up to {offsets[-1]}, "
                f"but {held.format(count)}.",
                fix="give one length per sequence, so that together they cover it exactly.",
            )
