"""Parameters, and the layers that are little more than a product with one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import ProgramError, ShapeError
from ...core.variable import Variable
from ...ops.lookup import NO_PADDING
from .._builder import Builder, as_list
from ..initializer import Initializer
from ..param_attr import ParamAttr
from ._arguments import shape_of

__all__ = ["bilinear_tensor_product", "create_parameter", "embedding", "fc"]


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Variable | None:
    """A trainable variable. A parameter of the same name is the same parameter."""
    builder = Builder("create_parameter", name)
    make = builder.bias if is_bias else builder.weight
    return make(ParamAttr(name=name) if attr is None else attr, shape, dtype, default_initializer)


def fc(
    input: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """act(sum of each input times a weight of its own, plus a bias).

    The first `num_flatten_dims` axes are kept, and the others become one of `size`.
    """
    builder, inputs, attrs = Builder("fc", name), as_list(input), as_list(param_attr)
    if len(attrs) not in (1, len(inputs)) or not all(isinstance(x, Variable) for x in inputs):
        raise ProgramError(
            "fc takes one or more Variables, and one param_attr for all of them or for each.",
            fix="declare inputs with fluid.data, and match the lengths of the two lists.",
        )
    products = []
    for x, attr in zip(inputs, attrs * len(inputs), strict=False):
        kept = num_flatten_dims % max(len(x.shape), 1) if num_flatten_dims < 0 else num_flatten_dims
        if -1 in x.shape[kept:] or not x.shape[kept:]:
            raise ShapeError(
                f"fc must know the width of {x.name}, but its shape is {list(x.shape)}.",
                fix="give the sizes after the batch as numbers, or change num_flatten_dims.",
            )
        weight = builder.weight(attr, [math.prod(x.shape[kept:]), size], x.dtype)
        products.append(builder.op("mul", {"X": x, "Y": weight}, x_num_col_dims=kept))
    total = products[0] if len(products) == 1 else builder.op("sum", {"X": products})
    return builder.activate(builder.add_bias(total, bias_attr, len(total.shape) - 1), act)


def bilinear_tensor_product(
    x: Variable,
    y: Variable,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Variable:
    """act(x @ W[k] @ y + bias[k]) for each pair of rows, and each k below `size`."""
    builder = Builder("bilinear_tensor_product", name)
    weight = builder.weight(param_attr, [size, shape_of(x)[-1], shape_of(y)[-1]], x.dtype)
    inputs = {"X": x, "Y": y, "Weight": weight, "Bias": builder.bias(bias_attr, [1, size], x.dtype)}
    return builder.activate(builder.op("bilinear_tensor_product", inputs), act)


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Look ids up in a table of shape `size`: [..., 1] -> [..., width]."""
    return _lookup("lookup_table", input, size, is_sparse, padding_idx, param_attr, dtype)


def _lookup(
    op_type: str,
    ids: Variable,
    size: Sequence[int],
    is_sparse: bool,
    padding_idx: int | None,
    param_attr: Any,
    dtype: Any,
) -> Variable:
    if np.shape(size) != (2,):
        raise ShapeError(f"a table cannot have size {size}.", fix="give it as [rows, width].")
    builder = Builder("embedding")
    table = builder.weight(param_attr, size, dtype)
    padding = NO_PADDING if padding_idx is None else padding_idx + size[0] * (padding_idx < 0)
    return builder.op(op_type, {"Ids": ids, "W": table}, is_sparse=is_sparse, padding_idx=padding)
