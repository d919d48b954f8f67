"""Data parallelism's edges, pruning, the profiler, and the small functions of `fluid.framework`."""

import json

import numpy as np
import pytest
from support import started, stored

from reffluid import (
    BackendError,
    DTypeError,
    FeedError,
    FetchError,
    ProgramError,
    RangeError,
    UnsupportedError,
    fluid,
)

L = fluid.layers


def line():
    """The mean of x * w, with w starting at 1."""
    x = fluid.data("x", [-1, 1])
    w = L.create_parameter([1], "float32", "w", default_initializer=fluid.initializer.Constant(1))
    return L.mean(x * w)


def rows(n):
    return {"x": np.arange(n, dtype="float32")[:, None]}


def parallel(loss=None, devices=3, **options):
    compiled = fluid.CompiledProgram(fluid.default_main_program())
    return compiled.with_data_parallel(
        loss and loss.name, places=fluid.cpu_places(devices), **options
    )


def test_one_device_is_the_plain_program(backend):
    fluid.optimizer.SGD(0.5).minimize(loss := line())
    exe = started()
    [[value]] = exe.run(parallel(loss, 1), [rows(3)], [loss], return_merged=False)
    assert (float(value), stored("w").item()) == (1, 0.5)


@pytest.mark.parametrize("where", ["gradient", "after the update"])
@pytest.mark.parametrize("failing", [0, 2])
def test_a_failure_on_any_device_changes_nothing(backend, where, failing):
    loss, index = line(), fluid.data("index", [-1], "int64")
    steps = L.increment(L.create_global_var([1], 0, "float32", True, name="steps"))
    w = fluid.default_main_program().global_block().var("w")
    if where == "gradient":
        loss += L.gather(w, index)
    fluid.optimizer.Adam(0.5).minimize(loss)
    picked = L.gather(w, index)
    exe, compiled = started(), parallel(loss)
    names = [v.name for v in fluid.default_main_program().list_vars() if v.persistable]
    before = [stored(name).tolist() for name in names]
    with pytest.raises(RangeError):
        exe.run(compiled, rows(3) | {"index": np.eye(3, dtype="int64")[failing]}, [picked])
    assert [stored(name).tolist() for name in names] == before
    [counted] = exe.run(compiled, rows(3) | {"index": np.zeros(3, "int64")}, [steps])
    assert (counted.tolist(), stored("steps").item()) == ([1, 1, 1], 1)


def test_each_device_has_its_own_state_until_it_is_set(backend):
    total = L.create_global_var([1], 0, "float32", True, name="total")
    L.assign(total + line(), total)
    exe, compiled = started(), parallel()
    sums = [exe.run(compiled, rows(n), [total])[0].tolist() for n in (3, 2, 3)]
    assert sums == [[0, 1, 2], [0, 2], [0, 3, 4]]
    fluid.global_scope().find_var("total").get_tensor().set(np.float32([10]))
    assert exe.run(compiled, rows(3), [total])[0].tolist() == [10, 11, 12]


def test_values_that_cannot_be_joined_can_be_listed(backend):
    fluid.optimizer.SGD(0.5).minimize(loss := line())
    wide = L.reshape(fluid.default_main_program().global_block().var("x"), [1, -1])
    exe, compiled = started(), parallel(loss)
    with pytest.raises(FetchError, match="return_merged=False"):
        exe.run(compiled, rows(5), [wide])
    assert stored("w").item() == 1
    [values] = exe.run(compiled, rows(5), [wide], return_merged=False)
    assert [value.tolist() for value in values] == [[[0, 1]], [[2, 3]], [[4]]]


def test_a_started_loader_gives_each_device_a_batch(backend):
    loss = line()
    x = fluid.default_main_program().global_block().var("x")
    loader = fluid.io.DataLoader.from_generator([x], 4, iterable=False, drop_last=False)
    loader.set_sample_generator(lambda: [(n,) for n in range(5)], 1).start()
    exe, compiled = started(), parallel()
    assert [exe.run(compiled, None, [loss])[0].tolist() for _ in "12"] == [[0, 1, 2], [3, 4]]
    with pytest.raises(fluid.core.EOFException):
        exe.run(compiled, None, [loss])


def test_data_parallel_misuse_is_explained(backend, monkeypatch):
    fluid.optimizer.SGD(0.5).minimize(loss := line())
    fluid.data("rate", [1])
    exe, compiled = started(), parallel(loss)
    customized = fluid.BuildStrategy()
    customized.gradient_scale_strategy = fluid.BuildStrategy.GradientScaleStrategy.Customized
    monkeypatch.setenv("CPU_NUM", "many")
    for call, error, message in [
        (lambda: exe.run(compiled, rows(4)), FeedError, "2 of the 3 devices"),
        (lambda: exe.run(compiled, [rows(1)] * 4), FeedError, "4 feeds for 3"),
        (lambda: exe.run(compiled, rows(3) | {"rate": [1.0]}), FeedError, "x on 3, rate on 1"),
        (lambda: exe.run(feed=[rows(1)] * 2), FeedError, "with_data_parallel"),
        (
            lambda: exe.run(parallel(loss, build_strategy=customized)),
            UnsupportedError,
            "Customized",
        ),
        (parallel, ProgramError, "no loss_name"),
        (compiled.with_data_parallel, ProgramError, "already"),
        (lambda: fluid.CompiledProgram(compiled), ProgramError, "cannot be compiled"),
        (fluid.cpu_places, BackendError, "CPU_NUM"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert stored("w").item() == 1


def test_a_second_backward_pass_after_an_update_is_refused_on_several_devices(backend):
    for _ in range(2):
        fluid.optimizer.SGD(0.5).minimize(loss := line())
    with pytest.raises(UnsupportedError, match="CPU_NUM=1"):
        started().run(parallel(loss), rows(3))


def test_pruning_keeps_the_chosen_updates_only(backend):
    first = fluid.optimizer.SGD(0.5).minimize(loss := line())
    v = L.create_parameter([1], "float32", "v", default_initializer=fluid.initializer.Constant(1))
    fluid.optimizer.SGD(0.25).minimize(L.mean(fluid.data("y", [1]) * v))
    L.read_file(L.py_reader(4, [[1]], ["float32"]))
    exe = started()
    exe.run(feed=rows(3), fetch_list=[loss, first[0]], use_prune=True)
    assert (stored("w").item(), stored("v").item()) == (0.5, 1)
    exe.run(feed=rows(3) | {"y": [1.0]}, use_prune=True)
    assert (stored("w").item(), stored("v").item()) == (0, 0.75)


def test_pruning_stops_at_what_is_fed_and_sees_later_ops(backend):
    loss = line()
    doubled, exe = loss * 2, started()
    assert float(exe.run(None, {loss.name: [4.0]}, [doubled], use_prune=True)[0]) == 8
    L.increment(doubled)
    assert float(exe.run(None, {loss.name: [4.0]}, [doubled], use_prune=True)[0]) == 9


def test_the_profiler_counts_runs_by_line(backend, tmp_path, capsys):
    loss, exe, path = line(), started(), tmp_path / "profile"
    with fluid.profiler.profiler("CPU", "calls", path):
        exe.run(feed=rows(2))
        fluid.profiler.reset_profiler()
        exe.run(feed=rows(2))
        for _ in range(3):
            assert float(exe.run(feed=rows(3), fetch_list=[loss])[0]) == 1
    exe.run(feed=rows(2))
    fluid.profiler.stop_profiler(profile_path=path)
    _, titles, *lines = capsys.readouterr().out.splitlines()
    assert titles.split() == ["Run", "Calls", "Total", "Min", "Max", "Ave", "Ratio"]
    assert [row.split()[-6] for row in lines] == ["3", "1"]
    events = json.loads(path.read_text())["traceEvents"]
    assert len(events) == 4 and all("test_runtime.py" in event["name"] for event in events)
    total = sum(event["dur"] for event in events[1:]) / 1000
    assert float(lines[0].split()[-5]) == pytest.approx(total, abs=0.001)
    with pytest.raises(ProgramError, match="sorted_key"):
        fluid.profiler.stop_profiler("slowest")


def test_layer_helper_builds_what_fc_does(backend):
    def dense(input, size, param_attr=None, act=None):
        helper = fluid.layer_helper.LayerHelper("fc", **locals())
        [(x, attr)] = helper.iter_inputs_and_params()
        weight = helper.create_parameter(attr, [x.shape[1], size], helper.input_dtype())
        out = helper.create_variable_for_type_inference(x.dtype)
        helper.append_op(
            type="mul", inputs={"X": helper.input(), "Y": weight}, outputs={"Out": out}
        )
        return helper.append_activation(helper.append_bias_op(out))

    y = dense(fluid.data("x", [-1, 1]), 2, fluid.initializer.Constant(0.5), "tanh")
    assert y.name == "fc_0.tmp_2"
    [value] = started().run(feed=rows(2), fetch_list=[y])
    np.testing.assert_allclose(value, np.tanh([[0, 0], [0.5, 0.5]]), rtol=1e-6)


def test_argument_checks_for_users_layers():
    x = fluid.data("x", [1], "int64")
    fluid.data_feeder.check_variable_and_dtype(x, "x", ["int64"], "mine")
    for value in x, 1:
        with pytest.raises(DTypeError, match="mine needs"):
            fluid.data_feeder.check_variable_and_dtype(value, "x", ["float32"], "mine")


def test_require_version():
    fluid.require_version("1.6.0")
    fluid.require_version("1.8.5.0", "1.10")
    for bounds in ("1.9",), ("1.8", "1.8"):
        with pytest.raises(UnsupportedError, match=r"is 1\.8\.5"):
            fluid.require_version(*bounds)
    with pytest.raises(ProgramError, match="not a version"):
        fluid.require_version("latest")


def test_settings_that_are_only_accepted(monkeypatch):
    monkeypatch.setattr(fluid._flags, "_flags", dict(fluid._flags._flags))
    fluid.set_flags({"FLAGS_eager_delete_tensor_gb": 1.0})
    assert fluid.get_flags("FLAGS_eager_delete_tensor_gb") == {"FLAGS_eager_delete_tensor_gb": 1.0}
    with pytest.raises(ProgramError, match="no flag"):
        fluid.get_flags(["FLAGS_other"])
    with fluid.name_scope("encoder"), fluid.device_guard("cpu"):
        assert line().name == "mean_0.tmp_0"
    before = str(fluid.default_main_program())
    fluid.memory_optimize(fluid.default_main_program())
    assert str(fluid.default_main_program()) == before
    assert not fluid.is_compiled_with_cuda() and not fluid.in_dygraph_mode()
    assert fluid.cuda_places([0, 2]) == [fluid.CUDAPlace(0), fluid.CUDAPlace(2)]


def test_fetches_may_be_a_set_or_a_dicts_values(backend):
    loss, exe = line(), started()
    for fetch_list in {loss}, {"loss": loss}.values():
        tensors = exe.run(feed=rows(3), fetch_list=fetch_list, return_numpy=False)
        assert [float(array) for array in fluid.executor.as_numpy(tensors)] == [1]


def test_a_tensor_can_start_from_its_lengths():
    tensor = fluid.LoDTensor([[2, 1]])
    tensor.set(np.zeros((3, 1)), fluid.CPUPlace())
    assert tensor.lod() == [[0, 2, 3]]
    with pytest.raises(FetchError, match="LoD"):
        fluid.executor.as_numpy(tensor)
