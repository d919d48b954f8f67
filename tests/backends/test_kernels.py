"""The kernels in each of their builds, around vector widths and tile edges, against NumPy."""

import math

import numpy as np
import pytest
from reffluid_accel.cpu import CpuBackend
from reffluid_accel.cpu.runtime import available_levels
from reffluid_accel.opencl import OpenCLBackend
from support import fresh_state, lod

import reffluid
from reffluid import fluid

L = fluid.layers
DTYPES = ["float32", "float64"]
SIZES = [1, 2, 3, 5, 6, 7, 8, 13, 15, 16, 17, 31, 33, 49, 63, 64, 65, 130, 255, 257, 300, 530]


@pytest.fixture(params=[*available_levels(), "opencl cpu", "opencl gpu"])
def native(request, monkeypatch):
    """Runs a function of variables on arrays, and insists that nothing falls back."""
    is_opencl, _, setting = request.param.rpartition(" ")
    monkeypatch.setenv("REFFLUID_OPENCL_SHAPES" if is_opencl else "REFFLUID_SIMD", setting)
    backend = OpenCLBackend() if is_opencl else CpuBackend()

    def run(function, *arrays):
        report = reffluid.Report()
        with fresh_state(), fluid.executor._intercept(lambda _, run: backend.run(run, report)):
            results = evaluate(function, arrays)
        assert report.native and not report.fallbacks
        return results

    return run


def evaluate(function, arrays):
    variables = []
    for index, array in enumerate(arrays):
        data, levels = np.array(array), len(array.lod()) if hasattr(array, "lod") else 0
        shape = [-1, *data.shape[1:]] if index == 0 else data.shape
        variables.append(fluid.data(f"x{index}", shape, data.dtype, levels))
        variables[-1].stop_gradient = False
    feed = {variable.name: array for variable, array in zip(variables, arrays, strict=True)}
    exe = fluid.Executor(reffluid.ReferencePlace())
    return [np.array(t) for t in exe.run(None, feed, function(*variables), return_numpy=False)]


def assert_close(got, want, dtype):
    for ours, theirs in zip(got, want, strict=True):
        bound = 200 * np.finfo(dtype).eps * max(1, np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=bound)
        assert (ours.shape, ours.dtype) == (theirs.shape, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_in_all_three_layouts(native, dtype):
    def product(a, b, bias, d_out):
        out = L.matmul(a, b) + bias
        return [out, *fluid.gradients(out, [a, b, bias], d_out)]

    rng = np.random.RandomState(0)
    for rows, depth, width in rng.choice(SIZES, (60, 3)):
        shapes = (rows, depth), (depth, width), (width,), (rows, width)
        a, b, bias, d = arrays = [rng.randn(*shape).astype(dtype) for shape in shapes]
        assert_close(native(product, *arrays), [a @ b + bias, d @ b.T, a.T @ d, d.sum(0)], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("exp", np.exp),
        ("tanh", np.tanh),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("sqrt", np.sqrt),
        ("log", np.log),
        ("log1p", np.log1p),
        ("softplus", lambda x: np.logaddexp(x, 0)),
        ("elu", lambda x: np.where(x > 0, x, np.expm1(x))),
        ("erf", np.vectorize(math.erf)),
        ("floor", np.floor),
        ("ceil", np.ceil),
    ],
)
@pytest.mark.parametrize("native", available_levels(), indirect=True)
def test_functions_are_within_four_units_in_the_last_place(native, dtype, name, exact):
    limits = np.finfo(dtype)
    sizes = np.concatenate(
        [np.geomspace(1e-30, 1, 3000), np.linspace(0, np.log(limits.max) - 2, 9000)]
    )
    if name in ("log", "log1p", "sqrt", "floor", "ceil"):
        sizes = np.append(sizes, np.geomspace(limits.smallest_subnormal, limits.max / 2, 3000))
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e30, np.log(limits.smallest_normal) - 3]
    x = np.concatenate([sizes, -sizes, special[: -1 if name == "sigmoid" else None]]).astype(dtype)
    [got] = native(lambda x: [getattr(L, name)(x)], x)
    with np.errstate(all="ignore"):
        want = exact(x.astype(np.longdouble)).astype(dtype)
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    np.testing.assert_array_max_ulp(got[finite], want[finite], 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 3, 8, 9, 100, 255, 257, 513, 515, 1030])
def test_maps_over_views_of_every_kind(native, dtype, width):
    def model(x, row, column, ids):
        left, right = L.split(x, 2)
        looked_up = L.embedding(ids, [4, width], padding_idx=0, param_attr="table", dtype=dtype)
        fluid.global_scope().var("table").get_tensor().set(table, fluid.CPUPlace())
        return [L.concat([left * row + looked_up, (right - column) * 3], 1)]

    rng = np.random.RandomState(0)
    table = rng.randn(4, width).astype(dtype)
    for rows in (1, 2, 17, 600 // width + 3):
        arrays = [
            rng.randn(*shape).astype(dtype) for shape in [(rows, 2 * width), (width,), (rows, 1)]
        ]
        arrays.append(rng.randint(0, 4, (rows, 1)))
        with fresh_state():
            assert_close(native(model, *arrays), evaluate(model, arrays), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_maps_reductions_and_softmax(native, dtype):
    def model(x, row, column, label):
        left, right = L.split(L.concat([x * row, L.tanh(x) + column], 1), 2)
        probabilities = L.softmax(left - L.relu(right))
        loss = L.reduce_sum(L.cross_entropy(probabilities, label))
        spread = L.reduce_sum(L.softmax(right) * x)
        sums = [L.reduce_sum(left, 0), L.reduce_mean(right, 1)]
        return [probabilities, *sums, *fluid.gradients([loss, spread], [x, row, column])]

    rng = np.random.RandomState(0)
    for rows, width in rng.choice(SIZES, (30, 2)):
        arrays = [rng.randn(*shape).astype(dtype) for shape in [(rows, width), (width,), (rows, 1)]]
        arrays.append(rng.randint(0, width, (rows, 1)))
        with fresh_state():
            assert_close(native(model, *arrays), evaluate(model, arrays), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lengths", [[9], [3, 0, 7, 1, 7], list(range(20))], ids=len)
@pytest.mark.parametrize("size", [1, 13, 64, 100, 300])
def test_scans_over_lanes_and_over_columns(native, dtype, lengths, size):
    def model(x, weight):
        rnn = L.DynamicRNN()
        with rnn.block():
            step, h = rnn.step_input(x), rnn.memory(shape=[size], dtype=dtype)
            new, gate = L.split(L.mul(h, weight), 2)
            state = L.tanh(new + step) * L.sigmoid(gate)
            rnn.update_memory(h, state)
            rnn.output(state)
        pooled = L.sequence_pool(rnn(), "max") + L.sequence_pool(rnn(), "sum")
        return [pooled, *fluid.gradients(pooled, [x, weight])]

    rng = np.random.RandomState(0)
    weight = (rng.randn(size, 2 * size) / np.sqrt(size)).astype(dtype)
    arrays = [lod(rng.randn(sum(lengths), size).astype(dtype), lengths), weight]
    got = native(model, *arrays)
    assert_close(got, evaluate(model, arrays), dtype)
    for first, again in zip(got, native(model, *arrays), strict=True):
        np.testing.assert_array_equal(first, again)


def test_nan_and_ties_follow_the_reference(native):
    def model(x, y):
        outputs = [L.relu(x), L.elementwise_min(x, y), L.softmax(x), L.sequence_pool(x, "max")]
        return [*outputs, *fluid.gradients(outputs[3], x)]

    x = np.array([[np.nan, 1, 2], [3, 1, -np.inf], [3, np.nan, np.inf], [0, 0, -70]], "float32")
    arrays = [lod(x, [3, 0, 1]), x[::-1].copy()]
    for ours, theirs in zip(native(model, *arrays), evaluate(model, arrays), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_a_level_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("REFFLUID_SIMD", "mmx")
    with pytest.raises(reffluid.BackendError, match="baseline"):
        CpuBackend()
