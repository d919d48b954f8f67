"""Layers that declare inputs."""

from collections.abc import Sequence
from typing import Any

from ...core.types import TypeCode, as_shape
from ...core.variable import Variable
from ..framework import default_main_program

__all__ = ["data"]


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: TypeCode = TypeCode.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """Declare an input, with a batch axis put in front unless the shape already has a -1.

    What is fed is not checked against the declaration; `fluid.data` does that.
    """
    if append_batch_size and all(size >= 0 for size in as_shape(shape)):
        shape = [-1, *shape]
    return _declare(name, shape, dtype, lod_level, type=type, stop_gradient=stop_gradient)


def _declare(
    name: str, shape: Sequence[int | None], dtype: Any, lod_level: int, **options: Any
) -> Variable:
    top = default_main_program().global_block()
    return top.create_var(name, shape, dtype, lod_level, is_data=True, **options)
