"""Ops on sequences of integer tokens. None has a gradient."""

import numpy as np

from ..core.errors import LoDError, ProgramError, RangeError, ShapeError
from ..core.record import op
from ..core.types import FLOAT32, INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_integer, require_shape, sequence_spans
from .spans import batch_spans, regrouped, require_same_count


def require_tokens(padded: bool, **types: VarType) -> None:
    """One token per step: [rows], or [batch, steps] if `padded`. A last axis of 1 may follow."""
    steps = (-1, -1) if padded else (-1,)
    for name, held in types.items():
        if held.rank != len(steps):
            require_shape((*steps, 1), "one token per step", **{name: held})


def require_both_or_neither(**lengths: VarType | None) -> None:
    if len({length is None for length in lengths.values()}) > 1:
        raise ProgramError(
            "only one of the two inputs comes with lengths.",
            fix="give both input_length and label_length for padded inputs, or neither for LoD.",
        )


@op("hash")
class Hash:
    """Hash the ids along the last axis, `num_hash` times: [..., n] -> [..., num_hash, 1].

    Hash k is XXH64, with seed k, of the ids' little-endian bytes, modulo `mod_by`. So int32 and
    int64 ids hash differently. Keeps the dtype and the LoD.

    >>> Hash(num_hash=3, mod_by=1000).forward(dense([[1, 2]], "int32")).data.ravel().tolist()
    [722, 407, 337]
    """

    num_hash: int = 1
    mod_by: int = 100000

    def infer(self, x: VarType) -> VarType:
        if x.rank < 2 or min(self.num_hash, self.mod_by) < 1:
            raise ShapeError(
                f"hash cannot make {self.num_hash} hashes below {self.mod_by} "
                f"from shape {list(x.shape)}.",
                fix="pass ids of shape [rows, n], and a hash_size and num_hash of 1 or more.",
            )
        return x.but(shape=(*x.shape[:-1], self.num_hash, 1))

    def forward(self, x: LoDTensor) -> LoDTensor:
        from xxhash import xxh64_intdigest

        require_integer(x=x)
        if self.mod_by - 1 > np.iinfo(x.dtype).max:
            raise RangeError(
                f"hashes below {self.mod_by} do not fit into {x.dtype}.",
                fix="choose a smaller hash_size, or cast the ids to int64.",
            )
        ids = x.data.astype(x.dtype.newbyteorder("<"))
        hashes = [
            xxh64_intdigest(ids[row].tobytes(), seed) % self.mod_by
            for row in np.ndindex(x.shape[:-1])
            for seed in range(self.num_hash)
        ]
        return x.with_data(np.array(hashes, x.dtype).reshape(self.infer(x.type).shape))


@op("sequence_erase")
class SequenceErase:
    """Remove the listed `tokens` from each innermost sequence. Outer levels stay.

    >>> print(SequenceErase(tokens=(0,)).forward(ragged([[[1], [0]], [[0]]])))
    int64[1, 1], lengths [1, 0]
    """

    tokens: tuple[int, ...] = ()

    def infer(self, x: VarType) -> VarType:
        require_tokens(False, x=x)
        return x.but(shape=(-1, *x.shape[1:]))

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_integer(x=x)
        kept = ~np.isin(x.data.ravel(), self.tokens)
        lengths = [kept[span].sum() for span in sequence_spans(x=x)]
        return LoDTensor(x.data[kept], regrouped(x.lod, lengths))


@op("edit_distance", "Hyps Refs HypsLength? RefsLength?", "Out SequenceNum")
class EditDistance:
    """The fewest insertions, deletions and replacements from each hypothesis to its reference.

    The tokens are [rows, 1] with LoD, or [batch, steps] with both lengths. Out is float32
    [sequences, 1]; if `normalized`, it is divided by the reference's length, which must not be 0.

    >>> hyps, refs = ragged([[1, 2, 3], []]), ragged([[2, 3, 4], [5]])
    >>> EditDistance().forward(hyps, refs, None, None)[0].data.tolist()
    [[2.0], [1.0]]
    """

    normalized: bool = False

    def infer(
        self, hyps: VarType, refs: VarType, hyps_length: VarType | None, refs_length: VarType | None
    ) -> tuple[VarType, VarType]:
        require_both_or_neither(hyps_length=hyps_length, refs_length=refs_length)
        require_tokens(hyps_length is not None, hyps=hyps, refs=refs)
        return VarType(FLOAT32, (refs.shape[0] if refs_length else -1, 1)), VarType(INT64, (1,))

    def forward(
        self,
        hyps: LoDTensor,
        refs: LoDTensor,
        hyps_length: LoDTensor | None,
        refs_length: LoDTensor | None,
    ) -> tuple[LoDTensor, LoDTensor]:
        require_integer(hyps=hyps, refs=refs)
        hyp_spans = batch_spans(hyps_length, hyps=hyps)
        ref_spans = batch_spans(refs_length, refs=refs)
        require_same_count(hyps=hyp_spans, refs=ref_spans)
        out = np.zeros((len(ref_spans), 1), FLOAT32)
        all_hyps, all_refs = hyps.data.ravel(), refs.data.ravel()
        for i, (hyp_span, ref_span) in enumerate(zip(hyp_spans, ref_spans, strict=True)):
            hypothesis, reference = all_hyps[hyp_span], all_refs[ref_span]
            if self.normalized and not len(reference):
                raise LoDError(
                    f"reference {i} is empty, so its distance cannot be divided by its length.",
                    blame="refs",
                    fix="pass normalized=False, or leave out the empty references.",
                )
            out[i] = _levenshtein(hypothesis, reference) / (
                len(reference) if self.normalized else 1
            )
        return dense(out), dense([len(out)], INT64)


def _levenshtein(hypothesis: Array, reference: Array) -> int:
    wanted = reference.tolist()
    above = list(range(len(wanted) + 1))  # the distance so far to each prefix of the reference
    for i, token in enumerate(hypothesis.tolist(), 1):
        row = [i]
        for j, other in enumerate(wanted):
            row.append(min(above[j] + (token != other), above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]
