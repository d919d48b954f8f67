"""Activations beyond the basic ones, and running sums."""

import numpy as np

from ..kit import L, Maker, Outputs, fluid, sample

RAGGED = [[2, 0, 3]]
EVERYWHERE = (
    "atan brelu elu erf gelu hard_shrink hard_sigmoid hard_swish leaky_relu logsigmoid mish relu6 "
    "selu soft_relu softplus softshrink softsign stanh swish tanh_shrink thresholded_relu"
)


@sample
def with_defaults(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, low=-4, high=7)
    return [getattr(L, name)(x) for name in EVERYWHERE.split()]


@sample
def named_by_act(m: Maker) -> Outputs:
    x = m.floats(5, low=-4, high=4)
    return [L.scale(x, act=name) for name in [*EVERYWHERE.split(), "softmax", "pow"]]


@sample
def on_part_of_the_line(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, low=0.2, high=0.9)
    return [f(x, name=f.__name__ + "_of_x") for f in (L.acos, L.asin, L.rsqrt, L.reciprocal)] + [
        L.scale(x, act="log1p"),
        L.log1p(x, out=L.create_tensor(m.dtype), name="a"),
    ]


@sample
def with_arguments(m: Maker) -> Outputs:
    x = m.floats(12, low=-2, high=2)
    return [
        L.leaky_relu(x, 0.3, "a"),
        L.relu6(x, 1.0, "b"),
        L.brelu(x, -0.5, 1.0, "c"),
        L.thresholded_relu(x, -0.3),
        L.hard_shrink(x, 1.0),
        L.softshrink(x, 0.9),
        L.hard_sigmoid(x, 0.8, 0.3, "d"),
        L.elu(x, 0.4, "e"),
        L.selu(x, 1.5, 0.7, "f"),
        L.stanh(x, 0.3, 2.0, "g"),
        L.swish(x, name="h"),
        L.hard_swish(x, 1.5, 1.5, 0.5, "i"),
        L.gelu(x, approximate=True),
    ]


@sample(fluid_wrong={"gradients": "Fluid's hold only near the default arguments"})
def with_unusual_arguments(m: Maker) -> Outputs:
    x = m.floats(12, low=-2, high=2)
    return [
        L.leaky_relu(x, 2.0),
        L.leaky_relu(x, -0.5),
        L.hard_swish(x, 1.5, 4.0, 0.5),
        L.soft_relu(x, 1.0, "a"),
        L.mish(x, 1.0, "b"),
    ]


@sample(no_differences="kinks on purpose")
def kinks(m: Maker) -> Outputs:
    zero, both = m.given([0.0]), m.given([-0.5, 0.5])
    return [
        L.leaky_relu(zero),
        L.elu(m.given([0.0]), 0.5),
        L.selu(m.given([0.0])),
        L.relu6(m.given([0.0, 6.0])),
        L.brelu(m.given([0.0, 24.0])),
        L.thresholded_relu(m.given([1.0])),
        L.hard_shrink(both),
        L.softshrink(both),
        L.hard_sigmoid(m.given([-2.0, 2.0]), 0.25),
        L.hard_swish(m.given([-3.0, 3.0])),
    ]


@sample
def far_out(m: Maker) -> Outputs:
    x = m.given([-200.0, -30.0, 30.0, 200.0], grad=False)
    return [getattr(L, name)(x) for name in EVERYWHERE.split()]


@sample
def cumulative_sums(m: Maker) -> Outputs:
    x = m.floats(3, lengths=RAGGED)
    return [
        L.cumsum(x),
        L.cumsum(x, 0, exclusive=True),
        L.cumsum(x, 1, reverse=True),
        L.cumsum(x, 0, True, True),
        L.cumsum(m.given([1, 2, 3], "int32")),
    ]


@sample
def diagonals(m: Maker) -> Outputs:
    return L.diag(m.floats(3, grad=False)), L.diag(np.array([1, 2], "int32"))


@sample(fluid_wrong={"gradients": "Fluid declares two of these booleans as floats"})
def finiteness(m: Maker) -> Outputs:
    cases = [m.given([1.0, value], grad=False) for value in (2.0, np.inf, np.nan)]
    return [test(x) for test in (L.isfinite, L.has_inf, L.has_nan) for x in cases]


@sample
def truncated_normal(m: Maker) -> Outputs:
    kind = fluid.initializer.TruncatedNormal(1.0, 0.5, seed=3)
    attr = fluid.ParamAttr(initializer=kind, trainable=False)
    return L.create_parameter([5, 4], "float32", attr=attr)
