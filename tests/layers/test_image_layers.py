"""Resizing, warping, shuffling and normalising images: in loops, between runs, and bad input."""

import numpy as np
import pytest
from support import lod, on_both, started, stored

from reffluid import fluid
from reffluid.core import errors

L = fluid.layers


def gain():
    return L.create_parameter([4], "float32", default_initializer=fluid.initializer.Uniform())


# Each keeps the shape [rows, 4, 4, 4].
STEPS = {
    "resizing": lambda x: L.resize_nearest(L.resize_bilinear(x, scale=1.5), [4, 4]),
    "pooling": lambda x: L.adaptive_pool2d(
        L.adaptive_pool2d(L.pad2d(x, [1, 2, 0, 3], "reflect"), 5, "avg"), 4
    ),
    "channels": lambda x: L.maxout(
        L.concat([L.prelu(x, "channel"), L.affine_channel(x, gain(), gain())], 1), 2
    ),
    "shuffles": lambda x: L.pixel_shuffle(L.shuffle_channel(L.space_to_depth(x, 2), 2), 2),
    "norms": lambda x: L.lrn(L.group_norm(x, 2, param_attr=True) + L.instance_norm(x), alpha=0.1),
    "windows": lambda x: L.reshape(L.unfold(x, 2, 2), [-1, 4, 4, 4]),
    "products": lambda x: L.elementwise_mul(x, L.fsp_matrix(x, x), axis=0),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_over_frames_stays_in_one_plan(step, monkeypatch):
    def build():
        frames, rnn = fluid.data("x", [None, 4, 4, 4], lod_level=1), L.DynamicRNN()
        frames.stop_gradient = False
        with rnn.block():
            frame, state = rnn.step_input(frames), rnn.memory(shape=[4, 4, 4])
            following = L.tanh(STEPS[step](frame + state))
            rnn.update_memory(state, following)
            rnn.output(following)
        pairs = fluid.backward.append_backward(L.mean(L.square(rnn())))
        return [rnn(), "x@GRAD", *(gradient for _, gradient in pairs)]

    frames = np.random.default_rng(0).uniform(-1, 1, (5, 4, 4, 4)).astype("float32")
    report = on_both(build, [{"x": lod(frames, [2, 0, 3])}], monkeypatch)
    assert (report.fallbacks, len(report.compiled)) == ({}, 1)


def test_a_spatial_transformer_starts_as_the_identity(backend):
    x, theta = fluid.data("x", [None, 2, 3, 5]), fluid.data("theta", [None, 2, 3])
    out = L.grid_sampler(x, L.affine_grid(theta, L.shape(x)))
    images = np.arange(60, dtype="float32").reshape(2, 2, 3, 5)
    matrices = np.float32([np.eye(2, 3), np.eye(2, 3) * [-1, 1, 1]])
    [got] = started().run(feed={"x": images, "theta": matrices}, fetch_list=[out])
    np.testing.assert_allclose(got, [images[0], images[1, ..., ::-1]], atol=1e-5)


def test_sizes_may_be_left_open(backend):
    x = fluid.data("x", [None, 4, None, None])
    outputs = [
        L.resize_bilinear(x, scale=2),
        L.resize_nearest(L.adaptive_pool2d(x, 1, "avg"), L.shape(x)[2:]),
        L.pixel_shuffle(L.pad2d(L.instance_norm(x), [1, 0, 0, 0]), 2),
        L.unfold(L.prelu(x, "channel"), 2),
    ]
    declared = [(-1, 4, -1, -1), (-1, 4, -1, -1), (-1, 1, -1, -1), (-1, 16, -1)]
    assert [out.shape for out in outputs] == declared
    exe = started()
    for h, w in (2, 3), (5, 2):
        got = exe.run(feed={"x": np.ones((1, 4, h, w), "float32")}, fetch_list=outputs)
        wanted = [(4, 2 * h, 2 * w), (4, h, w), (1, 2 * h + 2, 2 * w), (16, (h - 1) * (w - 1))]
        assert [array.shape[1:] for array in got] == wanted


def test_random_crop_needs_no_startup_and_moves_on_each_run(backend):
    out = L.tanh(L.random_crop(L.atan(fluid.data("x", [None, 50])), [2], seed=1))
    exe, feed = fluid.Executor(), {"x": np.linspace(0, 1, 200, dtype="float32").reshape(4, 50)}
    first, second = (exe.run(feed=feed, fetch_list=[out])[0] for _ in range(2))
    assert not np.array_equal(first, second)
    assert stored("random_crop_seed_0").item() == 48271**10 % (2**31 - 1)


def test_random_crop_takes_its_seed_from_numpy():
    x = fluid.data("x", [None, 5])
    for seed in 3, 3, 4:
        np.random.seed(seed)
        L.random_crop(x, [2])
    first, again, other = (op.attr("startup_seed") for op in x.block.ops)
    assert first == again != other


def test_data_norm_can_keep_its_totals_out_of_an_average():
    x = fluid.data("x", [None, 2])
    L.data_norm(x, do_model_average_for_mean_and_var=False, enable_scale_and_shift=True)
    averaged = [p.name for p in x.block.all_parameters() if p.do_model_average]
    assert averaged == ["dn.scale_w", "dn.bias"]


BAD_INPUT = {
    errors.ShapeError: {
        "out_shape cannot be 3": lambda x: L.image_resize(x, 3),
        "out_shape cannot be .2, 0.": lambda x: L.image_resize(x, [2, 0]),
        "out_shape cannot be .1, 4, 2, 2.": lambda x: L.resize_nearest(x, [1, 4, 2, 2]),
        "depth, height, width": lambda x: L.resize_trilinear(x, scale=2, data_format="NDHWC"),
        "cannot tell the shorter": lambda x: L.image_resize_short(
            fluid.data("y", [1, 1, None, 2]), 2
        ),
        "cannot be pooled to .0, 0.": lambda x: L.adaptive_pool2d(x, 0),
        "6 channels cannot be cut into 4": lambda x: L.space_to_depth(x, 2),
        "cannot be cut into -4": lambda x: L.pixel_shuffle(x, -2),
        "cannot be cut into 0": lambda x: L.temporal_shift(x, 0),
        "cannot take the batch": lambda x: L.maxout(x, 2, axis=0),
        "6 channels cannot make 7 groups": lambda x: L.group_norm(x, 7),
        "cannot be padded by .1, 1.": lambda x: L.pad2d(x, [1, 1]),
        "a block of .5. cannot": lambda x: L.random_crop(x, [5]),
        "rows, columns": L.data_norm,
        "axis cannot be 0": lambda x: L.similarity_focus(x, 0, [0]),
        "no axis 4": lambda x: L.spectral_norm(x, 4),
        "a matrix for each image": lambda x: L.affine_grid(x, [1, 1, 2, 2]),
        "rows of points": lambda x: L.grid_sampler(x, x),
    },
    errors.ProgramError: {
        "resample cannot be 'AREA'": lambda x: L.image_resize(x, scale=2, resample="AREA"),
        "scale=None": L.image_resize,
        "scale=-1": lambda x: L.image_resize(x, scale=-1),
        "align_mode cannot be 2": lambda x: L.resize_bilinear(x, scale=2, align_mode=2),
        "actual_shape must be": lambda x: L.resize_bilinear(x, scale=2, actual_shape=[2, 2]),
        "no data_format 'NCDHW'": lambda x: L.resize_nearest(x, scale=2, data_format="NCDHW"),
        "require_index needs": lambda x: L.adaptive_pool2d(x, 2, "avg", True),
        "pooling_type='min'": lambda x: L.adaptive_pool2d(x, 2, "min"),
        "activation='relu'": lambda x: L.inplace_abn(x, "relu"),
        "instance_norm always has": lambda x: L.instance_norm(x, param_attr=False),
        "n cannot be 4": lambda x: L.lrn(x, 4),
        "data_format='CHWN'": lambda x: L.lrn(x, data_format="CHWN"),
        "data_layout='CHWN'": lambda x: L.group_norm(x, 2, data_layout="CHWN"),
        "mode='row'": lambda x: L.prelu(x, "row"),
        "mode='wrap'": lambda x: L.pad2d(x, mode="wrap"),
        "needs both a scale and a bias": L.affine_channel,
        "shift_ratio cannot be 0.75": lambda x: L.temporal_shift(x, 2, 0.75),
        "seed cannot be 0.5": lambda x: L.random_crop(x, [1], 0.5),
        "num_classes cannot be 0": lambda x: L.mean_iou(x, x, 0),
        "padding cannot be": lambda x: L.unfold(x, 2, paddings=-1),
    },
    errors.RangeError: {"indexes cannot be ..": lambda x: L.similarity_focus(x, 1, [])},
}


@pytest.mark.parametrize(
    ("error", "text"), [(error, text) for error, cases in BAD_INPUT.items() for text in cases]
)
def test_bad_arguments(error, text):
    with pytest.raises(error, match=text) as caught:
        BAD_INPUT[error][text](fluid.data("x", [None, 6, 4, 4]))
    assert caught.value.fix
