"""Where the sequences of a batch lie, whether a LoD delimits them or they are padded.

Keyword names are the arguments to blame, as in `checks`.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..core import lod as lods
from ..core.errors import LoDError, RangeError
from ..core.lod import LoD
from ..core.types import INT64
from ..core.values import Array, LoDTensor
from .checks import require_integer, sequence_spans


def span_lengths(spans: Iterable[slice]) -> list[int]:
    return [span.stop - span.start for span in spans]


def regrouped(lod: LoD, lengths: Iterable[int]) -> LoD:
    """The LoD with other lengths at its innermost level."""
    return lod[:-1] + lods.from_lengths([lengths])


def padded_lengths(batch: int, steps: int, **inputs: LoDTensor) -> Array:
    """The one input's elements: the true lengths of `batch` sequences padded to `steps`."""
    require_integer(**inputs)
    [(name, tensor)] = inputs.items()
    lengths = tensor.data.ravel().astype(INT64)
    if len(lengths) != batch:
        raise RangeError(
            f"there are {batch} padded sequences, but {len(lengths)} lengths.",
            blame=name,
            fix="give one length per sequence.",
        )
    if len(wrong := np.flatnonzero((lengths < 0) | (lengths > steps))):
        raise RangeError(
            f"sequence {wrong[0]} has length {lengths[wrong[0]]}, but is padded to {steps} steps.",
            blame=name,
            fix=f"keep the lengths from 0 to {steps}, or pad further.",
        )
    return lengths


def batch_spans(length: LoDTensor | None, **inputs: LoDTensor) -> list[slice]:
    """The steps of each sequence of the one input.

    Without `length` these are its rows. With it, the input is [batch, steps, ...], and they count
    along those two axes merged.
    """
    if length is None:
        return sequence_spans(**inputs)
    [tensor] = inputs.values()
    batch, steps = tensor.shape[:2]
    lengths = padded_lengths(batch, steps, length=length).tolist()
    return [slice(i * steps, i * steps + n) for i, n in enumerate(lengths)]


def lod_or_full_spans(**inputs: LoDTensor) -> list[slice]:
    """`batch_spans` for an input that is [rows, width] with LoD, or [batch, steps, width]."""
    [tensor] = inputs.values()
    if tensor.data.ndim == 2:
        return sequence_spans(**inputs)
    batch, steps = tensor.shape[:2]
    return [slice(i * steps, (i + 1) * steps) for i in range(batch)]


def require_same_count(**spans: Sequence[slice]) -> None:
    if len({len(held) for held in spans.values()}) > 1:
        counts = " and ".join(f"{name} has {len(held)}" for name, held in spans.items())
        raise LoDError(
            f"the inputs must hold equally many sequences, but {counts}.",
            blame=list(spans),
            fix="take them from the same batch.",
        )


def shared_spans(**inputs: LoDTensor) -> list[slice]:
    """The sequences of inputs that match row for row. One with a LoD speaks for those without."""
    with_lod = {name: tensor for name, tensor in inputs.items() if tensor.lod} or inputs
    first, *others = (sequence_spans(**{name: tensor}) for name, tensor in with_lod.items())
    if any(spans != first for spans in others):
        raise LoDError(
            f"{' and '.join(inputs)} must hold sequences of the same lengths.",
            blame=list(inputs),
            fix="feed them with the same lengths, or give one the other's LoD with lod_reset.",
        )
    return first
