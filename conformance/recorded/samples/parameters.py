"""Initializers, weight normalisation, and the combinations of layers in `fluid.nets`."""

from __future__ import annotations

from typing import Any

from ..kit import L, Maker, Outputs, fluid, sample

init, nets = fluid.initializer, fluid.nets


def _fixed(kind: Any, *shape: int) -> Any:
    attr = fluid.ParamAttr(initializer=kind, trainable=False)
    parameter = L.create_parameter(list(shape), "float32", attr=attr)
    parameter.stop_gradient = True
    return parameter


@sample
def initializers(m: Maker) -> Outputs:
    return [
        _fixed(init.Xavier(fan_in=7, seed=1), 2, 3),
        _fixed(init.Xavier(False, 0, 9), 2, 3),
        _fixed(init.Xavier(), 4),
        _fixed(init.Xavier(fan_out=1), 2, 3, 2, 2),
        _fixed(init.MSRA(fan_in=11), 2, 3),
        _fixed(init.MSRA(False), 3, 2, 2),
        _fixed(init.Constant(-2.5, force_cpu=True), 2),
        _fixed(init.TruncatedNormal(), 5),
    ]


@sample(steps=3)
def weight_norm_in_training(m: Maker) -> Outputs:
    normed, x = fluid.WeightNormParamAttr, m.floats(3, 2)
    first = normed(1, "first", None, 0.5, fluid.regularizer.L2Decay(0.3), do_model_average=True)
    hidden = L.fc(L.fc(x, 2, param_attr=first), 2, param_attr=normed(trainable=False))
    loss = L.reduce_sum(L.square(L.fc(hidden, 2, param_attr=normed(0))))
    fluid.optimizer.SGD(0.1).minimize(loss)
    fluid.optimizer.ExponentialMovingAverage(0.5).update()
    return loss


@sample
def conv_pool(m: Maker) -> Outputs:
    x = m.floats(2, 8, 8, rows=2)
    return [
        nets.simple_img_conv_pool(
            x, 4, 2, 3, 2, 1, "avg", False, 2, 1, 2, 2, "w", False, "tanh", False
        ),
        nets.simple_img_conv_pool(x, 1, [2, 3], 2, 1, global_pooling=True, bias_attr="b"),
    ]


@sample
def conv_group(m: Maker) -> Outputs:
    x = m.floats(1, 5, 5, rows=3)
    return [
        nets.img_conv_group(x, [2], 2),
        nets.img_conv_group(
            x, [2, 1], 3, [0, 2], [2, 3], "tanh", ["a", "b"], [True, False], 0.0, 2, "avg", False
        ),
    ]


@sample(fluid_wrong={"names": "Fluid reshapes the scores to a matrix and back, for its softmax"})
def dropout_in_nets(m: Maker) -> Outputs:
    fluid.default_main_program().random_seed = 3
    steps = [m.floats(2, 3, 4) for _ in range(3)]
    return [
        nets.img_conv_group(m.floats(3, 1, 3, 3), [2], 2, 1, 3, None, None, True, 0.3, 1, "avg"),
        nets.scaled_dot_product_attention(steps[0], steps[1], steps[2], 2, dropout_rate=0.3),
    ]


@sample
def sequence_conv_pool_and_glu(m: Maker) -> Outputs:
    x = m.floats(4, lengths=[[2, 3, 1]])
    return [
        nets.sequence_conv_pool(x, 2, 3),
        nets.sequence_conv_pool(x, 2, 2, "w", "tanh", "sqrt", False),
        nets.glu(x),
        nets.glu(m.floats(2, 4, 3), dim=1),
    ]
