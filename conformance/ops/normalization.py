"""Normalisation by the input's own mean and variance."""

import math
from collections.abc import Sequence
from typing import Any

from reffluid import DTypeError, ShapeError, fluid
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as, store
from .windows import channelled

PER_CHANNEL = ("batch_norm", "inplace_abn", "instance_norm", "group_norm", "layer_norm")


def _epsilon(d: Draw, count: int) -> float:
    """A few values may be nearly equal, and then only epsilon keeps their spread from 0."""
    return d.choice(1e-5, 1e-3, 0.1) if count > 8 else d.choice(0.1, 1e-3 if count > 3 else 0.5)


@valid("batch_norm", "inplace_abn")
def batch_norm(d: Draw, op_type: str) -> Sequence[Variable]:
    sides = [d.small() for _ in range(d.choice(2, 0, 1, 2, 3))]
    channels = d.small() if sides else d.size()
    if sides:
        sides[-1] = d.size()
    layout = d.choice("NCHW", "NHWC")
    shape = [*sides, channels] if layout == "NHWC" else [channels, *sides]
    lengths = () if sides else d.lengths(d.choice(0, 1, 2))
    batch = [] if lengths else [min(d.rows(), 7) if sides else d.rows()]
    x = d.floats(*batch, *shape, lengths=lengths)
    count = d.feeds[x.name].data.size // channels
    mode = d.choice("train", "test", "train", "global", "trainable")
    rectifier: dict[str, Any] = {}
    if op_type == "inplace_abn":
        act = d.choice("leaky_relu", None, "elu", "identity")
        x, rectifier = L.scale(x), {"act": act, "act_alpha": d.choice(0.25, 1.0, 1.5)}
    y = getattr(L, op_type)(
        x,
        is_test=mode in ("test", "trainable"),
        momentum=d.given([0.75], "float32", grad=False) if d.integer(0, 7) == 5 else 0.5,
        epsilon=_epsilon(d, count),
        data_layout=layout,
        moving_mean_name="mean",
        moving_variance_name="variance",
        use_global_stats=mode == "global",
        **rectifier,
    )
    store("mean", d.rng.uniform(-1, 1, channels))
    store("variance", d.rng.uniform(0.5, 2, channels))
    block = fluid.default_main_program().global_block()
    operator = block.ops[-1]
    if mode == "trainable":
        operator._set_attr("trainable_statistics", True)
    saved = [*operator.output("SavedMean"), *operator.output("SavedVariance")]
    return [y, *map(block.var, saved if mode == "train" and count > 1 and d.flag() else [])]


@valid("layer_norm")
def layer_norm(d: Draw, op_type: str) -> Sequence[Variable]:
    x = d.tensor(least_rank=2)
    axis = d.integer(1, len(x.shape) - 1)
    y = L.layer_norm(x, not d.flag(), not d.flag(), axis, _epsilon(d, math.prod(x.shape[axis:])))
    block = fluid.default_main_program().global_block()
    moments = [*block.ops[-1].output("Mean"), *block.ops[-1].output("Variance")]
    return [y, *map(block.var, moments if d.flag() else [])]


@valid("group_norm", "instance_norm")
def within_a_sample(d: Draw, op_type: str) -> Sequence[Variable]:
    groups, run, layout = d.small(), 1, "NCHW"
    if op_type == "group_norm":
        run, layout = d.small(), d.choice("NCHW", "NHWC")
    short = d.choice(0, 0, 0, 1) if min(groups, run) > 1 else 0
    x = channelled(d, groups * run - short, layout)
    epsilon = _epsilon(d, math.prod(x.shape[1:]) // groups // (1 + short))
    if op_type == "group_norm":
        y = L.group_norm(x, groups, epsilon, not d.flag(), not d.flag(), data_layout=layout)
    else:
        y = L.instance_norm(x, epsilon)
    block = fluid.default_main_program().global_block()
    return list(map(block.var, block.ops[-1].output_arg_names)) if d.flag() else [y]


def _normalised(op_type: str, x: Variable) -> Variable:
    if op_type == "group_norm":
        return L.group_norm(x, 1, param_attr=True)
    return getattr(L, op_type)(x)


@invalid(ShapeError, *PER_CHANNEL)
def widths_differ(d: Draw, op_type: str) -> Variable:
    width = d.size()
    return _normalised(op_type, declared_as(d.floats(d.rows(2), width + 1), -1, width))


@invalid(ShapeError, *PER_CHANNEL)
def one_axis(d: Draw, op_type: str) -> Variable:
    return _normalised(op_type, declared_as(d.floats(d.rows(2)), -1, 1))


@invalid(DTypeError, *PER_CHANNEL)
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    x = d.given(d.values([d.rows(2), d.size()]), d.choice("float64", "int64"))
    x.var_type = x.var_type.but(dtype=d.values([]).dtype)
    return _normalised(op_type, x)
