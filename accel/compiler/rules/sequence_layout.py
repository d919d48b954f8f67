"""Ops that regroup rows into sequences. Each is a gather by a table, or only a new LoD."""

from typing import Any

import numpy as np

from reffluid.core.types import INT64, as_dtype
from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import Dim, Host, host, open_size, product, require, value_of
from ..inputs import DTYPES
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import Level, NotLowerable, Tensor
from ..tables import offsets_of, rows_from
from .lengths import (
    Padding,
    full_level,
    innermost,
    interleaved,
    known_integers,
    level_of,
    padded_with,
    rows_of,
)


def _require_numbers(*tensors: Tensor) -> None:
    if any(x.dtype != tensors[0].dtype or x.dtype.kind == "b" for x in tensors):
        raise NotLowerable("its inputs are booleans, or differ in dtype")


def _regrouped(x: Tensor, rows: Node, offsets: Host, row_shape: tuple[Dim, ...]) -> Tensor:
    """Rows under the LoD of x, but with other offsets at its innermost level."""
    return Tensor(rows, (rows.rows, *row_shape), (*x.lod[:-1], Level(offsets, x.lod[-1].sequences)))


def _covered_rows(x: Tensor, offsets: Host) -> Dim:
    return rows_of(Level(offsets, innermost(x).sequences))


@rule("sequence_pad")
def sequence_pad(
    lowering: Lowering, record: Any, x: Tensor, pad_value: Tensor
) -> tuple[Tensor, Tensor]:
    _require_numbers(x, pad_value)
    require_whole_batch(x, pad_value)
    level, rows, steps = innermost(x), x.matrix(), record.padded_length
    longest = host(_largest, host(tables.lengths_of, level.offsets))
    if steps == -1:
        steps = open_size(longest, "longest")
    elif steps < 1:
        raise NotLowerable("it has no elements")
    else:
        lowering.guard(tables.require_at_least, steps, longest)
    padding = Padding(level, level.sequences, steps)
    is_a_row = pad_value.type.shape == x.type.shape[1:]
    if not is_a_row and len(pad_value.shape) != 1:
        raise NotLowerable("the size of its pad value varies")
    if not is_a_row:
        lowering.require_equal(pad_value.shape[0], 1)
    value = g.reshape(pad_value.node, 1, rows.width if is_a_row else 1)
    out = padded_with(value, padding.pad(rows), padding.sources)
    lengths = g.table(p.Table(host(tables.lengths_of, level.offsets)), level.sequences, INT64)
    return Tensor(out, (level.sequences, steps, *x.shape[1:])), Tensor(lengths, (level.sequences,))


def _largest(lengths: Array) -> int:
    return int(lengths.max(initial=0))


@rule("sequence_unpad")
def sequence_unpad(lowering: Lowering, x: Tensor, length: Tensor) -> Tensor:
    padding = Padding.of(lowering, x, length)
    rows = padding.unpad(x)
    return Tensor(rows, (rows.rows, *(x.shape[2:] or (1,))), (padding.level,))


@rule("sequence_mask", sized="maxlen")
def sequence_mask(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, lengths, steps = as_dtype(record.out_dtype), x.matrix(len(x.shape)), record.maxlen
    if dtype not in DTYPES or x.dtype.kind != "i":
        raise NotLowerable(f"it makes {dtype} from {x.dtype}")
    if steps == 0:
        raise NotLowerable("it has no elements")
    if isinstance(steps, int) and steps > 0:
        places = Node(p.Table(host(_counted, 1, steps, x.dtype)), (), 1, steps, x.dtype)
    else:  # a width cannot vary, so each step gets a row
        require_whole_batch(x)
        if isinstance(steps, int):
            steps = open_size(host(_largest, known_integers(x)), "longest")
        rows, count = product([lengths.rows, steps]), value_of(lengths.rows)
        places = g.table(p.Table(host(_counted, count, value_of(steps), x.dtype)), rows, x.dtype)
        lengths = g.spread(lengths, full_level(lengths.rows, steps).offsets, rows)
    return Tensor(g.convert(g.compare("less_than", places, lengths), dtype), (*x.shape, steps))


def _counted(times: int, steps: int, dtype: np.dtype) -> Array:
    return np.tile(np.arange(steps, dtype=dtype), times)


@rule("sequence_reshape")
def sequence_reshape(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_whole_batch(x)
    rows = x.matrix()
    offsets = host(_recut, innermost(x).offsets, rows.width, record.new_dim)
    lowering.guards.append(offsets)
    recut = g.reshape(rows, _covered_rows(x, offsets), record.new_dim)
    return _regrouped(x, recut, offsets, (record.new_dim,))


def _recut(offsets: Array, width: int, new_width: int) -> Array:
    recut, left_over = np.divmod(offsets * width, new_width)
    require(not left_over.any())
    return recut


@rule("sequence_reverse")
def sequence_reverse(lowering: Lowering, x: Tensor) -> Tensor:
    require_whole_batch(x)
    mirror, rows = host(_mirrored, innermost(x).offsets), x.matrix()
    return x.with_node(g.gather(rows, g.table(p.Table(mirror, inverse=mirror), rows.rows)))


def _mirrored(offsets: Array) -> Array:
    ends = offsets[:-1] + offsets[1:] - 1
    return ends.repeat(tables.lengths_of(offsets)) - np.arange(offsets[-1])


@rule("sequence_concat")
def sequence_concat(lowering: Lowering, x: list[Tensor]) -> Tensor:
    _require_numbers(*x)
    require_whole_batch(*x)
    parts = [innermost(part).offsets for part in x]
    offsets = host(_summed, *parts)
    lowering.guards.append(offsets)
    rows, terms = _covered_rows(x[0], offsets), []
    for k, part in enumerate(x):
        places = host(_places_of_part, k, offsets, *parts)
        sources = p.Table(host(tables.inverted, places, value_of(rows)), inverse=places)
        terms.append(g.gather(part.matrix(), g.table(sources, rows)))
    return _regrouped(x[0], interleaved(*terms), offsets, x[0].shape[1:])


def _summed(*parts: Array) -> Array:
    require(len(set(map(len, parts))) == 1)
    return sum(parts[1:], parts[0])


def _places_of_part(k: int, offsets: Array, *parts: Array) -> Array:
    return rows_from(sum(map(tables.lengths_of, parts[:k]), offsets[:-1]), parts[k])


@rule("sequence_slice")
def sequence_slice(lowering: Lowering, x: Tensor, offset: Tensor, length: Tensor) -> Tensor:
    require_whole_batch(x, offset, length)
    lengths = known_integers(length)
    starts = host(_slice_starts, innermost(x).offsets, known_integers(offset), lengths)
    lowering.guards.append(starts)
    offsets = host(offsets_of, lengths)
    rows = g.take_once(x.matrix(), host(rows_from, starts, offsets), _covered_rows(x, offsets))
    return _regrouped(x, rows, offsets, x.shape[1:])


def _slice_starts(offsets: Array, skipped: Array, lengths: Array) -> Array:
    require(len(offsets) - 1 == len(skipped) == len(lengths))
    room = tables.lengths_of(offsets) - skipped
    require(((skipped >= 0) & (lengths >= 0) & (lengths <= room)).all())
    return offsets[:-1] + skipped


@rule("lod_reset")
def lod_reset(lowering: Lowering, record: Any, x: Tensor, y: Tensor | None) -> Tensor:
    if y is not None and y.lod:
        rows = lowering.with_rows(x.matrix(), y.shape[0])
        return Tensor(rows, (y.shape[0], *x.shape[1:]), y.lod)
    require_whole_batch(x, y or x)
    rows = x.matrix()
    given = host(np.array, record.target_lod, INT64) if y is None else known_integers(y)
    level = level_of(host(_checked_offsets, given, value_of(rows.rows)))
    lowering.guards.append(level.offsets)
    outer = x.lod if record.append else ()
    if outer:
        lowering.require_equal(level.sequences, rows.rows)
    return Tensor(rows, x.shape, (*outer, level))


def _checked_offsets(offsets: Array, rows: int) -> Array:
    require(len(offsets) and offsets[0] == 0 and offsets[-1] == rows)
    require((tables.lengths_of(offsets) >= 0).all())
    return offsets
