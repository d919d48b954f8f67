"""What the conformance suite cannot see of the OpenCL backend: traffic, devices and errors."""

import collections
import contextlib
import copy
import itertools
import multiprocessing
import signal
import sys
import threading
import types

import numpy as np
import pyopencl as cl
import pytest
from reffluid_accel.opencl import OpenCLBackend, discovery
from reffluid_accel.opencl.device import device_at
from support import command, fresh_state, lod, on_backend, parameters, reporting, stored, workload

import reffluid
from reffluid import fluid

L = fluid.layers


@pytest.fixture
def traffic(monkeypatch):
    """Counts, at pyopencl's own door, the launches and the bytes that go each way."""
    counts, transfer, launch = collections.Counter(), cl.enqueue_copy, cl.Kernel.__call__

    def copying(queue, target, source, **options):
        for way, array in (("down", target), ("up", source)):
            if isinstance(array, np.ndarray):
                counts.update({way: 1, f"bytes {way}": array.nbytes})
        return transfer(queue, target, source, **options)

    def launching(kernel, *arguments):
        counts["launches"] += 1
        return launch(kernel, *arguments)

    monkeypatch.setattr(cl, "enqueue_copy", copying)
    monkeypatch.setattr(cl.Kernel, "__call__", launching)
    return counts


def classifier():
    """A loss that trains an embedding and a layer, and the executor that has started it."""
    fluid.default_startup_program().random_seed = 1
    ids, label = fluid.data("ids", [None, 1], "int64"), fluid.data("label", [None, 1], "int64")
    scores = L.fc(L.embedding(ids, [9, 4], param_attr="table"), 3, act="softmax", param_attr="w")
    loss = L.mean(L.cross_entropy(scores, label))
    fluid.optimizer.Adam(0.1).minimize(loss)
    fluid.Executor(reffluid.ReferencePlace()).run(fluid.default_startup_program())
    return loss


BATCH = {"ids": np.array([[1], [8], [1]]), "label": np.array([[0], [2], [1]])}


def test_a_g2p_step_moves_no_parameter_and_launches_little(traffic):
    loss, draw = workload("g2p")
    exe, rng = fluid.Executor(fluid.OpenCLPlace(0)), np.random.RandomState(0)
    exe.run(fluid.default_startup_program())

    def step(length):
        feed = draw(rng, [length, 3] * 32, [length, 3] * 32)
        traffic.clear()
        exe.run(feed=feed, fetch_list=[loss])
        return traffic.copy()

    first, _, _, short, long = map(step, [14, 14, 14, 4, 14])
    recurrences, directions = 3, 2
    assert first["launches"] - short["launches"] <= 4 * 14 * recurrences * directions
    assert long["launches"] - short["launches"] < 10  # a scan is one launch, however long it is
    assert (long["up"], long["down"], long["bytes down"]) == (1, 2, 8 + 4)  # the status, the loss
    # Only ids and index tables go up. All the weights are 6 MB.
    assert long["bytes up"] < 40 * 8 * (14 + 3) * 32 * 1.5


def test_with_large_weights_a_time_step_takes_at_most_four_launches(traffic):
    x = fluid.data("x", [None, 4 * 640], lod_level=1)
    loss = L.mean(L.dynamic_lstm(x, 4 * 640, use_peepholes=False)[0])
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe, counts = fluid.Executor(fluid.OpenCLPlace(0)), []
    exe.run(fluid.default_startup_program())
    for steps in (2, 12):
        traffic.clear()
        exe.run(feed={"x": lod(np.ones((2 * steps, 4 * 640), "f"), [steps] * 2)}, fetch_list=[loss])
        counts.append(traffic["launches"])
    assert 10 * 2 < counts[1] - counts[0] <= 4 * 10 * 2


def test_a_counted_loop_is_enqueued_without_waiting(traffic):
    x, limit = fluid.data("x", [2]), fluid.data("limit", [1], "int64")
    start = L.fill_constant([1], "int64", 0)
    _, out = L.while_loop(lambda i, y: i < limit, lambda i, y: [i + 1, y * 0.5 + x], [start, x * 3])
    feed = {"x": np.ones(2, "f"), "limit": np.array([100])}
    with reporting() as report:
        [got] = fluid.Executor(fluid.OpenCLPlace(0)).run(feed=feed, fetch_list=[out])
    assert got.tolist() == [2, 2] and not report.fallbacks
    assert traffic["down"] <= 2


def test_parameters_stay_when_an_op_falls_back(traffic):
    x = fluid.data("x", [None, 256])
    out = L.fc(L.Print(L.fc(x, 256), summarize=0), 1)
    exe = fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(fluid.default_startup_program())
    for _ in range(2):
        traffic.clear()
        exe.run(feed={"x": np.ones((1, 256), "f")}, fetch_list=[out])
    assert traffic["bytes up"] + traffic["bytes down"] < 256 * 256


@pytest.mark.parametrize("shapes", ["cpu", "gpu"])
def test_generated_kernels_give_the_very_bits_of_the_first_runs(shapes, monkeypatch):
    monkeypatch.setenv("REFFLUID_OPENCL_SHAPES", shapes)
    results = []
    for mode in ("", "generated"):
        monkeypatch.setenv("REFFLUID_OPENCL_MODE", mode)
        backend = OpenCLBackend()
        with fresh_state(), fluid.executor._intercept(lambda _, run, own=backend: own.run(run)):
            fluid.default_startup_program().random_seed = 1
            loss, draw = workload("gru", width=5, hidden=19)
            exe, rng = fluid.Executor(), np.random.RandomState(0)
            exe.run(fluid.default_startup_program())
            for lengths in ([3, 1, 4], [2, 5, 1, 1]):
                exe.run(feed=draw(rng, lengths, lengths), fetch_list=[loss])
            results.append([stored(p.name) for p in loss.block.program.all_parameters()])
    for first, generated in zip(*results, strict=True):
        np.testing.assert_array_equal(first, generated)


def test_backends_and_the_user_can_take_turns_with_one_scope(monkeypatch, tmp_path):
    histories = []
    for names in (
        ["reference"] * 7,
        [*["opencl"] * 2, *["cpu"] * 2, "opencl", "reference", "opencl"],
    ):
        with fresh_state():
            loss, history = classifier(), []
            for turn, name in enumerate(names * 2):
                exe = on_backend(name, monkeypatch)
                history += exe.run(feed=BATCH, fetch_list=[loss, "w"])
                if turn == 7:
                    fluid.io.save_persistables(exe, str(tmp_path))
                    fluid.global_scope().find_var("w").get_tensor().set(stored("w") * 2, None)
                if turn == 11:
                    fluid.io.load_persistables(exe, str(tmp_path))
            histories.append([*history, stored("table")])
    for want, got in zip(*histories, strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-5)


@pytest.mark.parametrize("name", BATCH)
def test_a_bad_index_gives_the_references_error_and_changes_nothing(name):
    loss, exe = classifier(), fluid.Executor(fluid.OpenCLPlace(0))
    for _ in range(2):
        exe.run(feed=BATCH, fetch_list=[loss])
    names = [v.name for v in loss.block.program.list_vars() if v.persistable]
    before, messages = list(map(stored, names)), []
    for each in (exe, fluid.Executor(reffluid.ReferencePlace())):
        with pytest.raises(reffluid.RangeError) as caught:
            each.run(feed={**BATCH, name: BATCH[name] + 10**9}, fetch_list=[loss])
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    # This reads the device's own copies.
    for array, kept in zip(before, exe.run(copy_of(names), fetch_list=names), strict=True):
        np.testing.assert_array_equal(array, kept)


def copy_of(names):
    program = fluid.Program()
    with fluid.program_guard(program):
        for name in names:
            old = stored(name)
            variable = program.global_block().create_var(
                name=name, shape=old.shape, dtype=old.dtype, persistable=True
            )
            L.assign(variable * 1.0, variable)
    return program


def test_too_little_memory_is_an_error_with_a_remedy_and_changes_nothing(monkeypatch):
    loss, exe = classifier(), fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(feed=BATCH, fetch_list=[loss])
    before, large = stored("w"), {name: rows.repeat(10**5, 0) for name, rows in BATCH.items()}
    with monkeypatch.context() as patch:
        patch.setattr(device_at(0), "capacity", 1 << 20)
        with pytest.raises(MemoryError, match=r"(?s)no room for .* smaller batch"):
            exe.run(feed=large, fetch_list=[loss])
    np.testing.assert_array_equal(stored("w"), before)
    assert np.isfinite(exe.run(feed=BATCH, fetch_list=[loss])[0])


def test_idle_workspaces_make_way(monkeypatch):
    x, device = fluid.data("x", [None, 64]), device_at(0)
    layers = [x]
    for _ in range(6):
        layers.append(L.softmax(layers[-1]))
    exe, feed = fluid.Executor(fluid.OpenCLPlace(0)), {"x": np.ones((4096, 64), "f")}
    device.idle.clear()
    monkeypatch.setattr(device, "capacity", device._pool.active_bytes + (5 << 20))
    for layer in layers[2:]:
        assert exe.run(feed=feed, fetch_list=[layer])[0].mean() == pytest.approx(1 / 64)


def test_ctrl_c_at_any_launch_leaves_the_step_undone_or_whole(monkeypatch):
    loss, exe, launch = classifier(), fluid.Executor(fluid.OpenCLPlace(0)), cl.Kernel.__call__

    def step(interrupted):
        def counting(*arguments):
            if next(launches) == interrupted:
                signal.raise_signal(signal.SIGINT)
            return launch(*arguments)

        exe.run(fluid.default_startup_program())
        launches = itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr(cl.Kernel, "__call__", counting)
            with (
                contextlib.nullcontext()
                if interrupted is None
                else pytest.raises(KeyboardInterrupt)
            ):
                exe.run(feed=BATCH, fetch_list=[loss])
        return parameters(), next(launches)

    before, (after, count) = parameters(), step(None)
    left = [step(interrupted)[0] for interrupted in range(count)]
    undone = left.count(before)
    assert 0 < undone < count and left[undone:] == [after] * (count - undone)


def test_a_copy_of_a_parameter_keeps_its_value_through_a_step():
    loss, exe = classifier(), fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(feed=BATCH, fetch_list=[loss])
    snapshot = copy.deepcopy(fluid.global_scope().find_var("w").get_tensor())
    exe.run(feed=BATCH, fetch_list=[loss])
    assert not np.array_equal(np.array(snapshot), stored("w"))


def test_a_product_with_very_many_addends():
    x, others = fluid.data("x", [2, 2]), [fluid.data(f"y{k}", [2, 2]) for k in range(30)]
    feed = {"x": np.eye(2, dtype="f")} | {f"y{k}": np.full((2, 2), k, "f") for k in range(30)}
    out = L.sums([L.mul(x, x), *others])
    [got] = fluid.Executor(fluid.OpenCLPlace(0)).run(feed=feed, fetch_list=[out])
    np.testing.assert_array_equal(got, np.eye(2) + sum(range(30)))


def test_without_float64_only_those_ops_fall_back_and_say_why(monkeypatch):
    monkeypatch.setattr(discovery, "has_float64", lambda device: False)
    backend, report = OpenCLBackend(), reffluid.Report()
    x = fluid.data("x", [None, 3])
    wide = L.tanh(L.cast(L.softmax(x), "float64"))
    out = L.reduce_sum(L.cast(wide, "float32") * 2)
    with fluid.executor._intercept(lambda _, run: backend.run(run, report)):
        [got] = fluid.Executor().run(feed={"x": np.zeros((1, 3), "f")}, fetch_list=[out])
    assert got == pytest.approx(6 * np.tanh(1 / 3))
    assert [op.type for op in report.fallbacks] == ["cast", "tanh", "cast"]
    assert all("float64" in reason for reason in report.fallbacks.values())
    assert {dtype for _, dtype in report.kernels | backend.claims().kernels} == {"float32", "int64"}


def test_threads_can_share_a_device():
    x = fluid.data("x", [None, 8])
    out, exe = L.softmax(L.fc(x, 8)), fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(fluid.default_startup_program())
    feeds = [{"x": np.full((k + 1, 8), k, "f")} for k in range(4)]
    want, got = [exe.run(feed=feed, fetch_list=[out])[0].tolist() for feed in feeds], {}

    def work(k):
        got[k] = [exe.run(feed=feeds[k], fetch_list=[out])[0].tolist() for _ in range(30)]

    threads = [threading.Thread(target=work, args=[k]) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert got == {k: [want[k]] * 30 for k in range(4)}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_refused_rather_than_left_to_hang():
    loss, exe = classifier(), fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(feed=BATCH, fetch_list=[loss])

    def child():
        with pytest.raises(reffluid.BackendError, match="spawn"):
            exe.run(feed=BATCH, fetch_list=[loss])

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.fixture
def platforms(monkeypatch):
    """Replaces the machine's platforms by lists of (name, type, whether it shares main memory)."""

    def install(*lists):
        def platform(devices):
            made = [
                types.SimpleNamespace(name=name, type=kind, host_unified_memory=is_shared)
                for name, kind, is_shared in devices
            ]
            return types.SimpleNamespace(get_devices=lambda: made)

        monkeypatch.setattr(cl, "get_platforms", lambda: list(map(platform, lists)))
        monkeypatch.setattr(discovery, "devices", discovery.devices.__wrapped__)

    fluid.Executor(fluid.OpenCLPlace(0))
    return install


CPU, GPU = cl.device_type.CPU, cl.device_type.GPU


def test_gpus_come_first_on_whichever_platform(platforms):
    platforms([("cpu", CPU, 1), ("built in", GPU, 1)], [], [("card", GPU, 0)])
    assert [device.name for device in discovery.devices()] == ["card", "built in", "cpu"]
    assert fluid.is_compiled_with_cuda()
    with pytest.raises(reffluid.BackendError, match="no OpenCL GPU 2: the last is 1"):
        fluid.Executor(fluid.CUDAPlace(2))
    with pytest.raises(reffluid.BackendError, match=r"(?s)no OpenCL device 3.*reffluid devices"):
        fluid.Executor(fluid.OpenCLPlace(3))


def test_cuda_place_never_runs_on_a_cpu_unasked(platforms, monkeypatch):
    platforms([("cpu", CPU, 1)])
    assert not fluid.is_compiled_with_cuda()
    with pytest.raises(reffluid.BackendError, match=r"(?s)means an OpenCL GPU.*--backend cpu"):
        fluid.Executor(fluid.CUDAPlace(0))
    monkeypatch.setenv("REFFLUID_BACKEND", "opencl")
    assert fluid.Executor(fluid.CUDAPlace(0)).run(fetch_list=[L.ones([1], "float32") * 2])[0] == 2


def test_a_broken_driver_is_left_out_with_a_warning(platforms, monkeypatch):
    def refuse():
        raise cl.RuntimeError("out of order")

    platforms([("card", GPU, 0)])
    both = [types.SimpleNamespace(name="old", get_devices=refuse), *cl.get_platforms()]
    monkeypatch.setattr(cl, "get_platforms", lambda: both)
    with pytest.warns(reffluid.ReffluidWarning, match="old is left out"):
        assert [device.name for device in discovery.devices()] == ["card"]


def test_no_platform_names_the_drivers(platforms):
    platforms()
    with pytest.raises(reffluid.BackendError, match=r"(?s)no OpenCL device.*nvidia\.icd.*pocl"):
        fluid.Executor(fluid.OpenCLPlace(0))


def test_devices_lists_each_backend_or_why_it_is_not_there(tmp_path):
    listing = command("devices").stdout
    assert "SIMD level" in listing and "thread" in listing and "OpenCLPlace(0) (default)" in listing
    (tmp_path / "pyopencl.py").write_text("raise ImportError('not here')")
    without = command("devices", PYTHONPATH=":".join([str(tmp_path), *sys.path]))
    assert without.returncode == 0 and "pip install 'reffluid[opencl]'" in without.stdout
    assert "SIMD level" in without.stdout


@pytest.mark.parametrize("variable", ["DEVICE", "SHAPES", "MODE"])
def test_a_wrong_setting_is_refused(variable, monkeypatch):
    monkeypatch.setenv(f"REFFLUID_OPENCL_{variable}", "fastest")
    with pytest.raises(reffluid.BackendError, match="'fastest'"):
        OpenCLBackend()
