"""Layers that standardise their input, and then learn a scale and a shift."""

import math
from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder, current_block
from ..initializer import Constant
from ..param_attr import ParamAttr
from ._arguments import shape_of

__all__ = ["batch_norm", "layer_norm"]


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
    if param_attr is False or bias_attr is False:
        raise ProgramError(
            "batch_norm always has a scale and a shift.",
            fix="to keep one fixed, pass fluid.ParamAttr(trainable=False) instead of False.",
        )
    builder, shape, dtype = Builder("batch_norm", name), shape_of(input), input.dtype
    channels = shape[-1:] if data_layout == "NHWC" else shape[1:2]

    def moving(name: str | None, start: float) -> Variable:
        averaged = do_model_average_for_mean_and_var
        attr = ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged)
        statistic = builder.weight(attr, channels, dtype)
        statistic.stop_gradient = True
        return statistic

    inputs = {
        "X": input,
        "Scale": builder.weight(param_attr, channels, dtype, Constant(1.0)),
        "Bias": builder.bias(bias_attr, channels, dtype),
        "Mean": moving(moving_mean_name, 0.0),
        "Variance": moving(moving_variance_name, 1.0),
    }
    outputs = {
        "MeanOut": inputs["Mean"],
        "VarianceOut": inputs["Variance"],
        "SavedMean": builder.temporary(stop_gradient=True),
        "SavedVariance": builder.temporary(stop_gradient=True),
        "Y": (out := input if in_place else builder.temporary()),
    }
    attrs = {
        "momentum": builder.tensor_or_attr(inputs, momentum, "MomentumTensor", unknown=0.9),
        "epsilon": epsilon,
        "is_test": is_test,
        "use_global_stats": use_global_stats,
        "data_layout": data_layout,
    }
    current_block().append_op("batch_norm", inputs, outputs, attrs)
    return builder.activate(out, act)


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
    width = [-1 if -1 in sizes else math.prod(sizes)]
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
