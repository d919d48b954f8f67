"""The ops behind a WeightNormParamAttr: a weight that is g * v / norm(v)."""

from collections.abc import Sequence
from typing import Any

from ..core import unique_name
from ..core.program import Block
from ..core.variable import Variable
from ..ops.checks import positive_axis
from ._builder import Builder, current_block
from .framework import default_startup_program
from .initializer import Constant, Initializer
from .param_attr import WeightNormParamAttr


def normalised(
    builder: Builder,
    attr: WeightNormParamAttr,
    name: str,
    shape: Sequence[int],
    dtype: Any,
    default: Initializer,
) -> Variable:
    dim = None if attr.dim is None else positive_axis(attr.dim, len(shape))
    lengths = [size if axis == dim else 1 for axis, size in enumerate(shape)]
    startup = default_startup_program().global_block()
    is_new = not startup.has_var(f"{name}_g")
    g = builder.parameter(attr._but(initializer=None), f"{name}_g", lengths, dtype, Constant())
    v = builder.parameter(attr, f"{name}_v", shape, dtype, default)
    if is_new:
        first = _norm(startup, startup.var(v.name), lengths, builder.name)
        startup.append_op("assign", {"X": first}, {"Out": startup.var(g.name)})
    norm = _norm(current_block(), v, lengths, builder.name)
    factor = Builder("elementwise_div").op("elementwise_div", {"X": g, "Y": norm})
    if dim is not None:
        reshaping = Builder("reshape2")
        factor, _ = reshaping.op_with_outputs("reshape2", {"X": factor}, "Out XShape", shape=[-1])
    axis = -1 if dim is None else dim
    return Builder("elementwise_mul").op("elementwise_mul", {"X": v, "Y": factor}, axis=axis)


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
