"""Convolution, pooling, normalisation, and the nets made of them."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, Variable, fluid, sample


@sample
def conv2d(m: Maker) -> Outputs:
    x = m.floats(2, 4, 5, lengths=[[2]])
    return [
        L.conv2d(x, 3, 3, act="tanh"),
        L.conv2d(x, 2, [2, 3], [2, 1], [1, 0], [1, 2], 2, "filter", False, name="named"),
        L.conv2d(x, 4, 2, stride=3, groups=2, use_cudnn=False),
        L.conv2d(x, 1, [5, 1], stride=2),  # the only window sticks out
    ]


@sample
def conv2d_paddings(m: Maker) -> Outputs:
    x = m.floats(1, 4, 5, rows=1)
    paddings = 1, [1, 1, 2, 2], [0, 1, 2, 0], [[0, 0], [0, 0], [1, 0], [0, 2]], "same", "VALID"
    return [L.conv2d(x, 1, [3, 2], 2, padding, 1 + (padding == "same")) for padding in paddings]


@sample
def conv2d_channels_last(m: Maker) -> Outputs:
    x, padding = m.floats(3, 4, 4, rows=2), [[0, 0], [1, 0], [0, 1], [0, 0]]
    return [
        L.conv2d(x, 2, 3, padding=padding, groups=2, data_format="NHWC"),
        L.conv2d(x, 4, 2, 2, "SAME", groups=4, use_cudnn=False, data_format="NHWC"),
    ]


@sample
def conv3d(m: Maker) -> Outputs:
    x, last = m.floats(2, 3, 4, 3, rows=1), m.floats(2, 3, 2, 2, rows=2)
    return [
        L.conv3d(x, 2, 2, padding=[[0, 0], [0, 0], [0, 1], [0, 0], [1, 0]], stride=3),
        L.conv3d(x, 2, [2, 2, 3], [1, 2, 1], [0, 1, 1, 0, 0, 0], [2, 1, 1], 2, act="tanh"),
        L.conv3d(
            last,
            1,
            2,
            2,
            "SAME",
            param_attr="filter",
            bias_attr=False,
            name="named",
            data_format="NDHWC",
        ),
    ]


@sample
def conv2d_transpose(m: Maker) -> Outputs:
    x = m.floats(2, 2, 3, lengths=[[2]])
    return [
        L.conv2d_transpose(x, 1, filter_size=[2, 3], stride=[2, 1], act="tanh"),
        L.conv2d_transpose(x, 2, [4, 6], 3, 1, 2, groups=2, bias_attr=False, name="named"),
        L.conv2d_transpose(x, 2, 5, None, [1, 0, 1, 1], 1, 2, 2, use_cudnn=False),
        L.conv2d_transpose(x, 1, filter_size=3, padding="SAME", stride=2),
        L.conv2d_transpose(x, 1, filter_size=2, padding="VALID", param_attr="filter"),
    ]


@sample
def conv2d_transpose_channels_last(m: Maker) -> Outputs:
    x = m.floats(2, 3, 2, rows=2)
    return L.conv2d_transpose(x, 3, filter_size=2, padding=[0, 1], stride=2, data_format="NHWC")


@sample
def conv2d_transpose_to_a_size(m: Maker) -> Outputs:
    x, last = m.floats(1, 2, 3, rows=1), m.floats(2, 3, 2, rows=1)
    pairs = [[0, 0], [1, 0], [0, 1], [0, 0]]
    return [
        L.conv2d_transpose(x, 1, [5, 6], padding="VALID", stride=2),
        L.conv2d_transpose(x, 1, [4, 6], padding="SAME", stride=2),
        L.conv2d_transpose(x, 1, filter_size=2, padding="SAME", dilation=2),
        L.conv2d_transpose(last, 1, [4, 6], None, pairs, 2, data_format="NHWC"),
        L.conv2d_transpose(last, 4, None, 2, "SAME", 2, groups=2, data_format="NHWC"),
    ]


@sample
def conv3d_transpose(m: Maker) -> Outputs:
    x, last = m.floats(2, 1, 2, 2, lengths=[[2]]), m.floats(2, 1, 2, 2, rows=1)
    return [
        L.conv3d_transpose(x, 1, filter_size=[2, 1, 2], stride=[1, 2, 1], act="tanh"),
        L.conv3d_transpose(x, 2, [2, 4, 4], 3, 1, 2, 1, 2, "filter", False, False),
        L.conv3d_transpose(x, 1, 3, None, [0, 0, 1, 0, 0, 1], dilation=[2, 1, 2]),
        L.conv3d_transpose(last, 1, None, 2, "SAME", 2, data_format="NDHWC"),
    ]


def _gradients_through(m: Maker, op_type: str, filter_shape: list[int]) -> Outputs:
    """Of copies of the inputs, so that the names of their own gradients stay free."""
    x, filter = L.scale(m.floats(2, 3, 4, rows=2), 1.0), L.scale(m.floats(*filter_shape), 1.0)
    block = fluid.default_main_program().current_block()
    y = block.create_var(name="response", dtype=m.dtype)
    attrs = {"strides": [1, 2], "paddings": [1, 0], "dilations": [2, 1], "groups": 2}
    inputs = {"Input": x, "Filter": filter}
    block.append_op(type=op_type, inputs=inputs, outputs={"Output": y}, attrs=attrs)
    return fluid.gradients(L.reduce_sum(L.square(y)), [x, filter])


@sample
def conv2d_second_order(m: Maker) -> Outputs:
    return _gradients_through(m, "conv2d", [4, 1, 2, 2])


@sample(fluid_wrong={"gradients": "Fluid has no second-order rule for it"})
def conv2d_transpose_second_order(m: Maker) -> Outputs:
    return _gradients_through(m, "conv2d_transpose", [2, 2, 2, 2])


@sample
def pool2d(m: Maker) -> Outputs:
    x, outputs = m.floats(1, 4, 5, lengths=[[2]]), []
    for kind, exclusive in ("max", True), ("avg", True), ("avg", False):
        options = dict(pool_type=kind, exclusive=exclusive)
        outputs += [
            L.pool2d(x, [2, 3], pool_stride=[2, 1], name="named", **options),
            L.pool2d(x, 3, pool_stride=2, pool_padding=[1, 0], ceil_mode=True, **options),
            L.pool2d(x, 3, pool_stride=3, pool_padding="SAME", **options),
            L.pool2d(x, 3, pool_stride=2, pool_padding=[0, 1, 2, 0], **options),
            L.pool2d(x, pool_padding=1, global_pooling=True, **options),
        ]
    return outputs


@sample
def pool2d_channels_last(m: Maker) -> Outputs:
    x = m.floats(4, 3, 2, rows=2)
    return [
        L.pool2d(x, 2, "max", 2, [[0, 0], [1, 0], [0, 1], [0, 0]], data_format="NHWC"),
        L.pool2d(x, 2, "avg", 2, "VALID", data_format="NHWC"),
        L.pool2d(x, 2, "avg", global_pooling=True, data_format="NHWC"),
    ]


@sample(no_differences="the windows tie")
def pool2d_ties(m: Maker) -> Outputs:
    return L.pool2d(m.given(m.rng.randint(0, 2, (1, 2, 4, 4))), 2)


@sample
def pool3d(m: Maker) -> Outputs:
    x = m.floats(2, 3, 4, 3, rows=1)
    return [
        L.pool3d(x, [2, 3, 2], "max", 2, [0, 1, 0], ceil_mode=True),
        L.pool3d(x, 2, "avg", 2, "SAME", exclusive=False, data_format="NDHWC"),
        L.pool3d(x, 2, "avg", [1, 2, 2], [0, 1, 1, 0, 0, 1], name="named"),
        L.pool3d(x, global_pooling=True),
    ]


@sample
def adaptive_pool2d(m: Maker) -> Outputs:
    x, last = m.floats(2, 4, 5, lengths=[[2]]), m.floats(3, 4, 2, rows=1)
    adaptive = dict(ksize=[2, 3], adaptive=True, exclusive=False, data_format="NHWC")
    return [
        L.adaptive_pool2d(x, [3, 2]),
        L.adaptive_pool2d(x, 3, "avg"),
        L.adaptive_pool2d(x, [5, 1], "avg"),
        *m.op("pool2d", {"X": last}, "Out", pooling_type="avg", **adaptive),
    ]


@sample
def adaptive_pool3d(m: Maker) -> Outputs:
    x = m.floats(2, 3, 4, 3, lengths=[[1]])
    return [L.adaptive_pool3d(x, [2, 3, 1]), L.adaptive_pool3d(x, 2, "avg")]


@sample(
    fluid_wrong={"gradients": "Fluid declares the indices as floats, which join the loss"},
    no_differences="the windows tie",
)
def adaptive_pool_indices(m: Maker) -> Outputs:
    x, volume = m.given(m.rng.randint(0, 3, (2, 2, 4, 5))), m.floats(1, 3, 4, 3, rows=2)
    return [*L.adaptive_pool2d(x, [3, 2], "max", True), *L.adaptive_pool3d(volume, 2, "max", True)]


@sample
def max_pool_with_index(m: Maker) -> Outputs:
    outputs = []
    for count in 2, 3:
        x, op_type = m.floats(1, *[3] * count, rows=2), f"max_pool{count}d_with_index"
        windows = dict(ksize=[2] * count, strides=[2] * count, paddings=[0, 1, 1][:count])
        for whole in False, True:
            outputs += m.op(op_type, {"X": x}, "Out Mask:int32", global_pooling=whole, **windows)
    return outputs


@sample
def unfold(m: Maker) -> Outputs:
    x = m.floats(2, 3, 4, lengths=[[2]])
    return [
        L.unfold(x, [3, 2]),
        L.unfold(x, 2, [2, 3], [1, 0], [2, 1]),
        L.unfold(x, 2, 3, [1, 0, 2, 1], 2),
    ]


@sample(fluid_wrong={"shapes": "Fluid declares a row per image"})
def im2sequence(m: Maker) -> Outputs:
    x = m.floats(2, 2, 3, 4)
    return [
        L.im2sequence(x, [3, 1]),
        L.im2sequence(x, 2, [2, 3], [1, 0], name="named"),
        L.im2sequence(x, 2, 2, [1, 0, 0, 1]),
    ]


@sample(fluid_wrong={"gradients": "Fluid's backward pass raises"})
def im2sequence_of_true_sizes(m: Maker) -> Outputs:
    sizes = m.given([[5, 7], [4, 3]], grad=False)
    return L.im2sequence(m.floats(1, 3, 4, rows=2), 2, input_image_size=sizes, out_stride=2)


def _statistics() -> list[Variable]:
    parameters = fluid.default_main_program().all_parameters()
    return sorted((p for p in parameters if not p.trainable), key=lambda p: p.name)


@sample(steps=2)
def batch_norm(m: Maker) -> Outputs:
    names = dict(name="named", moving_mean_name="mean", moving_variance_name="variance")
    outputs = [
        L.batch_norm(m.floats(2, 2, 3, rows=2), "tanh"),
        L.batch_norm(m.floats(3, lengths=[[1, 0, 3]]), momentum=0.5, epsilon=1e-3, **names),
        L.batch_norm(m.floats(2, 2, 3, rows=2), data_layout="NHWC", param_attr="scale"),
        L.batch_norm(m.floats(2, 3, rows=2), bias_attr="shift"),
        L.batch_norm(m.floats(2, 1, 2, 2, rows=2), use_global_stats=True),
    ]
    return outputs + _statistics()


@sample(fluid_wrong={"gradients": "Fluid's backward pass raises"})
def batch_norm_in_place(m: Maker) -> Outputs:
    return [L.scale(L.batch_norm(L.scale(m.floats(3, rows=4), 2.0), in_place=True), 2.0)]


@sample(fluid_wrong={"gradients": "Fluid refuses them with is_test"}, steps=2)
def batch_norm_at_test_time(m: Maker) -> Outputs:
    return [L.batch_norm(m.floats(3, rows=4), is_test=True), *_statistics()]


@sample(steps=2)
def batch_norm_statistics_left_out_of_an_average(m: Maker) -> Outputs:
    x = m.floats(2, rows=3)
    y = L.batch_norm(L.batch_norm(x), do_model_average_for_mean_and_var=False)
    loss = L.mean(L.sin(y + x))
    fluid.optimizer.SGD(0.1).minimize(loss)
    fluid.optimizer.ModelAverage(0.5)
    return loss


@sample
def batch_norm_of_one_row(m: Maker) -> Outputs:
    return [L.batch_norm(m.floats(3, rows=1)), *_statistics()]


@sample
def layer_norm(m: Maker) -> Outputs:
    x = m.floats(2, 3, lengths=[[2, 1]])
    return [
        L.layer_norm(x, act="tanh"),
        L.layer_norm(x, shift=False, begin_norm_axis=2, epsilon=1e-3, param_attr="scale"),
        L.layer_norm(x, scale=False, bias_attr="shift", name="named"),
        L.layer_norm(x, False, False),
    ]


@sample(steps=3)
def small_net_trains(m: Maker) -> Outputs:
    x = fluid.nets.simple_img_conv_pool(m.floats(1, 6, 6, rows=4), 2, 3, 2, 2, act="relu")
    loss = L.mean(L.square(L.fc(L.batch_norm(x), 1)))
    fluid.optimizer.SGD(0.1).minimize(loss)
    return loss


@sample
def nets(m: Maker) -> Outputs:
    image, words, N = m.floats(2, 5, 5, rows=2), m.floats(2, lengths=[[3, 0, 2]]), fluid.nets
    return [
        N.simple_img_conv_pool(image, 2, 2, 2, 1, 1, "avg", False, 2, 1, 2, 2, "w", False, "tanh"),
        N.simple_img_conv_pool(image, 2, 3, 2, 2, global_pooling=True),
        N.img_conv_group(
            image, [2, 1], 2, [0, 1], [2, 3], "tanh", None, [True, False], 0, 2, "avg"
        ),
        N.sequence_conv_pool(words, 3, 2),
        N.sequence_conv_pool(words, 3, 3, "filter", "tanh", "sum", False),
        N.glu(m.floats(4, 3), 0),
    ]


@sample(fluid_wrong={"names": "Fluid reshapes around the softmax"})
def attention_net(m: Maker) -> Outputs:
    inputs = m.floats(2, 4, rows=2), m.floats(3, 4, rows=2), m.floats(3, 6, rows=2)
    return [fluid.nets.scaled_dot_product_attention(*inputs, heads) for heads in (1, 2)]
