"""Ops that compute within each sequence, or spread rows over sequences."""

import math
from typing import Literal

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, ShapeError
from ..core.lod import LoD
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .checks import (
    fits,
    indices_below,
    require_float,
    require_numbers,
    require_same_dtype,
    require_shape,
    sequence_spans,
    size_of,
)
from .probability import softmax_grad
from .spans import lod_or_full_spans, shared_spans, span_lengths


@op("sequence_pool")
class SequencePool:
    """Reduce each innermost sequence of X to one row: [rows, ...] -> [sequences, ...].

    SQRT is the sum divided by the square root of the length. MAX is NaN wherever a row is.
    LoD: the innermost level is consumed; outer levels pass through.
    Empty: an empty sequence yields `pad_value`, and its output gradient is dropped.
    Gradient: MAX gives all of it to the earliest maximal row of each column.

    >>> x = ragged([[[1.0], [4.0], [4.0]], [], [[2.0]]])
    >>> SequencePool("MAX").forward(x).data.tolist()
    [[4.0], [0.0], [2.0]]
    >>> SequencePool("MAX").grad(x, d_out=np.ones((3, 1))).tolist()
    [[0.0], [1.0], [0.0], [1.0]]
    """

    pooltype: Literal["SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST"] = "AVERAGE"
    pad_value: float = 0.0

    def infer(self, x: VarType) -> VarType:
        return VarType(x.dtype, (-1, *x.shape[1:]), max(x.lod_level - 1, 0))

    def forward(self, x: LoDTensor) -> LoDTensor:
        spans = sequence_spans(x=x)
        (require_float if self.pooltype in ("AVERAGE", "SQRT") else require_numbers)(x=x)
        out = np.full((len(spans), *x.shape[1:]), self.pad_value, x.dtype)
        for i, span in enumerate(spans):
            rows = x.data[span]
            if len(rows) and self.pooltype in ("MAX", "FIRST", "LAST"):
                out[i] = np.take_along_axis(rows, self._chosen(rows), 0)[0]
            elif len(rows):
                out[i] = rows.sum(0) / self._divisor(len(rows))
        return LoDTensor(out, x.lod[:-1])

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        for span, d_row in zip(sequence_spans(x=x), d_out, strict=True):
            rows = x.data[span]
            if len(rows) and self.pooltype in ("MAX", "FIRST", "LAST"):
                np.put_along_axis(d_x[span], self._chosen(rows), d_row, 0)
            elif len(rows):
                d_x[span] = d_row / self._divisor(len(rows))
        return d_x

    def grad_grad(self, x: LoDTensor, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        weighted = dd_x * self.grad(x, np.ones_like(out.data))
        return None, SequencePool("SUM").forward(x.with_data(weighted)).data

    def _chosen(self, rows: Array) -> Array:
        """For each column, the row that stands for the sequence."""
        if self.pooltype == "MAX":
            return rows.argmax(0, keepdims=True)
        return np.full((1, *rows.shape[1:]), 0 if self.pooltype == "FIRST" else len(rows) - 1)

    def _divisor(self, length: int) -> float:
        return {"SUM": 1, "AVERAGE": length, "SQRT": math.sqrt(length)}[self.pooltype]


@op("sequence_softmax")
class SequenceSoftmax:
    """Softmax over each innermost sequence of scores, of shape [rows] or [rows, 1].

    Keeps the LoD. Unlike `softmax`, it does not clip the scores.
    """

    def infer(self, x: VarType) -> VarType:
        if not fits(x.shape[1:], (1,) * (x.rank - 1)):
            raise ShapeError(
                "sequence_softmax needs one score per row.",
                fix="reduce each row to a score first, for example with fc(x, 1).",
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        out = np.empty_like(x.data)
        for span in sequence_spans(x=x):
            weights = np.exp(x.data[span] - x.data[span].max(initial=-np.inf))
            out[span] = weights / weights.sum()
        return x.with_data(out)

    def grad(self, out: LoDTensor, d_out: Array) -> Array:
        d_x = np.empty_like(d_out)
        for span in sequence_spans(out=out):
            d_x[span] = softmax_grad(out.data[span], d_out[span], axis=0)
        return d_x


@op("sequence_expand", "X Y", differentiable="X")
class SequenceExpand:
    """Repeat item i of X as many times as sequence i of Y is long, at Y's level `ref_level`.

    If X has no LoD, its items are rows, and the result has no LoD either. If it has one level,
    they are sequences, and each copy is a sequence of the result. Y's data is not read.

    >>> SequenceExpand().forward(dense([7, 8, 9]), ragged([[0, 0], [], [0]])).data.tolist()
    [7, 7, 9]
    """

    ref_level: int = -1

    def infer(self, x: VarType) -> VarType:
        return x.but(shape=(-1, *x.shape[1:]))

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        lod, rows = self._sources(x, y)
        return LoDTensor(x.data[rows], lod)

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> Array:
        return SparseRows(self._sources(x, y)[1], d_out, len(x.data)).to_dense()

    def grad_grad(self, x: LoDTensor, y: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        return None, dd_x[self._sources(x, y)[1]]

    def _sources(self, x: LoDTensor, y: LoDTensor) -> tuple[LoD, Array]:
        """The result's LoD, and the row of X behind each of its rows."""
        sequence_spans(y=y)
        if len(x.lod) > 1 or not -1 <= self.ref_level < len(y.lod):
            raise LoDError(
                f"sequence_expand needs x to have at most one LoD level, and y a level "
                f"{self.ref_level}; they have {len(x.lod)} and {len(y.lod)}.",
                fix="choose another ref_level, or change the LoD of x with lod_reset.",
            )
        repeats = lods.lengths_of(y.lod[self.ref_level])
        count, item = (len(x.lod[0]) - 1, "sequence") if x.lod else (len(x.data), "row")
        if count != len(repeats):
            raise LoDError(
                f"sequence_expand needs one {item} of x per sequence of y, "
                f"but x has {count} {item}s and y has {len(repeats)} sequences.",
                fix="compute x and y from the same batch, or choose another ref_level.",
            )
        items = np.repeat(np.arange(count), repeats)
        lod, rows = lods.take(x.lod, items) if x.lod else ((), items)
        return lod, np.asarray(rows, np.int64)


@op("sequence_expand_as", "X Y", differentiable="X")
class SequenceExpandAs:
    """Repeat row i of X as many times as innermost sequence i of Y is long. Takes Y's LoD.

    >>> print(SequenceExpandAs().forward(dense([7, 8, 9]), ragged([[0, 0], [], [0]])))
    int64[3], lengths [2, 0, 1]
    """

    def infer(self, x: VarType, y: VarType) -> VarType:
        return VarType(x.dtype, (-1, *x.shape[1:]), y.lod_level)

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        return LoDTensor(x.data[self._sources(x, y)], y.lod)

    def grad(self, x: LoDTensor, y: LoDTensor, d_out: Array) -> Array:
        return SparseRows(self._sources(x, y), d_out, len(x.data)).to_dense()

    def _sources(self, x: LoDTensor, y: LoDTensor) -> Array:
        repeats = span_lengths(sequence_spans(y=y))
        if len(x.data) != len(repeats):
            raise LoDError(
                "sequence_expand_as needs one row of x per sequence of y, "
                f"but x has {len(x.data)} rows and y has {len(repeats)} sequences.",
                fix="compute x and y from the same batch.",
            )
        return np.repeat(np.arange(len(repeats)), repeats)


@op("sequence_scatter", "X Ids Updates", differentiable="X Updates")
class SequenceScatter:
    """Add sequence i of Updates to row i of X, at the positions in sequence i of Ids.

    A position counts the elements of the row, and repeats add up. The result has no LoD.

    >>> ids, updates = ragged([[1, 1], [0]]), ragged([[10, 20], [30]])
    >>> SequenceScatter().forward(dense([[1, 2], [3, 4]]), ids, updates).data.tolist()
    [[1, 32], [33, 4]]
    """

    def infer(self, x: VarType, ids: VarType, updates: VarType) -> VarType:
        flat = {"ids": ids, "updates": updates}
        flat = {name: held.but(shape=(size_of(held.shape),)) for name, held in flat.items()}
        require_shape(ids.shape[:1], "one number per row of ids", **flat)
        return x.but(lod_level=0)

    def forward(self, x: LoDTensor, ids: LoDTensor, updates: LoDTensor) -> LoDTensor:
        require_same_dtype(x=x, updates=updates)
        out = x.data.flatten()
        np.add.at(out, self._targets(x, ids, updates), updates.data.ravel())
        return dense(out.reshape(x.shape))

    def grad(
        self, x: LoDTensor, ids: LoDTensor, updates: LoDTensor, d_out: Array
    ) -> tuple[Array, Array]:
        return d_out, d_out.ravel()[self._targets(x, ids, updates)].reshape(updates.shape)

    def _targets(self, x: LoDTensor, ids: LoDTensor, updates: LoDTensor) -> Array:
        """For each update, its place among all the elements of X."""
        lengths, width = span_lengths(shared_spans(ids=ids, updates=updates)), size_of(x.shape[1:])
        if len(lengths) > len(x.data):
            raise LoDError(
                f"there are {len(lengths)} sequences of updates for {len(x.data)} rows.",
                fix="give the input one row per sequence.",
            )
        rows = np.repeat(np.arange(len(lengths)), lengths)
        return rows * width + indices_below(width, "columns", ids=ids)


@op("add_position_encoding")
class AddPositionEncoding:
    """alpha * X + beta * P, where P tells each step's position t within its sequence.

    X is [rows, width] with LoD, or [batch, steps, width]. The first half of P's columns is
    sin(t / period) and the second cos(t / period), for periods that rise geometrically from 1 to
    10000. At width 2 the only period is 10000. Keeps the LoD.
    """

    alpha: float = 1.0
    beta: float = 1.0

    def infer(self, x: VarType) -> VarType:
        if x.rank not in (2, 3) or (x.shape[-1] > 0 and x.shape[-1] % 2):
            raise ShapeError(
                f"add_position_encoding cannot take shape {list(x.shape)}.",
                fix="pass [rows, width] with LoD or [batch, steps, width], of an even width.",
            )
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_float(x=x)
        positions = [t for length in span_lengths(lod_or_full_spans(x=x)) for t in range(length)]
        half = x.shape[-1] // 2
        periods = np.array([1e4]) if half == 1 else np.geomspace(1, 1e4, half)
        angles = np.reshape(positions, (-1, 1)) / periods
        encoding = np.hstack([np.sin(angles), np.cos(angles)]).reshape(x.shape)
        return x.with_data((self.alpha * x.data + self.beta * encoding).astype(x.dtype))

    def grad(self, d_out: Array) -> Array:
        return self.alpha * d_out
