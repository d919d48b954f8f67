"""Dropout."""

from typing import Any

from ..lowering import Lowering, require_floats, rule
from ..symbolic import NotLowerable, Tensor


@rule("dropout")
def dropout(lowering: Lowering, record: Any, x: Tensor) -> tuple[Tensor, None]:
    require_floats(x)
    if not record.is_test:
        raise NotLowerable("it draws random numbers")
    upscales = record.dropout_implementation == "upscale_in_train"
    return x.with_node(x.node * (1 if upscales else 1 - record.dropout_prob)), None
