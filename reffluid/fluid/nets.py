"""`fluid.nets`: common combinations of layers."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import ProgramError, ShapeError
from ..core.variable import Variable
from ..ops.checks import fits
from . import layers
from .layers._arguments import shape_of
from .layers.images import Padding, PerAxis

__all__ = [
    "glu",
    "img_conv_group",
    "scaled_dot_product_attention",
    "sequence_conv_pool",
    "simple_img_conv_pool",
]


def simple_img_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: PerAxis,
    pool_size: PerAxis,
    pool_stride: PerAxis,
    pool_padding: Padding = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: PerAxis = 1,
    conv_padding: Padding = 0,
    conv_dilation: PerAxis = 1,
    conv_groups: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Variable:
    """`conv2d`, then `pool2d`."""
    placement = conv_stride, conv_padding, conv_dilation, conv_groups
    convolved = layers.conv2d(
        input, num_filters, filter_size, *placement, param_attr, bias_attr, use_cudnn, act
    )
    return layers.pool2d(convolved, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Variable,
    conv_num_filter: Sequence[int],
    pool_size: PerAxis,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: str | None = None,
    param_attr: Any = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: PerAxis = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Variable:
    """A `conv2d` per entry of `conv_num_filter`, then one `pool2d`.

    A convolution may be followed by `batch_norm`, and that by `dropout`. Each argument for these
    is one value for all of them, or a list with an entry for each.
    """
    if not isinstance(conv_num_filter, Sequence):
        raise ProgramError(
            f"conv_num_filter cannot be {conv_num_filter!r}.",
            fix="list the number of filters of each convolution.",
        )

    def each(value: Any) -> Sequence[Any]:
        if not isinstance(value, list | tuple):
            return [value] * len(conv_num_filter)
        if len(value) != len(conv_num_filter):
            raise ProgramError(
                f"there are {len(conv_num_filter)} convolutions for the entries {value}.",
                fix="give one value for all of them, or one for each.",
            )
        return value

    options = (
        conv_filter_size,
        conv_padding,
        param_attr,
        conv_with_batchnorm,
        conv_batchnorm_drop_rate,
    )
    out = input
    for count, size, padding, attr, normalised, drop_rate in zip(
        conv_num_filter, *map(each, options), strict=True
    ):
        act = None if normalised else conv_act
        out = layers.conv2d(
            out, count, size, padding=padding, param_attr=attr, act=act, use_cudnn=use_cudnn
        )
        if normalised:
            out = layers.batch_norm(out, conv_act)
            out = layers.dropout(out, drop_rate) if drop_rate else out
    return layers.pool2d(out, pool_size, pool_type, pool_stride)


def sequence_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: int,
    param_attr: Any = None,
    act: str | None = "sigmoid",
    pool_type: str = "max",
    bias_attr: Any = None,
) -> Variable:
    """`sequence_conv`, then `sequence_pool`."""
    convolved = layers.sequence_conv(
        input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act
    )
    return layers.sequence_pool(convolved, pool_type)


def glu(input: Variable, dim: int = -1) -> Variable:
    """The gated linear unit: the first half along `dim`, times the sigmoid of the second."""
    values, gates = layers.split(input, 2, dim)
    return layers.elementwise_mul(values, layers.sigmoid(gates))


def scaled_dot_product_attention(
    queries: Variable,
    keys: Variable,
    values: Variable,
    num_heads: int = 1,
    dropout_rate: float = 0.0,
) -> Variable:
    """softmax(queries @ keys.T / sqrt(width)) @ values, each of shape [batch, steps, width].

    With several heads, each input first passes through an `fc`, and each head takes an equal part
    of the width.
    """
    shapes = [shape_of(x, "batch, steps, width") for x in (queries, keys, values)]
    if (
        not fits(shapes[0][2:], shapes[1][2:])
        or not fits(shapes[1][1:2], shapes[2][1:2])
        or num_heads < 1
        or any(shape[2] < 1 or shape[2] % num_heads for shape in shapes)
    ):
        raise ShapeError(
            f"{num_heads} heads cannot attend with queries, keys and values of shapes "
            f"{', '.join(str(list(shape)) for shape in shapes)}.",
            fix="give keys the queries' width and the values' steps; heads must divide each width.",
        )
    inputs = [queries, keys, values]
    if num_heads > 1:
        inputs = [layers.fc(x, x.shape[2], num_flatten_dims=2) for x in inputs]
        inputs = [_split_heads(x, num_heads) for x in inputs]
    queries, keys, values = inputs
    scores = layers.matmul(layers.scale(queries, keys.shape[-1] ** -0.5), keys, transpose_y=True)
    weights = layers.softmax(scores)
    out = layers.matmul(layers.dropout(weights, dropout_rate) if dropout_rate else weights, values)
    if num_heads == 1:
        return out
    return layers.reshape(layers.transpose(out, [0, 2, 1, 3]), [0, 0, shapes[2][2]])


def _split_heads(x: Variable, count: int) -> Variable:
    """[batch, steps, width] -> [batch, heads, steps, width / heads]."""
    return layers.transpose(layers.reshape(x, [0, 0, count, x.shape[2] // count]), [0, 2, 1, 3])
