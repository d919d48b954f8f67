"""Ops that change how rows are grouped into sequences, without computing on them."""

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, ShapeError
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .broadcast import unbroadcast
from .checks import fits, require_integer, require_same_dtype, sequence_spans
from .linear import PassesGradient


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
        lengths = np.array([span.stop - span.start for span in sequence_spans(x=x)], INT64)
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


@op("lod_reset", "X Y?", differentiable="X")
class LoDReset(PassesGradient):
    """X's data under another LoD: Y's if it has one, else the offsets in Y or in `target_lod`.

    With `append`, the offsets become a new innermost level below X's own.
    """

    target_lod: tuple[int, ...] = ()
    append: bool = False

    def infer(self, x: VarType, y: VarType | None) -> VarType:
        new_levels = max(y.lod_level if y else 0, 1)
        return x.but(lod_level=x.lod_level + 1 if self.append else new_levels)

    def forward(self, x: LoDTensor, y: LoDTensor | None) -> LoDTensor:
        if y is not None and not y.lod:
            require_integer(y=y)
        offsets = self.target_lod if y is None else tuple(y.data.ravel().tolist())
        lod = y.lod if y is not None and y.lod else (x.lod if self.append else ()) + (offsets,)
        lods.check(lod, len(x.data))
        return LoDTensor(x.data, lod)
