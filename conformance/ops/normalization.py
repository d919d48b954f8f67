"""Batch and layer normalisation."""

import math
from collections.abc import Sequence

from reffluid import DTypeError, ShapeError, fluid
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as, store


def _epsilon(d: Draw, count: int) -> float:
    """A few values may be nearly equal, and then only epsilon keeps their spread from 0."""
    return d.choice(1e-5, 1e-3, 0.1) if count > 8 else d.choice(0.1, 1e-3 if count > 3 else 0.5)


@valid("batch_norm")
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
    y = L.batch_norm(
        x,
        is_test=mode in ("test", "trainable"),
        momentum=d.given([0.75], "float32", grad=False) if d.integer(0, 7) == 5 else 0.5,
        epsilon=_epsilon(d, count),
        data_layout=layout,
        moving_mean_name="mean",
        moving_variance_name="variance",
        use_global_stats=mode == "global",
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


@invalid(ShapeError, "batch_norm", "layer_norm")
def widths_differ(d: Draw, op_type: str) -> Variable:
    width = d.size()
    return getattr(L, op_type)(declared_as(d.floats(d.rows(2), width + 1), -1, width))


@invalid(ShapeError, "batch_norm", "layer_norm")
def one_axis(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(declared_as(d.floats(d.rows(2)), -1, 1))


@invalid(DTypeError, "batch_norm", "layer_norm")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    x = d.given(d.values([d.rows(2), d.size()]), d.choice("float64", "int64"))
    x.var_type = x.var_type.but(dtype=d.values([]).dtype)
    return getattr(L, op_type)(x)
