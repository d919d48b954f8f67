"""Data as people really make it gives the clean result, through every door, or names its fault."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from support import lod, started, stored

import reffluid
from reffluid import fluid

L, CPU = fluid.layers, fluid.CPUPlace()
CLEAN = np.float32([[0.5, 1, 2], [4.5, 5, 6]])


class Subclass(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        raise AssertionError("a subclass's own arithmetic was used")


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def matrix(x):
    with warnings.catch_warnings(action="ignore"):
        return np.matrix(x)


ARRAYS = {
    "strided": lambda x: x.repeat(2, 1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran": np.asfortranarray,
    "read-only": read_only,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "masked, but nowhere": lambda x: np.ma.array(x, mask=False),
    "matrix": matrix,
    "subclass": lambda x: x.view(Subclass),
}
PLAIN = {
    "lists": lambda x: x.tolist(),
    "tuples": lambda x: tuple(map(tuple, x.tolist())),
    "list of rows": list,
    "objects": lambda x: x.astype(object),
    "fractions": lambda x: [
        [n if type(n) is int else Fraction(n) for n in row] for row in x.tolist()
    ],
}


def filled(data):
    tensor = fluid.LoDTensor()
    tensor.set(data, CPU)
    return tensor


def loaded(variable, data):
    loader = fluid.io.DataLoader.from_generator([variable], 1)
    return next(iter(loader.set_batch_generator(lambda: [[data]])))[0][variable.name]


DOORS = {
    "dict": lambda variable, data: data,
    "set": lambda variable, data: filled(data),
    "create_lod_tensor": lambda variable, data: fluid.create_lod_tensor(data, [[len(data)]], CPU),
    "loader": loaded,
}


@pytest.mark.parametrize("declare", [fluid.data, lambda *how: L.data(*how[:2], False, how[2])])
def test_every_form_through_every_door(backend, declare):
    x, ids = declare("x", [-1, 3], "float32"), declare("ids", [-1, 1], "int64")
    out, exe = L.fc(x, 2) + L.embedding(ids, [5, 2]), started()

    def run(feed):
        return np.array(exe.run(feed=feed, fetch_list=[out], return_numpy=False)[0])

    clean = {x: CLEAN, ids: np.int64([[4], [1]])}
    want = run(clean)
    for name, form in (ARRAYS | PLAIN).items():
        for door, enter in DOORS.items():
            got = run({variable: enter(variable, form(data)) for variable, data in clean.items()})
            np.testing.assert_array_equal(got, want, f"{name}, {door}", strict=True)
        samples = zip(*map(form, clean.values()), strict=True)
        if name != "matrix":  # whose rows are matrices
            np.testing.assert_array_equal(run(fluid.DataFeeder([x, ids], CPU).feed(samples)), want)
    repeated = {variable: np.broadcast_to(data[0], data.shape) for variable, data in clean.items()}
    np.testing.assert_allclose(run(repeated), want[[0, 0]], 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64"])
def test_every_form_as_a_constant_or_a_parameter(dtype):
    clean, fetches = (CLEAN * (2 if dtype == "int64" else 1)).astype(dtype), []
    for form in ARRAYS.values():
        start = fluid.initializer.NumpyArrayInitializer(form(clean))
        fetches += [
            L.assign(form(clean)),
            L.create_parameter([2, 3], dtype, None, None, False, start),
        ]
    for got in started().run(fetch_list=fetches):
        np.testing.assert_array_equal(got, clean, strict=True)


def test_every_form_set_in_the_scope(backend):
    out, exe = L.fc(fluid.data("x", [None, 2]), 3, bias_attr=False), started()
    tensor = fluid.global_scope().find_var("fc_0.w_0").get_tensor()
    for factor, form in enumerate(ARRAYS.values()):
        tensor.set(form(CLEAN * factor), CPU)
        [got] = exe.run(feed={"x": np.eye(2, dtype="f")}, fetch_list=[out])
        np.testing.assert_array_equal(got, CLEAN * factor)
    for wrong, kind in (CLEAN.tolist(), reffluid.DTypeError), (CLEAN.T, reffluid.ShapeError):
        tensor.set(wrong, CPU)
        with pytest.raises(kind, match=r"Fix: set fc_0.w_0 to an array of float32\[2, 3\]"):
            exe.run(feed={"x": np.eye(2, dtype="f")}, fetch_list=[out])


def test_every_form_through_a_predictor(tmp_path):
    out = L.scale(L.data("x", [3]), 2.0)
    fluid.io.save_inference_model(tmp_path, ["x"], [out], started())
    predictor = fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig(tmp_path))
    handle = predictor.get_input_tensor("x")
    for form in (ARRAYS | PLAIN).values():
        [got] = predictor.run([fluid.core.PaddleTensor(form(CLEAN))])
        np.testing.assert_array_equal(got.as_ndarray(), 2 * CLEAN, strict=True)
        handle.copy_from_cpu(form(CLEAN))
        predictor.zero_copy_run()
        result = predictor.get_output_tensor(predictor.get_output_names()[0])
        np.testing.assert_array_equal(result.copy_to_cpu(), 2 * CLEAN, strict=True)
    for data in [[1], [2, 3]], np.uint64([2**63]), np.ma.masked_equal(CLEAN, 1):
        with pytest.raises(reffluid.FeedError, match="in the feed x"):
            handle.copy_from_cpu(data)
    with pytest.raises(reffluid.LoDError, match="in the feed x"):
        predictor.run([fluid.core.PaddleTensor(CLEAN, lod=[[0, 3]])])


@pytest.mark.parametrize(
    ("data", "dtype", "words"),
    [
        ([[1, 2], [3]], "float32", "at depth 1, one item has length 2 and another has length 1"),
        ([[1], 2], "float32", "one item has length 1 and another is a number"),
        (np.array([[1, 2], [3]], object), "int64", "not rectangular"),
        ([[2**31]], "int32", "holds 2147483648, which int32 cannot hold"),
        ([[np.int64(-1)]], "uint8", "holds -1"),
        ([[2**63]], "int64", "holds 9223372036854775808"),
        ([[2**70]], "int64", "which int64 cannot hold"),
        ([[float("nan")]], "int64", "holds nan"),
        ([[2**53 + 1], [1.0]], "int64", "which int64 cannot hold"),
        ([[None]], "float32", "holds None"),
        ([[{}]], "float32", "holds a dict"),
        ([["one"]], "float32", "text|one"),
        ([[1j]], "float32", "complex128"),
        (np.ma.masked_equal(CLEAN, 1), "float32", "masked"),
        ([[CLEAN], [np.ma.masked_equal(CLEAN, 1)]], "float32", "masked"),
    ],
)
def test_data_that_cannot_work_is_refused_by_name(data, dtype, words):
    x = L.data("frames", [-1], dtype=dtype)
    with pytest.raises(reffluid.ReffluidError, match=rf"feed frames.*({words})"):
        fluid.Executor().run(feed={"frames": data}, fetch_list=[x])
    with pytest.raises(reffluid.ReffluidError, match=rf"frames.*({words})"):
        fluid.DataFeeder([x], CPU).feed([(row,) for row in data])


def test_other_things_that_are_no_feed():
    x = L.data("frames", [1], dtype="int64")
    for data in None, x, iter([1]), {1}, [[1.5]], np.uint32([1]), np.array(["a"]):
        with pytest.raises(reffluid.ReffluidError, match=r"^in the feed frames"):
            fluid.Executor().run(feed={"frames": data}, fetch_list=[x])
    assert not fluid.default_main_program().global_block().ops


@pytest.mark.parametrize(
    ("data", "dtype", "want"),
    [
        (3, "float32", [3]),
        (np.float32(3), "float32", [3]),
        (np.array(3), "int64", [3]),
        (filled(np.array(3)), "int64", [3]),
        ([2.0], "int32", [2]),
        ([255], "uint8", [255]),
        ([1], "bool", [True]),
        ([True], "float32", [1]),
        ([2**63 - 1], "int64", [2**63 - 1]),
    ],
)
def test_a_single_number(data, dtype, want):
    [got] = fluid.Executor().run(feed={"x": data}, fetch_list=[fluid.data("x", [1], dtype)])
    np.testing.assert_array_equal(got, np.array(want, dtype), strict=True)


def test_a_learning_rate_set_as_a_bare_number(backend):
    weight, sgd = L.create_parameter([1], "float32", "w"), fluid.optimizer.SGD(9.0)
    sgd.minimize(L.mean(weight))
    exe, before = started(), stored("w")
    for rate in np.float32(0.5), 0.25:
        fluid.global_scope().find_var("learning_rate_0").get_tensor().set(rate, CPU)
        exe.run()
    np.testing.assert_allclose(stored("w"), before - 0.75, atol=1e-6)


def test_a_feeder_reads_text_and_warns_of_lost_fractions():
    feeder = fluid.DataFeeder([L.data("label", [1], dtype="int64")], CPU)
    assert np.array(feeder.feed([("12",)])["label"]).tolist() == [[12]]
    with pytest.warns(reffluid.ReffluidWarning, match="label is declared as int64"):
        assert np.array(feeder.feed([(1.7,)])["label"]).tolist() == [[1]]


def test_lengths_of_any_integer_type():
    rows, narrow = np.zeros((300, 1), "f"), np.uint8([200, 100])
    for lengths in (
        [narrow],
        narrow[None],
        [list(narrow)],
        [iter(narrow)],
        (np.array(narrow, ">i4"),),
    ):
        assert fluid.create_lod_tensor(rows, lengths, CPU).lod() == [[0, 200, 300]]
    assert fluid.create_random_int_lodtensor([narrow], [1], CPU, 0, 1).shape() == [300, 1]
    for lengths in [[200.0, 100.0]], [narrow.astype("f")], [narrow[:, None]]:
        with pytest.raises(reffluid.LoDError, match="must be integers"):
            fluid.create_lod_tensor(rows, lengths, CPU)
    with pytest.raises(reffluid.LoDError, match="negative length"):
        filled(rows).set_lod([[0, 301, 300]])


def test_listed_sequences(backend):
    out = L.sequence_pool(fluid.data("x", [None, 1], lod_level=1), "sum")
    sequences = [[0.5, 1], [], [2]]
    for data in sequences, tuple(sequences), np.array(sequences, object), [[0.5], [1], [2]]:
        feed = {"x": fluid.create_lod_tensor(data, [[2, 0, 1]], CPU)}
        assert fluid.Executor().run(feed=feed, fetch_list=[out])[0].tolist() == [[1.5], [0], [2]]
    with pytest.raises(reffluid.FeedError, match="masked"):
        fluid.create_lod_tensor([np.ma.masked_equal([1, 2], 2)], [[2]], CPU)
    with pytest.raises(reffluid.LoDError, match=r"lengths \[2, 0, 1\], not the ones given"):
        fluid.create_lod_tensor(sequences, [[2, 2, 1]], CPU)


def test_a_stored_lod_that_no_longer_covers_the_rows_is_not_used(backend):
    kept = L.data("kept", [1], lod_level=1)
    kept.persistable = True
    out, exe = L.sequence_pool(kept, "sum"), fluid.Executor()
    exe.run(feed={"kept": lod(np.ones((90, 1), "f"), [40, 50])}, fetch_list=[out])
    tensor = fluid.global_scope().find_var("kept").get_tensor()
    tensor.set(np.ones((3, 1), "f"), CPU)
    assert not tensor.has_valid_recursive_sequence_lengths()
    with pytest.raises(reffluid.LoDError):
        exe.run(fetch_list=[out])
    tensor.set_recursive_sequence_lengths([[1, 2]])
    assert exe.run(fetch_list=[out])[0].tolist() == [[1], [2]]


@pytest.mark.parametrize("place", [reffluid.ReferencePlace(), CPU, fluid.OpenCLPlace(0)], ids=str)
def test_arrays_can_be_changed_once_a_run_is_over(place):
    x, kept = fluid.data("x", [2, 3]), L.create_global_var([2, 3], 0, "float32", True, name="kept")
    fetches, exe, data = (
        [x, L.assign(x, kept), L.scale(x, 2.0)],
        fluid.Executor(place),
        CLEAN.copy(),
    )
    runs = []
    for _ in range(3):
        runs.append(exe.run(feed={"x": data}, fetch_list=fetches))
        data += 1
    for step, (same, copy, doubled) in enumerate(runs):
        np.testing.assert_array_equal([same, copy, doubled / 2], [CLEAN + step] * 3)
        same[:] = copy[:] = doubled[:] = -1
    np.testing.assert_array_equal([stored("kept"), data - 1], [CLEAN + 2] * 2)
