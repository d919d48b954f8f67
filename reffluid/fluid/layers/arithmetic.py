"""Layers that add, multiply and reduce."""

from collections.abc import Callable, Sequence
from typing import Any

from ...core.variable import Variable
from .._builder import Builder, as_list, layer_for
from ._arguments import shape_of

__all__ = [
    "clip",
    "clip_by_norm",
    "cos_sim",
    "cumsum",
    "elementwise_add",
    "elementwise_div",
    "elementwise_floordiv",
    "elementwise_max",
    "elementwise_min",
    "elementwise_mod",
    "elementwise_mul",
    "elementwise_pow",
    "elementwise_sub",
    "l2_normalize",
    "matmul",
    "mean",
    "mul",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "scale",
    "sum",
    "sums",
]


def _binary(op_type: str) -> Callable[..., Variable]:
    def layer(
        x: Variable, y: Variable, axis: int = -1, act: str | None = None, name: str | None = None
    ) -> Variable:
        builder = Builder(op_type, name)
        return builder.activate(builder.op(op_type, {"X": x, "Y": y}, axis=axis), act)

    return layer_for(op_type, layer)


def _reduction(op_type: str) -> Callable[..., Variable]:
    def layer(
        input: Variable,
        dim: int | Sequence[int] | None = None,
        keep_dim: bool = False,
        name: str | None = None,
    ) -> Variable:
        axes, rank = [] if dim is None else as_list(dim), len(shape_of(input))
        # Fluid's kernel gives stray values if a saved model's `dim` lists each of several axes.
        lists_all = rank > 1 and all(k in axes or k - rank in axes for k in range(rank))
        is_whole = not axes or (lists_all and len(axes) == rank)
        return Builder(op_type, name).op(
            op_type, {"X": input}, dim=axes or [0], keep_dim=keep_dim, reduce_all=is_whole
        )

    return layer_for(op_type, layer)


elementwise_add = _binary("elementwise_add")
elementwise_sub = _binary("elementwise_sub")
elementwise_mul = _binary("elementwise_mul")
elementwise_div = _binary("elementwise_div")
elementwise_max = _binary("elementwise_max")
elementwise_min = _binary("elementwise_min")
elementwise_pow = _binary("elementwise_pow")
elementwise_mod = _binary("elementwise_mod")
elementwise_floordiv = _binary("elementwise_floordiv")
reduce_sum = _reduction("reduce_sum")
reduce_mean = _reduction("reduce_mean")
reduce_max = _reduction("reduce_max")
reduce_min = _reduction("reduce_min")
reduce_prod = _reduction("reduce_prod")
reduce_all = _reduction("reduce_all")
reduce_any = _reduction("reduce_any")


def mean(x: Variable, name: str | None = None) -> Variable:
    """The mean of all elements, with shape [1]."""
    return Builder("mean", name).op("mean", {"X": x})


def scale(
    x: Variable,
    scale: float | Variable = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """act(scale * x + bias), or act(scale * (x + bias)) without `bias_after_scale`."""
    builder, inputs = Builder("scale", name), {"X": x}
    factor = builder.tensor_or_attr(inputs, scale, "ScaleTensor", unknown=1.0)
    out = builder.op("scale", inputs, scale=factor, bias=bias, bias_after_scale=bias_after_scale)
    return builder.activate(out, act)


def sums(input: Variable | Sequence[Variable], out: Variable | None = None) -> Variable:
    """Add up tensors of one shape."""
    return Builder("sum").op("sum", {"X": as_list(input)}, out=out)


def sum(x: Variable | Sequence[Variable]) -> Variable:
    """Add up tensors of one shape. To add up one tensor's elements, use `reduce_sum`."""
    return sums(x)


def mul(
    x: Variable,
    y: Variable,
    x_num_col_dims: int = 1,
    y_num_col_dims: int = 1,
    name: str | None = None,
) -> Variable:
    """The matrix product, after flattening the first `*_num_col_dims` axes of each into rows."""
    attrs: dict[str, Any] = {"x_num_col_dims": x_num_col_dims, "y_num_col_dims": y_num_col_dims}
    return Builder("mul", name).op("mul", {"X": x, "Y": y}, **attrs)


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    """alpha times the matrix product over the last two axes."""
    return Builder("matmul", name).op(
        "matmul", {"X": x, "Y": y}, transpose_X=transpose_x, transpose_Y=transpose_y, alpha=alpha
    )


def clip(x: Variable, min: float, max: float, name: str | None = None) -> Variable:
    """Limit each element to [min, max]. `name` is the result's whole name."""
    builder = Builder("clip", name)
    return builder.op("clip", {"X": x}, out=builder.named(name), min=min, max=max)


def clip_by_norm(x: Variable, max_norm: float, name: str | None = None) -> Variable:
    """Scale `x` down until its L2 norm is at most `max_norm`. `name` is the result's whole name."""
    builder = Builder("clip_by_norm", name)
    return builder.op("clip_by_norm", {"X": x}, out=builder.named(name), max_norm=max_norm)


def cumsum(
    x: Variable, axis: int | None = None, exclusive: bool | None = None, reverse: bool | None = None
) -> Variable:
    """Running sums along `axis`, by default the last. `exclusive` leaves each own element out."""
    attrs: dict[str, Any] = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return Builder("cumsum").op("cumsum", {"X": x}, axis=-1 if axis is None else axis, **attrs)


def l2_normalize(
    x: Variable, axis: int | None, epsilon: float = 1e-12, name: str | None = None
) -> Variable:
    """x / sqrt(epsilon + the sum of squares along `axis`). For a vector, `axis` is always 0."""
    axis = 0 if len(shape_of(x)) == 1 else 1 if axis is None else axis
    builder = Builder("l2_normalize", name)
    return builder.op_with_outputs("norm", {"X": x}, "Out Norm", axis=axis, epsilon=epsilon)[0]


def cos_sim(X: Variable, Y: Variable) -> Variable:
    """The cosine between each row of X and that of Y, or Y's only row."""
    return Builder("cos_sim").op_with_outputs("cos_sim", {"X": X, "Y": Y}, "Out XNorm YNorm")[0]
