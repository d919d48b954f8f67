"""Layers that normalise their input. Most then learn a scale and a shift."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import ProgramError
from ...core.types import Shape
from ...core.variable import Variable
from ...ops.checks import positive_axis, size_of
from ...ops.windows import channel_count
from .._builder import Builder, current_block
from ..initializer import Constant, Normal
from ..param_attr import ParamAttr
from ._arguments import shape_of

__all__ = [
    "batch_norm",
    "data_norm",
    "group_norm",
    "inplace_abn",
    "instance_norm",
    "layer_norm",
    "lrn",
    "spectral_norm",
]


def batch_norm(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float | Variable = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Variable:
    """Standardise each channel over the batch, and keep moving averages of its mean and variance.

    With `is_test` or `use_global_stats` those averages are used instead, and stay as they are.
    With `in_place`, `input` itself names the result.
    """
    builder = Builder("batch_norm", name)
    inputs = _scaled_and_shifted("batch_norm", builder, input, param_attr, bias_attr, data_layout)
    names = moving_mean_name, moving_variance_name
    inputs |= _moving_statistics(builder, inputs["Scale"], names, do_model_average_for_mean_and_var)
    attrs = {"epsilon": epsilon, "is_test": is_test, "use_global_stats": use_global_stats}
    out = _over_batch("batch_norm", builder, inputs, in_place, momentum, data_layout, **attrs)
    return builder.activate(out, act)


def inplace_abn(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float | Variable = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    act_alpha: float = 1.0,
) -> Variable:
    """`batch_norm` in place, with "identity", "leaky_relu" or "elu" of parameter `act_alpha`."""
    builder = Builder("inplace_abn", name)
    inputs = _scaled_and_shifted("inplace_abn", builder, input, param_attr, bias_attr, data_layout)
    names = moving_mean_name, moving_variance_name
    inputs |= _moving_statistics(builder, inputs["Scale"], names, do_model_average_for_mean_and_var)
    attrs = {"epsilon": epsilon, "is_test": is_test, "use_global_stats": use_global_stats}
    rectifier = {"activation": act or "", "alpha": act_alpha}
    return _over_batch(
        "inplace_abn", builder, inputs, True, momentum, data_layout, **attrs, **rectifier
    )


def _per_channel(input: Variable, data_layout: str = "NCHW") -> Shape:
    shape_of(input)
    return (channel_count(input.var_type, data_layout == "NHWC"),)


def _scaled_and_shifted(
    layer: str, builder: Builder, x: Variable, param_attr: Any, bias_attr: Any, data_layout: str
) -> dict[str, Any]:
    if param_attr is False or bias_attr is False:
        raise ProgramError(
            f"{layer} always has a scale and a shift, so neither param_attr nor bias_attr "
            "can be False.",
            fix="to keep one fixed, pass fluid.ParamAttr(trainable=False) instead.",
        )
    channels = _per_channel(x, data_layout)
    return {
        "X": x,
        "Scale": builder.weight(param_attr, channels, x.dtype, Constant(1.0)),
        "Bias": builder.bias(bias_attr, channels, x.dtype),
    }


def _moving_statistics(
    builder: Builder, like: Variable, names: Sequence[str | None], averaged: bool
) -> dict[str, Variable]:
    statistics: dict[str, Variable] = {}
    for slot, name, start in zip(("Mean", "Variance"), names, (0.0, 1.0), strict=True):
        attr = ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged)
        statistics[slot] = builder.weight(attr, like.shape, like.dtype)
        statistics[slot].stop_gradient = True
    return statistics


def _over_batch(
    op_type: str,
    builder: Builder,
    inputs: dict[str, Any],
    in_place: bool,
    momentum: float | Variable,
    data_layout: str,
    **attrs: Any,
) -> Variable:
    outputs = {
        "MeanOut": inputs["Mean"],
        "VarianceOut": inputs["Variance"],
        "SavedMean": builder.temporary(stop_gradient=True),
        "SavedVariance": builder.temporary(stop_gradient=True),
        "Y": (out := inputs["X"] if in_place else builder.temporary()),
    }
    attrs["momentum"] = builder.tensor_or_attr(inputs, momentum, "MomentumTensor", unknown=0.9)
    current_block().append_op(op_type, inputs, outputs, attrs | {"data_layout": data_layout})
    return out


def layer_norm(
    input: Variable,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """Standardise each sample over its axes from `begin_norm_axis` on."""
    builder, sizes = Builder("layer_norm", name), shape_of(input)[begin_norm_axis:]
    width = [size_of(sizes)]
    inputs: dict[str, Variable | None] = {"X": input}
    if scale and param_attr is not False:
        inputs["Scale"] = builder.weight(param_attr, width, input.dtype, Constant(1.0))
    if shift:
        inputs["Bias"] = builder.bias(bias_attr, width, input.dtype)
    mean, variance, out = builder.op_with_outputs(
        "layer_norm", inputs, "Mean Variance Y", begin_norm_axis=begin_norm_axis, epsilon=epsilon
    )
    mean.stop_gradient = variance.stop_gradient = True
    return builder.activate(out, act)


def instance_norm(
    input: Variable,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Variable:
    """Standardise each channel of each sample by itself."""
    builder = Builder("instance_norm", name)
    inputs = _scaled_and_shifted("instance_norm", builder, input, param_attr, bias_attr, "NCHW")
    mean, variance, out = builder.op_with_outputs(
        "instance_norm", inputs, "SavedMean SavedVariance Y", epsilon=epsilon
    )
    mean.stop_gradient = variance.stop_gradient = True
    return out


def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Standardise each of `groups` runs of channels, in each sample by itself.

    As in Fluid, it has a scale only if `param_attr` is given, and a shift only if `bias_attr` is.
    """
    builder, channels = Builder("group_norm", name), _per_channel(input, data_layout)
    inputs: dict[str, Variable | None] = {"X": input}
    if param_attr:
        inputs["Scale"] = builder.weight(param_attr, channels, input.dtype, Constant(1.0))
    if bias_attr:
        inputs["Bias"] = builder.bias(bias_attr, channels, input.dtype)
    outputs = {"Mean": _unnamed(True), "Variance": _unnamed(True), "Y": _unnamed()}
    attrs = {"groups": groups, "epsilon": epsilon, "data_layout": data_layout}
    current_block().append_op("group_norm", inputs, outputs, attrs)
    return builder.activate(outputs["Y"], act)


def data_norm(
    input: Variable,
    act: str | None = None,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Variable:
    """Standardise each column by three running totals, whose "gradients" are the batch's own.

    Their names follow from `name` alone, so layers without one share them. `param_attr` may be a
    dict of first values: "batch_size", "batch_sum", "batch_square", "scale_w" and "bias".
    As on Fluid's CPU, the moving names, `sync_stats` and `summary_decay_rate` have no effect.
    """
    builder, width = Builder("data_norm", name), shape_of(input, "rows, columns")[1:]
    starts = param_attr if isinstance(param_attr, Mapping) else {}

    def parameter(suffix: str, start: float, averaged: bool = True) -> Variable:
        attr = ParamAttr(f"{name or 'dn'}.{suffix}", Constant(start), do_model_average=averaged)
        return builder.weight(attr, width, input.dtype)

    inputs, averaged = {"X": input}, do_model_average_for_mean_and_var
    if enable_scale_and_shift:
        inputs["scale_w"] = parameter("scale_w", starts.get("scale_w", 1.0))
        inputs["bias"] = parameter("bias", starts.get("bias", 0.0))
    inputs |= {
        "BatchSize": parameter("batch_size", starts.get("batch_size", 1e4), averaged),
        "BatchSum": parameter("batch_sum", starts.get("batch_sum", 0.0), averaged),
        "BatchSquareSum": parameter("batch_square_sum", starts.get("batch_square", 1e4), averaged),
    }
    outputs = {"Means": _unnamed(True), "Scales": _unnamed(True)}
    outputs["Y"] = input if in_place else _unnamed()
    attrs = {
        "epsilon": epsilon,
        "data_layout": data_layout,
        "slot_dim": slot_dim,
        "sync_stats": sync_stats,
        "summary_decay_rate": float(summary_decay_rate),
        "enable_scale_and_shift": enable_scale_and_shift,
    }
    current_block().append_op("data_norm", inputs, outputs, attrs)
    return builder.activate(outputs["Y"], act)


def spectral_norm(
    weight: Variable,
    dim: int = 0,
    power_iters: int = 1,
    eps: float = 1e-12,
    name: str | None = None,
) -> Variable:
    """`weight`, divided by its largest singular value as a matrix with its rows along `dim`.

    That is estimated by `power_iters` rounds, which start from the same random vectors on each run.
    """
    builder, others = Builder("spectral_norm", name), list(shape_of(weight))
    dim = positive_axis(dim, len(others))
    rows, inputs = others.pop(dim), {"Weight": weight}
    for slot, size in ("U", rows), ("V", size_of(others)):
        inputs[slot] = builder.weight(None, [size], weight.dtype, Normal(0.0, 1.0))
        inputs[slot].stop_gradient = True
    attrs = {"dim": dim, "power_iters": power_iters, "eps": eps}
    return builder.op("spectral_norm", inputs, out=_unnamed(), **attrs)


def lrn(
    input: Variable,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """input / (k + alpha * the sum of the squares in the `n` nearest channels) ** beta."""
    attrs = {"n": n, "k": k, "alpha": alpha, "beta": beta, "data_format": data_format}
    mid, out = Builder("lrn", name).op_with_outputs("lrn", {"X": input}, "MidOut Out", **attrs)
    mid.stop_gradient = True
    return out


def _unnamed(stop_gradient: bool = False) -> Variable:
    """A result that Fluid does not name after its layer."""
    return current_block().create_var(stop_gradient=stop_gradient)
