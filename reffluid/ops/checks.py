"""Conditions that many ops share. Keyword names are the arguments to blame."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ..core.errors import DTypeError, LoDError, RangeError, ShapeError
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor


def fits(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two shapes can be equal, given that -1 may be any size."""
    return len(a) == len(b) and all(m == n or -1 in (m, n) for m, n in zip(a, b, strict=True))


def common_shape(shapes: Iterable[Shape]) -> Shape:
    """The most that is known of shapes that fit each other."""
    return tuple(max(sizes) for sizes in zip(*shapes, strict=True))


def size_of(shape: Sequence[int]) -> int:
    """The number of elements, or -1 if it is not known yet."""
    return -1 if -1 in shape else math.prod(shape)


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(
            f"there is no axis {axis} in a tensor of rank {rank}.",
            fix=f"use an axis from {-rank} to {rank - 1}.",
        )
    return axis % rank


def require_shape(expected: Sequence[int], why: str, **types: VarType | None) -> None:
    for name, actual in types.items():
        if actual is not None and not fits(actual.shape, expected):
            raise ShapeError(
                f"{name} must have shape {list(expected)} ({why}), but has {list(actual.shape)}.",
                fix=f"check the size of the layer or feed that makes {name}.",
            )


def require_same_dtype(**inputs: LoDTensor | Sequence[LoDTensor] | None) -> None:
    """Checked only on values: `layers.data` lets a feed have another dtype than it declares."""
    groups = [[t] if isinstance(t, LoDTensor) else t or [] for t in inputs.values()]
    dtypes = list(dict.fromkeys(tensor.dtype for group in groups for tensor in group))
    if len(dtypes) > 1:
        raise DTypeError(
            f"the inputs must have one dtype, but mix {' and '.join(map(str, dtypes))}.",
            blame=list(inputs),
            fix="convert one of them with layers.cast.",
        )


def require_float(**inputs: LoDTensor) -> None:
    _require_kind("f", "floating-point numbers", "float32", inputs)


def require_integer(**inputs: LoDTensor) -> None:
    _require_kind("iu", "integers", "int64", inputs)


def require_counters(**inputs: LoDTensor) -> None:
    _require_kind("i", "signed integers", "int64", inputs)


def require_numbers(**inputs: LoDTensor) -> None:
    """For arithmetic, whose result a bool could not hold."""
    _require_kind("iuf", "numbers", "float32", inputs)


def _require_kind(kinds: str, what: str, example: str, inputs: dict[str, LoDTensor]) -> None:
    for name, tensor in inputs.items():
        if tensor.dtype.kind not in kinds:
            raise DTypeError(
                f"{name} must hold {what}, but is {tensor.dtype}.",
                blame=name,
                fix=f"make it {example} where it is declared and fed, or with layers.cast.",
            )


def indices_below(limit: int, of: str, ignore: int | None = None, **inputs: LoDTensor) -> Array:
    """The one input's elements, flattened, each an index into `limit` things or `ignore`."""
    require_integer(**inputs)
    [(name, tensor)] = inputs.items()
    indices = tensor.data.ravel().astype(np.int64)
    wrong = np.flatnonzero(((indices < 0) | (indices >= limit)) & (indices != ignore))
    if len(wrong):
        raise RangeError(
            f"{name} holds {indices[wrong[0]]} at position {wrong[0]}, but there are {limit} {of}.",
            fix=f"keep {name} from 0 to {limit - 1}, or provide more {of}.",
        )
    return indices


def sequence_spans(**inputs: LoDTensor) -> list[slice]:
    """The rows of each innermost sequence of the one input."""
    [(name, tensor)] = inputs.items()
    if not tensor.lod:
        raise LoDError(
            f"{name} must hold sequences, but has no LoD.",
            blame=name,
            fix="feed it with fluid.create_lod_tensor, or restore its LoD with layers.lod_reset.",
        )
    return [slice(start, stop) for start, stop in pairwise(tensor.lod[-1])]
