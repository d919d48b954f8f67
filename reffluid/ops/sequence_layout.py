"""Ops that change how rows are grouped into sequences, without computing on them."""

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, RangeError, ShapeError
from ..core.record import op
from ..core.types import INT64, TypeCode, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .broadcast import unbroadcast
from .checks import (
    common_shape,
    fits,
    require_integer,
    require_same_dtype,
    require_shape,
    sequence_spans,
)
from .linear import PassesGradient
from .spans import padded_lengths, regrouped, span_lengths


@op("sequence_pad", "X PadValue", "Out Length")
class SequencePad:
    """Pad the innermost sequences to one length: [rows, ...] -> [sequences, length, ...].

    That length is `padded_length`, or the longest sequence's for -1. PadValue is one number or
    one row. Length gives the true lengths. Neither result has LoD.

    >>> out, length = SequencePad().forward(ragged([[1, 2], [3]]), dense([0]))
    >>> out.data.tolist(), length.data.tolist()
    ([[1, 2], [3, 0]], [2, 1])
    """

    padded_length: int = -1

    def infer(self, x: VarType, pad_value: VarType) -> tuple[VarType, VarType]:
        if not fits(pad_value.shape, (1,)) and not fits(pad_value.shape, x.shape[1:]):
            raise ShapeError(
                "the pad value must be one number, or have the shape of one row of x.",
                fix=f"give it shape [1] or {list(x.shape[1:])}.",
            )
        return VarType(x.dtype, (-1, self.padded_length, *x.shape[1:])), VarType(INT64, (-1,))

    def forward(self, x: LoDTensor, pad_value: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        require_same_dtype(x=x, pad_value=pad_value)
        lengths = np.array(span_lengths(sequence_spans(x=x)), INT64)
        longest = lengths.max(initial=0)
        if -1 != self.padded_length < longest:
            raise LoDError(
                f"a sequence of length {longest} does not fit into maxlen={self.padded_length}.",
                blame="x",
                fix="raise maxlen, or leave it out to pad to the longest sequence.",
            )
        is_real = np.arange(max(longest, self.padded_length)) < lengths[:, None]
        out = np.full((*is_real.shape, *x.shape[1:]), pad_value.data)
        out[is_real] = x.data
        return dense(out), dense(lengths)

    def grad(self, pad_value: LoDTensor, length: LoDTensor, d_out: Array) -> tuple[Array, Array]:
        is_real = np.arange(d_out.shape[1]) < length.data[:, None]
        return d_out[is_real], unbroadcast(d_out[~is_real], pad_value.shape)


@op("sequence_unpad", "X Length", differentiable="X")
class SequenceUnpad:
    """Keep the first Length[i] steps of X[i] as sequence i: [batch, steps, ...] -> [rows, ...].

    X of shape [batch, steps] gives [rows, 1].

    >>> print(SequenceUnpad().forward(dense([[1, 2], [3, 0]]), dense([2, 1])))
    int64[3, 1], lengths [2, 1]
    """

    def infer(self, x: VarType) -> VarType:
        if x.rank < 2:
            raise ShapeError(
                "sequence_unpad needs x of shape [batch, steps, ...].",
                blame="x",
                fix="reshape it so that axis 1 counts the steps.",
            )
        return VarType(x.dtype, (-1, *(x.shape[2:] or (1,))), 1)

    def forward(self, x: LoDTensor, length: LoDTensor) -> LoDTensor:
        is_real = self._is_real(x, length)
        rows = x.data[is_real]
        lod = lods.from_lengths([is_real.sum(1)])
        return LoDTensor(rows if rows.ndim > 1 else rows[:, None], lod)

    def grad(self, x: LoDTensor, length: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        d_x[self._is_real(x, length)] = d_out.reshape(len(d_out), *x.shape[2:])
        return d_x

    def _is_real(self, x: LoDTensor, length: LoDTensor) -> Array:
        batch, steps = x.shape[:2]
        return np.arange(steps) < padded_lengths(batch, steps, length=length)[:, None]


@op("sequence_mask", "X", "Y", overrides={"MaxLenTensor": "maxlen"})
class SequenceMask:
    """Y[..., j] is 1 where j < X[...], else 0, for j below `maxlen`. The result has no LoD.

    A negative `maxlen` stands for the largest of the lengths in X.

    >>> SequenceMask().forward(dense([2, 0, 3])).data.tolist()
    [[1, 1, 0], [0, 0, 0], [1, 1, 1]]
    """

    maxlen: int = -1
    out_dtype: int = TypeCode.INT64

    def infer(self, x: VarType) -> VarType:
        return VarType(as_dtype(self.out_dtype), (*x.shape, max(self.maxlen, -1)))

    def forward(self, x: LoDTensor) -> LoDTensor:
        width = int(x.data.max(initial=0) if self.maxlen < 0 else self.maxlen)
        mask = np.empty((*x.shape, width), as_dtype(self.out_dtype))  # refuses a preposterous width
        mask[...] = np.arange(width) < x.data[..., None]
        return dense(mask)


@op("sequence_reshape")
class SequenceReshape:
    """Cut the elements of each innermost sequence into rows of `new_dim`, in their order.

    >>> print(SequenceReshape(new_dim=4).forward(ragged([[[1, 2], [3, 4]], []])))
    int64[1, 4], lengths [1, 0]
    """

    new_dim: int

    def infer(self, x: VarType) -> VarType:
        require_shape((-1, -1), "rows of one width", x=x)
        if self.new_dim < 1:
            raise ShapeError(f"rows cannot have width {self.new_dim}.", fix="give new_dim >= 1.")
        return x.but(shape=(-1, self.new_dim))

    def forward(self, x: LoDTensor) -> LoDTensor:
        sizes = [length * x.shape[1] for length in span_lengths(sequence_spans(x=x))]
        for i, size in enumerate(sizes):
            if size % self.new_dim:
                raise ShapeError(
                    f"sequence {i} has {size} elements, which do not fill rows of {self.new_dim}.",
                    blame="x",
                    fix="choose a new_dim that divides length * width for every sequence.",
                )
        lod = regrouped(x.lod, (size // self.new_dim for size in sizes))
        return LoDTensor(x.data.reshape(-1, self.new_dim), lod)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return d_out.reshape(x.shape)


@op("sequence_reverse", "X", "Y")
class SequenceReverse:
    """Reverse the rows of each innermost sequence. Keeps the LoD.

    >>> SequenceReverse().forward(ragged([[1, 2, 3], [4, 5]])).data.tolist()
    [3, 2, 1, 5, 4]
    """

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        out = np.empty_like(x.data)
        for span in sequence_spans(x=x):
            out[span] = x.data[span][::-1]
        return x.with_data(out)

    def grad(self, x: LoDTensor, d_y: Array) -> Array:
        return self.forward(x.with_data(d_y)).data


@op("sequence_concat", "X*")
class SequenceConcat:
    """Sequence i of the result is sequence i of each input in turn. Outer levels are the first's.

    >>> SequenceConcat().forward([ragged([[1, 2], [3]]), ragged([[4], [5]])]).data.tolist()
    [1, 2, 4, 3, 5]
    """

    def infer(self, x: list[VarType]) -> VarType:
        for part in x:
            require_shape((-1, *x[0].shape[1:]), "rows like those of the first input", x=part)
        return x[0].but(shape=(-1, *common_shape(part.shape[1:] for part in x)))

    def forward(self, x: list[LoDTensor]) -> LoDTensor:
        require_same_dtype(x=x)
        owners = self._owners(x)
        rows = np.concatenate([part.data for part in x])[np.argsort(owners, kind="stable")]
        lengths = np.bincount(owners, minlength=len(x[0].lod[-1]) - 1)
        return LoDTensor(rows, regrouped(x[0].lod, lengths))

    def grad(self, x: list[LoDTensor], d_out: Array) -> list[Array]:
        d_rows = np.empty_like(d_out)
        d_rows[np.argsort(self._owners(x), kind="stable")] = d_out
        return np.split(d_rows, np.cumsum([len(part.data) for part in x[:-1]], dtype=INT64))

    def _owners(self, x: list[LoDTensor]) -> Array:
        """For each row of each input in turn, the number of its sequence."""
        spans = [sequence_spans(x=part) for part in x]
        if len(set(map(len, spans))) > 1:
            raise LoDError(
                "sequence_concat needs equally many sequences in each input, "
                f"but they have {lods.abridge([len(held) for held in spans])}.",
                fix="take the inputs from the same batch; layers.concat joins whole batches.",
            )
        return np.concatenate([np.repeat(np.arange(len(s)), span_lengths(s)) for s in spans])


@op("sequence_slice", "X Offset Length", differentiable="X")
class SequenceSlice:
    """Of innermost sequence i, keep Length[i] rows from row Offset[i] on. Outer levels stay.

    >>> x = ragged([[1, 2, 3], [4, 5]])
    >>> SequenceSlice().forward(x, offset=dense([[1], [0]]), length=dense([[2], [1]])).data.tolist()
    [2, 3, 4]
    """

    def infer(self, x: VarType) -> VarType:
        return x.but(shape=(-1, *x.shape[1:]))

    def forward(self, x: LoDTensor, offset: LoDTensor, length: LoDTensor) -> LoDTensor:
        kept = self._kept(x, offset, length)
        return LoDTensor(x.data[kept], regrouped(x.lod, length.data.ravel()))

    def grad(self, x: LoDTensor, offset: LoDTensor, length: LoDTensor, d_out: Array) -> Array:
        d_x = np.zeros_like(x.data)
        d_x[self._kept(x, offset, length)] = d_out
        return d_x

    def _kept(self, x: LoDTensor, offset: LoDTensor, length: LoDTensor) -> Array:
        require_integer(offset=offset, length=length)
        spans, kept = sequence_spans(x=x), np.zeros(len(x.data), bool)
        starts, counts = offset.data.ravel().tolist(), length.data.ravel().tolist()
        if not len(spans) == len(starts) == len(counts):
            raise LoDError(
                f"there are {len(spans)} sequences, but {len(starts)} offsets "
                f"and {len(counts)} lengths.",
                fix="give one offset and one length per sequence.",
            )
        for i, (span, start, count) in enumerate(zip(spans, starts, counts, strict=True)):
            if not 0 <= start <= start + count <= span.stop - span.start:
                raise RangeError(
                    f"sequence {i} has {span.stop - span.start} rows, "
                    f"so {count} cannot be taken from offset {start}.",
                    fix="keep offset and length at 0 or more, and their sum within the sequence.",
                )
            kept[span][start : start + count] = True
        return kept


@op("lod_reset", "X Y?", differentiable="X")
class LoDReset(PassesGradient):
    """X's data under another LoD: Y's if it has one, else the offsets in Y or in `target_lod`.

    With `append`, offsets become a new innermost level below X's own; a LoD on Y still replaces.
    """

    target_lod: tuple[int, ...] = ()
    append: bool = False

    def infer(self, x: VarType, y: VarType | None) -> VarType:
        from_offsets = x.lod_level + 1 if self.append else 1
        return x.but(lod_level=y.lod_level if y and y.lod_level else from_offsets)

    def forward(self, x: LoDTensor, y: LoDTensor | None) -> LoDTensor:
        if y is not None and not y.lod:
            require_integer(y=y)
        offsets = self.target_lod if y is None else tuple(y.data.ravel().tolist())
        lod = y.lod if y is not None and y.lod else (x.lod if self.append else ()) + (offsets,)
        lods.check(lod, len(x.data))
        return LoDTensor(x.data, lod)
