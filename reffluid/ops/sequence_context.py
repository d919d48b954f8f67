"""Ops in which each row sees a window of the rows around it, within its own sequence."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import ShapeError, UnsupportedError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, SparseRows
from .checks import (
    fits,
    require_float,
    require_integer,
    require_same_dtype,
    require_shape,
    sequence_spans,
)
from .spans import lod_or_full_spans


class Context:
    """For every row t, the rows t + start to t + start + length - 1.

    >>> Context([slice(0, 2), slice(2, 3)], start=-1, length=2).gather(np.array([7, 8, 9])).tolist()
    [[0, 7], [7, 8], [0, 9]]
    """

    def __init__(self, spans: Sequence[slice], start: int, length: int) -> None:
        count = spans[-1].stop if spans else 0
        self.rows = np.arange(count)[:, None] + np.arange(start, start + length)
        self.inside = np.zeros(self.rows.shape, bool)
        for span in spans:
            self.inside[span] = (span.start <= self.rows[span]) & (self.rows[span] < span.stop)

    def gather(self, x: Array, outside: float = 0) -> Array:
        """[rows, ...] -> [rows, length, ...], with `outside` beyond the ends of a sequence."""
        windows = np.full((*self.rows.shape, *x.shape[1:]), outside, x.dtype)
        windows[self.inside] = x[self.rows[self.inside]]
        return windows

    def scatter(self, d_windows: Array) -> Array:
        """The gradient of `gather`."""
        return SparseRows(self.rows[self.inside], d_windows[self.inside], len(self.rows)).to_dense()


@op("sequence_conv", "X Filter")
class SequenceConv:
    """Put each row's window of `contextLength` rows side by side, and multiply by Filter.

    X is [rows, width] and Filter [contextLength * width, filters]. The window of row t starts at
    row t + `contextStart`, and is zero outside the innermost sequence. Keeps the LoD.

    >>> x, both = ragged([[[1.0], [2.0]], [[4.0]]]), dense([[1.0], [1.0]])
    >>> SequenceConv(contextLength=2).forward(x, both).data.tolist()
    [[3.0], [2.0], [4.0]]
    """

    contextLength: int
    contextStart: int = 0
    contextStride: int = 1
    paddingTrainable: bool = False

    def infer(self, x: VarType, filter: VarType) -> VarType:
        if self.contextStride != 1 or self.paddingTrainable:
            raise UnsupportedError(
                "sequence_conv has no filter_stride other than 1, and no paddingTrainable.",
                fix="leave both at their defaults.",
            )
        require_shape((-1, -1), "rows of one width", x=x)
        height = -1 if x.shape[1] == -1 else self.contextLength * x.shape[1]
        require_shape((height, -1), "a row per element of a window", filter=filter)
        return x.but(shape=(x.shape[0], filter.shape[1]))

    def forward(self, x: LoDTensor, filter: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, filter=filter)
        windows = self._context(x).gather(x.data)
        return x.with_data(windows.reshape(len(windows), len(filter.data)) @ filter.data)

    def grad(self, x: LoDTensor, filter: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        context = self._context(x)
        windows = context.gather(x.data)
        d_x = context.scatter((d_out @ filter.data.T).reshape(windows.shape))
        return d_x, windows.reshape(len(windows), len(filter.data)).T @ d_out

    def _context(self, x: LoDTensor) -> Context:
        return Context(sequence_spans(x=x), self.contextStart, self.contextLength)


@op("row_conv", "X Filter")
class RowConv:
    """Out[t] is the sum over k of X[t + k] * Filter[k], as far as t's sequence goes.

    X is [rows, width] with LoD, or [batch, steps, width]. Filter is [1 + lookahead, width].
    Keeps the LoD.
    """

    def infer(self, x: VarType, filter: VarType) -> VarType:
        require_shape((-1, -1), "a row per step that is seen", filter=filter)
        leading = (-1, -1) if x.rank == 3 else (-1,)
        require_shape((*leading, filter.shape[1]), "as wide as the filter", x=x)
        return x

    def forward(self, x: LoDTensor, filter: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, filter=filter)
        windows = self._context(x, filter).gather(x.data.reshape(-1, x.shape[-1]))
        return x.with_data((windows * filter.data).sum(1).reshape(x.shape))

    def grad(self, x: LoDTensor, filter: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        context, d_rows = self._context(x, filter), d_out.reshape(-1, 1, x.shape[-1])
        windows = context.gather(x.data.reshape(-1, x.shape[-1]))
        return context.scatter(d_rows * filter.data).reshape(x.shape), (d_rows * windows).sum(0)

    def _context(self, x: LoDTensor, filter: LoDTensor) -> Context:
        return Context(lod_or_full_spans(x=x), 0, len(filter.data))


@op("sequence_enumerate")
class SequenceEnumerate:
    """For each id, the `win_size` ids from it on: [rows, 1] -> [rows, win_size]. Keeps the LoD.

    >>> SequenceEnumerate(win_size=2).forward(ragged([[[1], [2]], [[3]]])).data.tolist()
    [[1, 2], [2, 0], [3, 0]]
    """

    win_size: int
    pad_value: int = 0

    def infer(self, x: VarType) -> VarType:
        if self.win_size < 1 or not (x.rank == 1 or fits(x.shape, (-1, 1))):
            raise ShapeError(
                f"sequence_enumerate cannot take windows of {self.win_size} "
                f"from shape {list(x.shape)}.",
                fix="pass ids of shape [rows, 1], and a win_size of 1 or more.",
            )
        return x.but(shape=(x.shape[0], self.win_size))

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_integer(x=x)
        context = Context(sequence_spans(x=x), 0, self.win_size)
        return x.with_data(context.gather(x.data.ravel(), self.pad_value))
