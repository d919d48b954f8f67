"""The ops behind a WeightNormParamAttr: a weight that is g * v / norm(v)."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import unique_name
from ..core.block import Block, Slots
from ..core.variable import Variable
from ..ops.checks import positive_axis
from .framework import default_main_program, default_startup_program
from .initializer import Constant, Initializer
from .param_attr import WeightNormParamAttr


def normalised(
    parameter: Callable[..., Variable],
    prefix: str,
    attr: WeightNormParamAttr,
    name: str,
    shape: Sequence[int],
    dtype: Any,
    default: Initializer,
) -> Variable:
    """`parameter` makes g and v, as `Builder.parameter` does."""
    dim = None if attr.dim is None else positive_axis(attr.dim, len(shape))
    lengths = [size if axis == dim else 1 for axis, size in enumerate(shape)]
    startup = default_startup_program().global_block()
    is_new = not startup.has_var(f"{name}_g")
    g = parameter(attr._but(initializer=None), f"{name}_g", lengths, dtype, Constant())
    v = parameter(attr, f"{name}_v", shape, dtype, default)
    if is_new:
        first = _norm(startup, startup.var(v.name), lengths, prefix)
        startup.append_op("assign", {"X": first}, {"Out": startup.var(g.name)})
    block = default_main_program().current_block()
    factor = _layer(block, "elementwise_div", {"X": g, "Y": _norm(block, v, lengths, prefix)})
    if dim is not None:
        factor = _layer(block, "reshape2", {"X": factor}, "Out XShape", shape=[-1])
    return _layer(block, "elementwise_mul", {"X": v, "Y": factor}, axis=-1 if dim is None else dim)


def _layer(block: Block, op_type: str, inputs: Slots, slots: str = "Out", **attrs: Any) -> Variable:
    """An op whose results are named as its layer names them."""
    prefix = f"{unique_name.generate(op_type)}.tmp"
    outputs = {slot: block.create_var(unique_name.generate(prefix)) for slot in slots.split()}
    block.append_op(op_type, inputs, outputs, attrs)
    return outputs["Out"]


def _norm(block: Block, v: Variable, lengths: list[int], prefix: str) -> Variable:
    """The L2 norm over each axis in which `lengths` is 1."""

    def apply(op_type: str, x: Variable, **attrs: Any) -> Variable:
        out = block.create_var(unique_name.generate(f"{prefix}.weight_norm_{op_type}"))
        block.append_op(op_type, {"X": x}, {"Out": out}, attrs)
        return out

    squares = apply("square", v)
    if axes := [axis for axis, size in enumerate(lengths) if size == 1]:
        squares = apply("reduce_sum", squares, dim=axes, reduce_all=len(axes) == len(lengths))
    return apply("reshape", apply("sqrt", squares), shape=lengths)
