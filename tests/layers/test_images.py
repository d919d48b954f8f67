"""Convolution, pooling and normalisation: edge cases, state, and bad input."""

import numpy as np
import pytest
from literals import Inputs, fixed
from support import started, stored

from reffluid import fluid
from reffluid.core import errors

L = fluid.layers


@pytest.fixture
def given(backend):
    return Inputs()


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda x: L.conv2d(x, 4, 3, groups=2), (0, 4, 2, 2)),
        (lambda x: L.conv2d_transpose(x, 3, filter_size=2), (0, 3, 5, 5)),
        (lambda x: L.pool2d(x, 2, "max", 2), (0, 2, 2, 2)),
        (lambda x: L.pool2d(x, 2, "avg", global_pooling=True), (0, 2, 1, 1)),
        (lambda x: L.im2sequence(x, 2), (0, 8)),
        (L.batch_norm, (0, 2, 4, 4)),
        (L.layer_norm, (0, 2, 4, 4)),
    ],
)
def test_an_empty_batch(given, build, shape):
    out = build(given(np.zeros((0, 2, 4, 4))))
    gradients = [g for _, g in fluid.backward.append_backward(L.reduce_sum(out))]
    (got, _), *rest = given.run(out, *gradients)
    assert got.shape == shape
    assert not any(gradient.any() for gradient, _ in rest)


def test_sizes_may_be_left_open(backend):
    x = fluid.data("x", [None, 1, None, None])
    small = L.pool2d(L.conv2d(x, 2, 3, stride=2, padding="SAME"), 2, pool_stride=2)
    outputs = [
        L.conv2d_transpose(small, 1, None, 2, stride=4),
        L.pool2d(small, global_pooling=True),
    ]
    assert [out.shape for out in outputs] == [(-1, 1, -1, -1), (-1, 2, 1, 1)]
    got = started().run(feed={"x": np.ones((3, 1, 7, 12), "float32")}, fetch_list=outputs)
    assert [array.shape for array in got] == [(3, 1, 6, 10), (3, 2, 1, 1)]


@pytest.mark.parametrize(("kind", "empty"), [("max", np.finfo("float32").min), ("avg", np.nan)])
def test_a_window_of_padding_alone_has_no_gradient(given, kind, empty):
    x = given([[[[-1.0, -2.0]]]])
    out = L.pool2d(x, 1, kind, pool_padding=[0, 0, 0, 1])
    (got, _), (gradient, _) = given.run(out, *fluid.gradients(L.reduce_sum(out), x))
    np.testing.assert_array_equal(got.ravel(), [-1, -2, empty])
    assert gradient.ravel().tolist() == [1, 1]


def test_true_size_of_a_single_image(given):
    image = given(np.arange(6.0).reshape(1, 1, 2, 3))
    [(got, lengths)] = given.run(L.im2sequence(image, [2, 1], input_image_size=given([[2, 2]])))
    assert (got.tolist(), lengths) == ([[0, 3], [1, 4]], [[2]])


def test_batch_norm_learns_its_statistics_and_a_test_clone_uses_them(given):
    x, momentum = given([[1.0], [5.0]]), given([0.25], dtype="float32")
    names = {"moving_mean_name": "mean", "moving_variance_name": "variance"}
    out = L.batch_norm(x, momentum=momentum, epsilon=0.0, param_attr=fixed([2.0]), **names)
    test_program = fluid.default_main_program().clone(for_test=True)
    exe = started()
    assert exe.run(feed=given.feed, fetch_list=[out])[0].tolist() == [[-2], [2]]
    [got] = exe.run(test_program, given.feed, [out])
    assert (stored("mean").item(), stored("variance").item()) == (2.25, 3.25)
    np.testing.assert_allclose(got, 2 * (given.feed[x.name] - 2.25) / 3.25**0.5)


def test_a_conv_group_drops_out_after_its_batch_norms():
    x = fluid.data("x", [None, 1, 8, 8])
    options = {
        "conv_with_batchnorm": [True, True, False],
        "conv_batchnorm_drop_rate": [0.5, 0, 0.5],
    }
    fluid.nets.img_conv_group(x, [2, 2, 2], 2, conv_act="relu", **options)
    types = [op.type for op in x.block.ops if op.type != "elementwise_add"]
    normalised = ["conv2d", "batch_norm", "relu"]
    assert types == [*normalised, "dropout", *normalised, "conv2d", "relu", "pool2d"]


def test_attention_drops_out_its_weights(given):
    x = given(np.ones((1, 2, 2)))
    kept, dropped = (fluid.nets.scaled_dot_product_attention(x, x, x, 1, rate) for rate in (0, 1.0))
    assert [got.sum() for got, _ in given.run(kept, dropped)] == [4, 0]


def adaptive_pool(x):
    attrs = {"ksize": [2, 2], "adaptive": True, "global_pooling": True}
    x.block.append_op("pool2d", {"X": x}, {"Out": x.block.create_var()}, attrs)


BAD_INPUT = {
    errors.ShapeError: {
        "a window of 5 does not fit into a size of 4": lambda x: L.conv2d(x, 1, 3, dilation=2),
        "cannot make 2 groups": lambda x: L.conv2d(x, 3, 1, groups=2),
        "batch, channels, depth, height, width": lambda x: L.conv3d(x, 1, 1),
        "gives from 8 to 9": lambda x: L.conv2d_transpose(x, 1, 10, 2, stride=2),
        "cannot begin at axis 0": lambda x: L.layer_norm(L.reshape(x, [2, 16]), begin_norm_axis=0),
        "3 heads cannot attend": lambda x: fluid.nets.scaled_dot_product_attention(
            *[L.reshape(x, [-1, 8, 4])] * 3, num_heads=3
        ),
    },
    errors.ProgramError: {
        "the window cannot be .-1, -1.": L.pool2d,
        "the stride cannot be .0, 0.": lambda x: L.conv2d(x, 1, 1, stride=0),
        "the padding cannot be .-1, -1.": lambda x: L.pool2d(x, 2, pool_padding=-1),
        "zeros for N and C": lambda x: L.conv2d(x, 1, 1, padding=[[0, 0], [1, 0], [0, 0], [0, 0]]),
        "padding cannot be .1, 1, 1.": lambda x: L.conv2d(x, 1, 1, padding=[1, 1, 1]),
        "filter_size cannot be 1.5": lambda x: L.conv2d(x, 1, 1.5),
        "'FULL'": lambda x: L.conv2d(x, 1, 1, padding="full"),
        "pooling_type='min'": lambda x: L.pool2d(x, 2, "min"),
        "no data_format 'CHWN'": lambda x: L.pool2d(x, 2, data_format="CHWN"),
        "cannot tell the size of its filter": lambda x: L.conv2d_transpose(x, 1),
        "always has a scale and a shift": lambda x: L.batch_norm(x, bias_attr=False),
        "both adaptive and global_pooling": adaptive_pool,
        "2 convolutions": lambda x: fluid.nets.img_conv_group(x, [1, 1], 2, conv_padding=[1]),
    },
}


@pytest.mark.parametrize(
    ("error", "text"), [(error, text) for error, cases in BAD_INPUT.items() for text in cases]
)
def test_bad_arguments(error, text):
    with pytest.raises(error, match=text) as caught:
        BAD_INPUT[error][text](fluid.data("x", [None, 2, 4, 4]))
    assert caught.value.fix


def test_a_feed_with_other_channels(backend):
    out = L.conv2d(L.data("x", [2, 4, 4]), 1, 3)
    with pytest.raises(errors.ShapeError, match="for 2 channels, but the input has 4"):
        started().run(feed={"x": np.ones((1, 4, 4, 2), "float32")}, fetch_list=[out])


def test_a_true_size_beyond_the_image(given):
    out = L.im2sequence(given(np.ones((1, 1, 2, 2))), input_image_size=given([[2, 3]]))
    with pytest.raises(errors.RangeError, match="true size of 3 does not fit into 2"):
        given.run(out)
