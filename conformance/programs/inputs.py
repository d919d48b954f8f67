"""Batches for a generated program: sizes are drawn, so that they shrink, and values are random."""

import numpy as np

from reffluid.core import lod as lods
from reffluid.core.values import LoDTensor

from .writer import CLASSES, Rows, Writer

_BATCH_SIZES = {"small": (1, 4), "edges": (1, 13), "large": (16, 50)}
_LONGEST = {"small": 3, "edges": 5, "large": 9}


def feeds_for(w: Writer, rng: np.random.Generator) -> dict[str, LoDTensor]:
    size, lengths = w.integer(*_BATCH_SIZES[w.scale]), dict[Rows, list[list[int]]]({w.batch: []})

    def count(rows: Rows) -> int:
        if rows not in lengths:
            assert rows.parent is not None
            own = _lengths(w, rng, rows, count(rows.parent))
            lengths[rows] = [*lengths[rows.parent], own]
        return sum(lengths[rows][-1]) if lengths[rows] else size

    feeds = {}
    for x in w.source.feeds:
        shape = (count(x.rows), x.width)
        if x.is_ids:
            data = rng.integers(0, CLASSES, shape)
        else:
            data = rng.uniform(-1, 1, shape).astype(w.dtype)
        feeds[x.name] = LoDTensor(data, lods.from_lengths(lengths[x.rows]))
    for name, options in w.source.counts.items():
        feeds[name] = LoDTensor(np.array([w.choice(*options)], "int64"))
    return feeds


def _lengths(w: Writer, rng: np.random.Generator, rows: Rows, sequences: int) -> list[int]:
    if rows.is_one_each:
        return [1] * sequences
    if w.uses("all sequences empty") and w.flag():
        return [0] * sequences
    is_nested = any(x.rows.levels > 1 and rows in (x.rows, x.rows.parent) for x in w.source.feeds)
    longest = 3 if is_nested or w.source.most_loops > 1 else _LONGEST[w.scale]
    options = [*range(1, longest + 1), *[0] * w.has("empty sequences")]
    if w.scale == "small":
        lengths = [w.choice(*options) for _ in range(sequences)]
    else:
        lengths = rng.choice(options, sequences).tolist()
    return lengths if any(lengths) else [1] * sequences
