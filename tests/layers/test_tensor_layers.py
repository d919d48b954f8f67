"""What samples cannot show of the tensor layers: errors, emptiness, sparsity and exact bits."""

import zlib

import numpy as np
import pytest
from support import lod, started, stored

from reffluid import fluid
from reffluid.core.errors import (
    DTypeError,
    ProgramError,
    RangeError,
    ShapeError,
    UnsupportedError,
)
from reffluid.core.types import TypeCode
from reffluid.fluid import layers as L

CUBE = np.arange(60.0).reshape(3, 4, 5)


def run(*outputs, **feed):
    return started().run(feed=feed, fetch_list=list(outputs))


def integer(value):
    return L.fill_constant([1], "int64", value)


KEYS = [
    np.s_[::2],
    np.s_[:, ::-2],
    np.s_[:, 2::-1],
    np.s_[:, :1:-1],
    np.s_[1, ::-1],
    np.s_[::-1, -1, ::-1],
    np.s_[:, ::2, -2],
    np.s_[..., 1],
    np.s_[0, ..., 1:],
    np.s_[:, 3:1],
    np.s_[np.int64(2), -100:100],
    np.s_[:],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts_mean_what_they_mean_in_numpy(key, backend):
    x = fluid.data("x", CUBE.shape, "float64")
    x.stop_gradient = False
    part = x[key]
    assert part.shape == CUBE[key].shape
    got, gradient = run(part, *fluid.gradients(L.square(part), x), x=CUBE)
    want = np.zeros_like(CUBE)
    want[key] = 2 * CUBE[key]
    np.testing.assert_array_equal(got, CUBE[key], strict=True)
    np.testing.assert_array_equal(gradient, want)


def test_subscripts_by_int64_variables(backend):
    x, i, last = fluid.data("x", [None, 4, 5], "float64"), integer(2), integer(-1)
    got = run(x[i], x[last, 1], x[:, i::-1], x[:, 3:0:last, last], x=CUBE)
    want = CUBE[2], CUBE[-1, 1], CUBE[:, 2::-1], CUBE[:, 3:0:-1, -1]
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_fluid_one_hot_keeps_the_last_axis(backend):
    marks = fluid.one_hot(fluid.data("ids", [None, 1], "int64"), 3)
    assert marks.shape == (-1, 1, 3)
    assert run(marks, ids=np.array([[2], [0]]))[0].tolist() == [[[0, 0, 1]], [[1, 0, 0]]]


def parameter(shape, initializer):
    return L.create_parameter(shape, "float32", default_initializer=initializer)


BUILD_ERRORS = [
    (ProgramError, "cannot be iterated", lambda x: list(x)),
    (ShapeError, "too few axes", lambda x: x[0, 0, 0]),
    (RangeError, "index 3 is outside an axis of size 3", lambda x: x[:, 3]),
    (RangeError, "stride cannot be 0", lambda x: x[:, ::0]),
    (ProgramError, "indexed by integers", lambda x: x[[0, 1]]),
    (ProgramError, "indexed by integers", lambda x: x[L.ones([2], "int64")]),
    (ProgramError, "needs both bounds", lambda x: x[:: integer(1)]),
    (UnsupportedError, "array_read", lambda x: L.array_write(x, integer(0))[0]),
    (ShapeError, "2 axes, but 1 starts", lambda x: L.slice(x, [0, 1], [0], [1, 1])),
    (DTypeError, "must hold integers", lambda x: L.slice(x, [0], [x[0, 0]], [1])),
    (ShapeError, "one axis twice", lambda x: L.slice(x, [1, -1], [0, 0], [1, 1])),
    (ShapeError, "not an order", lambda x: L.transpose(x, [0, 0])),
    (ShapeError, "each of 2 axes", lambda x: L.expand(x, [2])),
    (ShapeError, "one shape", lambda x: L.stack([x, x[:, :2]])),
    (ShapeError, "pass it as num", lambda x: L.unstack(x)),
    (ShapeError, "flattened at axis 3", lambda x: L.flatten(x, 3)),
    (ShapeError, "only one size", lambda x: L.reshape(x, [-1, -1])),
    (ShapeError, "no axis 2", lambda x: L.argmax(x, 2)),
    (ShapeError, "fluid.one_hot", lambda x: L.one_hot(L.cast(x, "int64"), 4)),
    (ShapeError, "from 1 to 2", lambda x: L.gather_nd(x, L.cast(x, "int64"))),
    (RangeError, "not a probability", lambda x: L.dropout(x, 1.5)),
    (ProgramError, "upscale_in_train", lambda x: L.dropout(x, 0.5, dropout_implementation="up")),
    (RangeError, "above max", lambda x: L.clip(x, 1.0, -1.0)),
    (RangeError, "above 0", lambda x: L.clip_by_norm(x, 0.0)),
    (RangeError, "epsilon from 0 to 1", lambda x: L.label_smooth(x, epsilon=2.0)),
    (ShapeError, "each class", lambda x: L.label_smooth(x, L.ones([2], "float32"))),
    (ShapeError, r"shape \[-1, 1\]", lambda x: L.softmax_with_cross_entropy(x, x)),
    (ShapeError, "each logit", lambda x: L.sigmoid_cross_entropy_with_logits(x, x[:, :1])),
    (ShapeError, "at least two", lambda x: L.bpr_loss(x[:, :1], x[:, :1])),
    (ShapeError, "cannot pair", lambda x: L.cos_sim(x, x[:, :2])),
    (RangeError, "drawn from 3", lambda x: L.sampled_softmax_with_cross_entropy(x, x[:, :1], 4)),
    (ShapeError, "num_true is 1", lambda x: L.sampled_softmax_with_cross_entropy(x, x, 2)),
    (ShapeError, "Bilinear", lambda x: parameter([2, 2], fluid.initializer.Bilinear())),
    (UnsupportedError, "'rleu'", lambda x: L.fc(x, 2, act="rleu")),
]


@pytest.mark.parametrize(("error", "message", "build"), BUILD_ERRORS)
def test_errors_while_building(error, message, build):
    with pytest.raises(error, match=message) as caught:
        build(fluid.data("x", [None, 3]))
    assert caught.value.fix


def column(value):
    return L.fill_constant([2, 1], "int64", value)


RUN_ERRORS = [
    (RangeError, "index 2 is outside an axis of size 2", lambda x: x[2]),
    (RangeError, "index -4 is outside", lambda x: x[:, integer(-4)]),
    (RangeError, "holds 2", lambda x: L.gather_nd(x, column(2))),
    (RangeError, "holds -1", lambda x: L.one_hot(column(-1), 3)),
    (RangeError, "holds 3", lambda x: L.softmax_with_cross_entropy(x, column(3))),
    (RangeError, "holds 3", lambda x: L.bpr_loss(x, column(3))),
    (RangeError, "holds 3", lambda x: L.sampled_softmax_with_cross_entropy(x, column(3), 2)),
    (RangeError, "never lead", lambda x: L.range(0, 5, -1, "int64")),
    (RangeError, "never lead", lambda x: L.range(0, 5, 0, "float32")),
    (ShapeError, "cannot give 3", lambda x: L.unstack(x, 0, num=3)[0]),
    (ShapeError, "count of 0 or more", lambda x: L.expand(x, [integer(-1), 1])),
    (ShapeError, "no largest", lambda x: L.reduce_max(x[2:])),
    (ShapeError, "is empty", lambda x: L.argmax(x[2:])),
    (ShapeError, "cannot take 4", lambda x: L.topk(x, integer(4))[0]),
    (ShapeError, "cannot be reshaped", lambda x: L.reshape(x, [integer(-1), -1])),
    (ShapeError, "cannot be split", lambda x: L.split(x, [integer(-1), -1])[0]),
    (ShapeError, "depth -1", lambda x: L.one_hot(column(0), integer(-1), True)),
    (DTypeError, "must hold integers", lambda x: L.softmax_with_cross_entropy(x, x[:, :1])),
    (DTypeError, "floating-point", lambda x: L.dropout(column(1), 0.5)),
    (DTypeError, "drawn as floats", lambda x: L.uniform_random([2], "int64")),
]


@pytest.mark.parametrize(("error", "message", "build"), RUN_ERRORS)
def test_errors_while_running(error, message, build, backend):
    out = build(fluid.data("x", [None, 3]))
    with pytest.raises(error, match=message) as caught:
        run(out, x=np.ones((2, 3), "float32"))
    assert caught.value.fix


ROW_WISE = {
    "slice": lambda x, y: x[:, 1:],
    "index": lambda x, y: x[:, 1],
    "transpose": lambda x, y: L.transpose(L.transpose(x, [1, 0]), [1, 0]),
    "expand": lambda x, y: L.expand(x, [1, 2]),
    "stack": lambda x, y: L.unstack(L.stack([x, x], 1), 2)[0],
    "flatten": lambda x, y: L.flatten(L.reverse(x, 0)),
    "reshape": lambda x, y: L.reshape(x, [-1, 3, 1]),
    "reductions": lambda x, y: L.reduce_max(x, 1) + L.reduce_prod(x, 1) + L.reduce_mean(x, 1),
    "cumsum": lambda x, y: L.cumsum(x, 0, exclusive=True),
    "dropout": lambda x, y: L.dropout(x, 0.5),
    "clip": lambda x, y: L.clip_by_norm(L.clip(x, 0.0, 1.0), 1.0),
    "activations": lambda x, y: L.mish(L.gelu(L.softmax(x))),
    "gather": lambda x, y: L.gather_nd(x, y) + L.gather(x, y),
    "indices": lambda x, y: x * L.one_hot(L.unsqueeze(L.argmax(x, 1) + L.sampling_id(x), 1), 3),
    "topk": lambda x, y: x * L.topk(x, 1)[0],
    "similarity": lambda x, y: L.cos_sim(x, L.l2_normalize(x, 1)),
    "bilinear": lambda x, y: L.bilinear_tensor_product(x, x, 2),
    "cross_entropy": lambda x, y: L.cross_entropy(x, y) + L.softmax_with_cross_entropy(x, y),
    "sigmoid": lambda x, y: L.sigmoid_cross_entropy_with_logits(x, x, normalize=True),
    "ranking": lambda x, y: L.bpr_loss(x, y) + L.sampled_softmax_with_cross_entropy(x, y, 2),
}


@pytest.mark.parametrize("name", ROW_WISE)
def test_a_batch_of_no_rows(name, backend):
    x, y = fluid.data("x", [None, 3], lod_level=1), fluid.data("y", [None, 1], "int64")
    x.stop_gradient = False
    out = ROW_WISE[name](x, y)
    feed = {"x": lod(np.zeros((0, 3), "float32"), [0, 0]), "y": np.zeros((0, 1), "int64")}
    got = started().run(feed=feed, fetch_list=[out, *fluid.gradients(out, x)], return_numpy=False)
    assert [np.array(tensor).shape for tensor in got] == [(0, *out.shape[1:]), (0, 3)]


def test_empty_range_and_all_labels_ignored(backend):
    x = fluid.data("x", [2])
    loss = L.sigmoid_cross_entropy_with_logits(x, x, ignore_index=1, normalize=True)
    empty, losses = run(L.range(3, 3, 1, "int32"), loss, x=np.ones(2, "float32"))
    assert (empty.shape, empty.dtype, losses.tolist()) == ((0,), np.int32, [0, 0])


def test_swish_takes_beta(backend):
    x = np.array([-1.0, 0.5])
    [got] = run(L.swish(fluid.data("x", [2], "float64"), beta=2.0), x=x)
    np.testing.assert_allclose(got, x / (1 + np.exp(-2 * x)))


def test_sampled_softmax_averages_over_true_classes(backend):
    logits, samples = np.array([[0.5, -1.0, 2.0, 0.0]]), np.array([[0, 2, 3]])
    loss = L.sampled_softmax_with_cross_entropy(
        L.assign(logits),
        L.assign(samples[:, :2]),
        num_samples=1,
        num_true=2,
        use_customized_samples=True,
        customized_samples=L.assign(samples),
        customized_probabilities=L.ones([1, 3], "float64"),
    )
    want = np.log(np.exp([0.5, 2.0, 0.0]).sum()) - (0.5 + 2.0) / 2
    np.testing.assert_allclose(run(loss)[0], [[want]])


def test_unseeded_dropout_draws_anew_and_its_gradient_follows(backend):
    x = fluid.data("x", [4000])
    x.stop_gradient = False
    out = L.dropout(x, 0.25)
    fetches, ones = [out, *fluid.gradients(out, x)], np.ones(4000, "float32")
    (first, gradient), (second, _) = run(*fetches, x=ones), run(*fetches, x=ones)
    np.testing.assert_array_equal(gradient, first)
    assert (first != second).any()
    assert 0.7 < first.mean() < 0.8  # seven standard deviations


def test_an_array_that_was_assigned_lets_later_gradients_through(backend):
    x = fluid.data("x", [1])
    x.stop_gradient = False
    total = L.assign(np.zeros(1, "float32"))
    L.assign(total + 3 * x, total)
    assert run(*fluid.gradients(total, x), x=np.ones(1, "float32"))[0].tolist() == [3]


SEEDED = {  # the CRC-32 of the bytes that Fluid 1.8.5 gives
    3231008285: lambda: parameter([10000], fluid.initializer.TruncatedNormal(0.0, 1.0, 3)),
    1123322955: lambda: parameter([10000], fluid.initializer.TruncatedNormal(0.3, 0.02, 7)),
    2568635423: lambda: parameter([10000], fluid.initializer.Uniform(-0.3, 0.7, 7)),
    3295784159: lambda: L.dropout(
        L.ones([10000], "float32"), 0.3, seed=7, dropout_implementation="upscale_in_train"
    ),
}


@pytest.mark.parametrize("checksum", SEEDED)
def test_seeded_numbers_are_fluids_bit_for_bit(checksum, backend):
    assert zlib.crc32(run(SEEDED[checksum]())[0].tobytes()) == checksum


def test_bilinear_filters_interpolate(backend):
    weight = parameter([2, 1, 4, 4], fluid.initializer.Bilinear())
    started()
    tent = [0.25, 0.75, 0.75, 0.25]
    np.testing.assert_array_equal(stored(weight.name)[:, 0], [np.outer(tent, tent)] * 2)


@pytest.mark.parametrize(
    ("op_type", "attrs", "want"),
    [
        ("reshape", {"shape": [0, -1]}, CUBE[:1].reshape(1, 20)),
        ("squeeze", {"axes": [0]}, CUBE[0]),
        ("unsqueeze", {"axes": [1]}, CUBE[:1, None]),
        ("flatten", {"axis": 2}, CUBE[0]),
        ("transpose", {"axis": [2, 0, 1]}, CUBE[:1].transpose(2, 0, 1)),
        ("arg_max", {"axis": 1, "keepdims": True, "dtype": 2}, np.full((1, 1, 5), 3, "int32")),
        ("reduce_sum", {"reduce_all": True, "out_dtype": 3}, np.array([190])),
        ("fill_any_like", {"value": 2, "dtype": 3}, np.full((1, 4, 5), 2)),
    ],
)
def test_ops_as_only_saved_programs_hold_them(op_type, attrs, want, backend):
    block = fluid.default_main_program().global_block()
    x, out = fluid.data("x", [None, 4, 5], "float64"), block.create_var("out")
    block.append_op(op_type, {"X": x}, {"Out": out}, attrs)
    np.testing.assert_array_equal(run(out, x=CUBE[:1])[0], want, strict=True)


def test_the_old_where_gives_indices(backend):
    block = fluid.default_main_program().global_block()
    marks, out = L.assign(np.array([False, True, True])), block.create_var("out")
    block.append_op("where", {"Condition": marks}, {"Out": out})
    assert run(out)[0].tolist() == [[1], [2]]
    with pytest.raises(UnsupportedError, match="between X and Y"):
        block.append_op("where", {"Condition": marks, "X": marks, "Y": marks}, {"Out": out})


def constant(value):
    return L.fill_constant([1], "float32", value)


ON_SPARSE_ROWS = {
    "scale": (True, lambda g: L.scale(g, 0.5)),
    "scale with bias": (False, lambda g: L.scale(g, 0.5, 1.0)),
    "sum": (True, lambda g: L.sums([g, L.scale(g, 2.0)])),
    "sum with dense": (False, lambda g: L.sums([g, L.ones([4, 2], "float32")])),
    "product": (True, lambda g: L.elementwise_mul(g, constant(3))),
    "product with a row": (False, lambda g: L.elementwise_mul(g, L.ones([2], "float32"))),
    "product with itself": (False, lambda g: g * g),
    "clip": (True, lambda g: L.clip(g, -1.5, 1.5)),
    "clip away from 0": (False, lambda g: L.clip(g, 0.5, 1.5)),
    "clip_by_norm": (True, lambda g: L.clip_by_norm(g, 1.0)),
    "exp": (False, L.exp),
}


@pytest.mark.parametrize("name", ON_SPARSE_ROWS)
def test_sparse_rows_give_what_their_table_gives(name, backend):
    stays_sparse, transform = ON_SPARSE_ROWS[name]
    ids = fluid.data("ids", [None], "int64")
    rows = [fluid.embedding(ids, [4, 2], is_sparse=is_sparse) for is_sparse in (True, False)]
    pairs = fluid.backward.append_backward(L.reduce_sum(rows[0] + rows[1]))
    of_sparse, of_dense = (transform(gradient) for _, gradient in pairs)
    assert (of_sparse.type == TypeCode.SELECTED_ROWS) == stays_sparse
    np.testing.assert_allclose(*run(of_sparse, of_dense, ids=np.array([3, 1, 3])), rtol=1e-6)


@pytest.mark.parametrize("name", [name for name, (stays, _) in ON_SPARSE_ROWS.items() if stays])
def test_lazy_adam_stays_lazy(name, backend):
    rows = fluid.embedding(fluid.data("ids", [None], "int64"), [4, 2], is_sparse=True)
    [(table, gradient)] = fluid.backward.append_backward(L.reduce_sum(rows))
    adam = fluid.optimizer.Adam(0.1, lazy_mode=True)
    adam.apply_gradients([(table, ON_SPARSE_ROWS[name][1](gradient))])
    exe = started()
    exe.run(feed={"ids": np.array([0])})
    before = stored(table.name)
    exe.run(feed={"ids": np.array([2])})
    assert (stored(table.name) != before).any(1).tolist() == [False, False, True, False]
