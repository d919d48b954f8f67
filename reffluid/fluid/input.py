"""`fluid.data`, `embedding` and `one_hot`, which take shapes exactly as they are given."""

from collections.abc import Sequence
from typing import Any

from ..core.variable import Variable
from .layers.creation import _one_hot
from .layers.feeding import _declare
from .layers.weighted import _lookup

__all__ = ["data", "embedding", "one_hot"]


def data(
    name: str, shape: Sequence[int | None], dtype: Any = "float32", lod_level: int = 0
) -> Variable:
    """Declare an input. None or -1 is a size that may vary; the rest is checked when it is fed."""
    return _declare(name, shape, dtype, lod_level, stop_gradient=True, need_check_feed=True)


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Look ids up in a table of shape `size`: [...] -> [..., width]."""
    return _lookup("lookup_table_v2", input, size, is_sparse, padding_idx, param_attr, dtype)


def one_hot(input: Variable, depth: int | Variable, allow_out_of_range: bool = False) -> Variable:
    """float32 zeros with a 1 at each id: [...] -> [..., depth]."""
    return _one_hot("one_hot_v2", input, depth, allow_out_of_range)
