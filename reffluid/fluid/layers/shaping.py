"""Layers that rearrange, join, cut and pick elements."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ...core.errors import ShapeError
from ...core.types import TypeCode
from ...core.variable import Variable
from ...ops.checks import positive_axis
from .._builder import Builder, as_list, current_block
from ._arguments import shape_of
from .creation import Sizes

__all__ = [
    "argmax",
    "argmin",
    "concat",
    "expand",
    "flatten",
    "gather",
    "reshape",
    "reverse",
    "shape",
    "split",
    "squeeze",
    "stack",
    "topk",
    "transpose",
    "unsqueeze",
    "unstack",
]


def reshape(
    x: Variable,
    shape: Sizes,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    """The same elements in `shape`, where 0 keeps a size and -1 takes up the rest.

    `actual_shape` replaces `shape` at run time. With `inplace`, `x` itself names the result.
    """
    builder, inputs = Builder("reshape2", name), {"X": x, "Shape": actual_shape}
    sizes = builder.tensor_or_attr(inputs, shape, "Shape", "ShapeTensor")
    if sum(isinstance(n, Integral) and n == -1 for n in as_list(shape)) > 1:
        raise ShapeError(
            f"reshape can work out only one size, but got {list(sizes)}.",
            fix="write 0 for a size that stays, or take it from layers.shape(x).",
        )
    # An input stays declared as it is fed, so later layers need another variable for the new shape.
    reuses = inplace and not getattr(x, "is_data", False)
    outputs = {"Out": x if reuses else builder.temporary(), "XShape": builder.temporary()}
    current_block().append_op("reshape2", inputs, outputs, {"shape": sizes})
    if inplace and not reuses:
        builder.op("assign", {"X": outputs["Out"]}, out=x)
    return builder.activate(outputs["Out"], act)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    """Remove `axes`, which must have size 1; with `[]`, every axis of size 1."""
    builder = Builder("squeeze", name)
    return builder.op_with_outputs("squeeze2", {"X": input}, "Out XShape", axes=as_list(axes))[0]


def unsqueeze(input: Variable, axes: int | Sizes, name: str | None = None) -> Variable:
    """Insert an axis of size 1 at each of `axes`."""
    builder, inputs = Builder("unsqueeze2", name), {"X": input}
    listed = as_list(builder.tensor_or_attr(inputs, axes, "AxesTensor", "AxesTensorList"))
    return builder.op_with_outputs("unsqueeze2", inputs, "Out XShape", axes=listed)[0]


def concat(
    input: Variable | Sequence[Variable], axis: int | Variable = 0, name: str | None = None
) -> Variable:
    """Join tensors, or the elements of one tensor array, along `axis`."""
    builder, inputs = Builder("concat", name), {"X": as_list(input)}
    if _is_one_array(inputs["X"]):
        return _join_array(builder, inputs["X"][0], axis, use_stack=False)
    return builder.op(
        "concat", inputs, axis=builder.tensor_or_attr(inputs, axis, "AxisTensor", unknown=0)
    )


def _is_one_array(parts: Sequence[Variable]) -> bool:
    return [getattr(part, "type", None) for part in parts] == [TypeCode.LOD_TENSOR_ARRAY]


def _join_array(builder: Builder, array: Variable, axis: Any, use_stack: bool) -> Variable:
    return builder.op_with_outputs(
        "tensor_array_to_tensor", {"X": array}, "Out OutIndex", axis=axis, use_stack=use_stack
    )[0]


def split(
    input: Variable,
    num_or_sections: int | Sequence[int | Variable],
    dim: int | Variable = -1,
    name: str | None = None,
) -> list[Variable]:
    """Cut along `dim` into that many equal parts, or into parts of the listed sizes."""
    builder, inputs = Builder("split", name), {"X": input}
    axis = builder.tensor_or_attr(inputs, dim, "AxisTensor", unknown=0)
    rank = len(shape_of(input))
    attrs = {"axis": axis + rank if -rank <= axis < 0 else axis}
    if isinstance(num_or_sections, Sequence):
        attrs["sections"] = builder.tensor_or_attr(
            inputs, num_or_sections, "", "SectionsTensorList"
        )
    else:
        attrs["num"] = num_or_sections
    parts = [builder.temporary() for _ in attrs.get("sections") or range(attrs.get("num", 0))]
    current_block().append_op("split", inputs, {"Out": parts}, attrs)
    return parts


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    """The rows that `index` lists. A repeated row's gradients add up, whatever `overwrite` says."""
    return Builder("gather").op("gather", {"X": input, "Index": index}, overwrite=overwrite)


def topk(input: Variable, k: int | Variable, name: str | None = None) -> tuple[Variable, Variable]:
    """The `k` largest elements along the last axis, and their indices. Both stop gradients."""
    builder, inputs = Builder("top_k", name), {"X": input}
    count = builder.tensor_or_attr(inputs, k, "K", unknown=1)  # Fluid insists on k > 0
    values, indices = builder.op_with_outputs("top_k", inputs, "Out Indices", k=count)
    for result in values, indices:
        result.stop_gradient = True
        if isinstance(k, Variable):
            result.var_type = result.var_type.but(shape=(*result.shape[:-1], -1))
    return values, indices


def argmax(x: Variable, axis: int = 0) -> Variable:
    """The index of the largest element along `axis`, the first on a tie."""
    builder = Builder("arg_max")
    return builder.op("arg_max", {"X": x}, out=builder.temporary(stop_gradient=True), axis=axis)


def argmin(x: Variable, axis: int = 0) -> Variable:
    """The index of the smallest element along `axis`, the first on a tie."""
    builder = Builder("arg_min")
    return builder.op("arg_min", {"X": x}, out=builder.temporary(stop_gradient=True), axis=axis)


def shape(input: Variable) -> Variable:
    """The sizes that `input` has at run time, as an int32 vector."""
    return Builder("shape").op("shape", {"Input": input})


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    """A matrix whose rows run over the axes before `axis`."""
    builder = Builder("flatten", name)
    return builder.op_with_outputs("flatten2", {"X": x}, "Out XShape", axis=axis)[0]


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    """Axis i of the result is axis `perm[i]` of `x`."""
    builder = Builder("transpose", name)
    return builder.op_with_outputs("transpose2", {"X": x}, "Out XShape", axis=perm)[0]


def reverse(x: Variable, axis: int | Sequence[int]) -> Variable:
    """Reverse the order along one axis, or several."""
    return Builder("reverse").op("reverse", {"X": x}, axis=as_list(axis))


def expand(x: Variable, expand_times: Sizes, name: str | None = None) -> Variable:
    """Tile `x`, `expand_times[i]` times along axis i."""
    builder, inputs = Builder("expand", name), {"X": x}
    times = builder.tensor_or_attr(inputs, expand_times, "ExpandTimes", "expand_times_tensor")
    return builder.op("expand", inputs, expand_times=[] if "ExpandTimes" in inputs else times)


def stack(x: Variable | Sequence[Variable], axis: int = 0) -> Variable:
    """Join tensors of one shape, or the elements of one tensor array, along a new axis."""
    builder, parts, axis = Builder("stack"), as_list(x), axis or 0
    if _is_one_array(parts):
        return _join_array(builder, parts[0], axis, use_stack=True)
    return builder.op_with_outputs("stack", {"X": parts}, "Y", axis=axis)[0]


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    """The slices along `axis`. `num` is needed where that size is not declared."""
    builder = Builder("unstack")
    num = shape_of(x)[positive_axis(axis, len(x.shape))] if num is None else num
    if num == -1:
        raise ShapeError(
            f"unstack must know the size of axis {axis} of {x.name}, of shape {list(x.shape)}.",
            fix="pass it as num.",
        )
    parts = [builder.temporary() for _ in range(num)]
    current_block().append_op("unstack", {"X": x}, {"Y": parts}, {"axis": axis, "num": num})
    return parts
