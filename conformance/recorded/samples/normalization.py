"""The normalisations other than batch_norm and layer_norm, which are with the images."""

from __future__ import annotations

from typing import Callable

from ..kit import L, Maker, Outputs, Variable, fluid, sample

TOTALS = "the gradients of the totals are not derivatives"


def _statistics() -> list[Variable]:
    parameters = fluid.default_main_program().all_parameters()
    return [parameter for parameter in parameters if not parameter.trainable]


def _activated(m: Maker) -> list[Variable]:
    """On copies of the inputs, which are overwritten."""
    names = dict(moving_mean_name="mean", moving_variance_name="variance")
    kept = dict(use_global_stats=True, do_model_average_for_mean_and_var=False)
    x, rows = m.floats(2, 2, 3, rows=2), m.floats(3, lengths=[[1, 0, 3]])
    return [
        L.inplace_abn(L.scale(x), "leaky_relu", False, 0.5, 1e-3, "scale", act_alpha=0.2),
        L.inplace_abn(L.scale(rows), "elu", bias_attr="shift", act_alpha=0.5, **names),
        L.inplace_abn(L.scale(x), data_layout="NHWC"),
        L.inplace_abn(L.scale(x), "identity", **kept),
    ]


@sample(fluid_wrong={"gradients": "Fluid's backward pass overwrites the results"}, steps=2)
def inplace_abn(m: Maker) -> Outputs:
    at_test_time = L.inplace_abn(L.scale(m.floats(3, rows=2)), "elu", is_test=True)
    return [*_activated(m), at_test_time, *_statistics()]


@sample
def inplace_abn_gradients(m: Maker) -> Outputs:
    return [L.scale(y) for y in _activated(m)[::2]]


@sample
def inplace_abn_with_trainable_statistics(m: Maker) -> Outputs:
    y = L.inplace_abn(L.scale(m.floats(2, rows=4)))
    y.block.ops[-1]._set_attr("trainable_statistics", True)
    return L.scale(y)


@sample
def instance_norm(m: Maker) -> Outputs:
    return [
        L.instance_norm(m.floats(2, 2, 3, lengths=[[2]])),
        L.instance_norm(m.floats(3, 4, rows=2), 1e-3, "scale", "shift"),
        L.instance_norm(m.floats(1, 2, 2, 2, rows=1)),
    ]


def _gradients_through(m: Maker, layer: Callable[[Variable], Variable]) -> Outputs:
    """Of a copy of the input, so that the name of its own gradient stays free."""
    x = L.scale(m.floats(4, 2, 2, rows=2), 1.0)
    return fluid.gradients(L.reduce_sum(L.square(layer(x) * m.floats(4, 2, 2, rows=2))), [x])


@sample(fluid_wrong={"gradients": "Fluid's second gradients are not the derivatives"})
def instance_norm_second_order(m: Maker) -> Outputs:
    return _gradients_through(m, L.instance_norm)


@sample(not_in_fluid="its first gradient is wrong, and it has no second")
def group_norm_second_order(m: Maker) -> Outputs:
    return _gradients_through(m, lambda x: L.group_norm(L.group_norm(x, 2), 3, 0.1, True, True))


def _in_groups(m: Maker, grad: bool) -> Outputs:
    x = m.floats(4, 2, 3, lengths=[[2]], grad=grad)
    x.stop_gradient = False  # Fluid crashes unless it may compute this gradient
    return [
        L.group_norm(x, 2, act="tanh"),
        L.group_norm(x, 4, 1e-2, True, "shift"),
        L.group_norm(x, 1, param_attr="scale", data_layout="NHWC"),
        L.group_norm(x, 2, bias_attr=True, data_layout="NHWC"),  # the second group is shorter
    ]


@sample(fluid_wrong={"gradients": "Fluid's, for the input, is not the derivative"})
def group_norm(m: Maker) -> Outputs:
    return _in_groups(m, grad=True)


@sample
def group_norm_parameters(m: Maker) -> Outputs:
    return _in_groups(m, grad=False)


@sample
def lrn(m: Maker) -> Outputs:
    x = m.floats(6, 1, 3, lengths=[[2]])
    return [L.lrn(x), L.lrn(x, 3, 2.0, 0.5, 0.6), L.lrn(x, 3, alpha=1.0, data_format="NHWC")]


@sample(fluid_wrong={"gradients": "Fluid's is not the derivative"}, steps=2)
def spectral_norm(m: Maker) -> Outputs:
    weight = m.floats(2, 3, 2)
    return [
        L.spectral_norm(weight),
        L.spectral_norm(weight, 1, 3, 0.1),
        L.spectral_norm(m.floats(2, 3), power_iters=0),
    ]


def _with_totals(m: Maker, x: Variable, **attrs: object) -> list[Variable]:
    """The layer's own totals would be replaced by numbers that have no square root."""
    inputs = {"X": x, "scale_w": m.floats(5), "bias": m.floats(5), "BatchSum": m.floats(5)}
    inputs.update(BatchSize=m.floats(5, low=1, high=3), BatchSquareSum=m.floats(5, low=1, high=3))
    if not attrs.get("enable_scale_and_shift"):
        del inputs["scale_w"], inputs["bias"]
    y, means, scales = m.op("data_norm", inputs, "Y Means Scales", **attrs)
    means.stop_gradient = scales.stop_gradient = True
    return [y, means, scales]


@sample(no_differences=TOTALS)
def data_norm_op(m: Maker) -> Outputs:
    x = m.floats(5, lengths=[[1, 2]])
    return _with_totals(m, x) + _with_totals(m, x, enable_scale_and_shift=True, epsilon=1e-3)


@sample(no_differences=TOTALS)
def data_norm_slots(m: Maker) -> Outputs:
    """Without the shift, Fluid sends a gradient into empty slots, so that one is not compared."""
    rows = [[1, 2, 0, 4, 0], [0, 1, 3, 2, 0], [2, 2, 0, 1, 0]]
    shifted = _with_totals(m, m.given(rows), slot_dim=5, enable_scale_and_shift=True, epsilon=1e-3)
    return shifted + _with_totals(m, m.given(rows, grad=False), slot_dim=1)


@sample(steps=2)
def data_norm_trains(m: Maker) -> Outputs:
    x = m.floats(4, rows=3)
    starts = dict(batch_size=20.0, batch_sum=3.0, batch_square=40.0, scale_w=2.0, bias=0.5)
    unused = dict(moving_mean_name="mean", moving_variance_name="variance", sync_stats=True)
    unused.update(summary_decay_rate=0.5, do_model_average_for_mean_and_var=False)
    outputs = [
        L.data_norm(x, "tanh"),
        L.data_norm(x, None, 1e-3, starts, "NHWC", name="slots", slot_dim=2, **unused),
        L.data_norm(x, param_attr=starts, name="shifted", enable_scale_and_shift=True),
    ]
    fluid.optimizer.SGD(0.1).minimize(L.mean(L.square(L.sums(outputs))))
    _keep_first_values()
    return outputs


@sample(fluid_wrong={"gradients": "Fluid's backward pass reads the overwritten input"})
def data_norm_in_place(m: Maker) -> Outputs:
    y = L.data_norm(L.scale(m.floats(3, rows=2)), param_attr={"batch_sum": 5e3}, in_place=True)
    for parameter in _keep_first_values():
        parameter.stop_gradient = True
    return L.scale(y)


def _keep_first_values() -> list[Variable]:
    """A sample gives random values to whatever is trainable once it is built."""
    parameters = fluid.default_main_program().all_parameters()
    for parameter in parameters:
        parameter.trainable = False
    return parameters
