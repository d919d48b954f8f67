"""Ops in which a row sees its neighbours, or its own position, within its sequence."""

import functools
from typing import Any

import numpy as np

from reffluid.core.values import Array

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..graph import Node
from ..host import host, open_size
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..symbolic import Level, NotLowerable, Tensor
from .lengths import as_sequences, innermost, padded_with, positions


def _shifted(rows: Node, level: Level, by: int) -> Node:
    """For each row, the one that comes `by` later in its sequence, or zeros."""
    if by == 0:
        return rows
    there, back = (host(_neighbours, level.offsets, shift) for shift in (by, -by))
    return g.gather(rows, g.table(p.Table(there, inverse=back), rows.rows))


def _neighbours(offsets: Array, by: int) -> Array:
    rows, lengths = np.arange(by, offsets[-1] + by), tables.lengths_of(offsets)
    is_inside = (
        rows < offsets[1:].repeat(lengths) if by > 0 else rows >= offsets[:-1].repeat(lengths)
    )
    return np.where(is_inside, rows, -1)


@rule("sequence_conv")
def sequence_conv(lowering: Lowering, record: Any, x: Tensor, filter: Tensor) -> Tensor:
    require_floats(x, filter)
    require_whole_batch(x, filter)
    level, rows = innermost(x), x.matrix()
    if record.contextLength < 1:
        raise NotLowerable("its window has no rows")
    shifts = range(record.contextStart, record.contextStart + record.contextLength)
    windows = g.concat([_shifted(rows, level, by) for by in shifts])
    out = g.matmul(windows, lowering.with_rows(filter.matrix(), windows.width))
    return x.with_node(out, (x.shape[0], out.width))


@rule("row_conv")
def row_conv(lowering: Lowering, x: Tensor, filter: Tensor) -> Tensor:
    require_floats(x, filter)
    require_whole_batch(filter)
    (rows, level), weights = as_sequences(x), g.split(filter.matrix(0), filter.type.shape[0])
    return x.with_node(g.total([_shifted(rows, level, by) * w for by, w in enumerate(weights)]))


@rule("sequence_enumerate")
def sequence_enumerate(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_whole_batch(x)
    if x.dtype.kind != "i" or abs(record.pad_value) >= 2**31:
        raise NotLowerable("its ids are not integers, or its pad value does not fit them")
    level, ids, pad = innermost(x), x.matrix(), g.constant(record.pad_value, x.dtype)
    later = [
        padded_with(pad, _shifted(ids, level, by), host(_neighbours, level.offsets, by))
        for by in range(1, record.win_size)
    ]
    return x.with_node(g.concat([ids, *later]), (x.shape[0], record.win_size))


@rule("add_position_encoding")
def add_position_encoding(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    dtype, (rows, level) = require_floats(x), as_sequences(x)
    places = host(positions, level.offsets)
    waves = host(_waves, host(_room_for, places), rows.width, dtype)
    known = Node(p.Table(waves), (), open_size(host(len, waves), "positions"), rows.width, dtype)
    encoding = g.gather(known, g.table(p.Table(places), rows.rows))
    return x.with_node(rows * record.alpha + encoding * record.beta)


def _room_for(places: Array) -> int:
    """A power of two, so that batches share their tables."""
    return 1 << int(places.max(initial=0)).bit_length()


@functools.lru_cache(maxsize=16)
def _waves(count: int, width: int, dtype: np.dtype) -> Array:
    """The encoding of each position. Like a cell's weights, it is the same in every run."""
    half = width // 2
    exponents = np.arange(half) / (half - 1) if half > 1 else np.ones(1)
    angles = np.arange(count)[:, None] / 1e4**exponents
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(dtype)
