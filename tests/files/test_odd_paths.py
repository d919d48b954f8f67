"""Whatever takes a path takes one with spaces or non-ASCII letters, as text or as a Path."""

import json
import shlex
from pathlib import Path

import numpy as np
import paddle
import pytest
from support import command, fresh_state, started, stored

from reffluid import debug, fluid

L = fluid.layers
FOLDER, FILE = "my models [1] 模型 é's", "the best ß 100"
FEED = {"输入 x": np.float32([[1, 2]])}
SCRIPT = """\
import paddle.fluid as fluid
out = fluid.layers.tanh(fluid.layers.fc(fluid.data("输入", [None, 2]), 2))  # 模型
fluid.optimizer.SGD(0.1).minimize(fluid.layers.mean(out))
exe = fluid.Executor()
exe.run(fluid.default_startup_program())
exe.run(feed={"输入": [[1, 2]]}, fetch_list=[out])
fluid.io.save_inference_model(__file__ + " saved", ["输入"], [out], exe)
"""


@pytest.fixture(params=[str, Path])
def as_path(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    return tmp_path / FOLDER


def built():
    out = L.fc(fluid.data("输入 x", [None, 2]), 2, param_attr="权重 w", bias_attr=False)
    return out, started()


@pytest.mark.parametrize("file", [None, FILE])
@pytest.mark.parametrize("what", ["vars", "params", "persistables"])
def test_values(as_path, folder, what, file):
    _, exe = built()
    saved, options = stored("权重 w"), {"filename": file and as_path(file)}
    options |= {"predicate": fluid.io.is_parameter} if what == "vars" else {}
    getattr(fluid.io, f"save_{what}")(exe, as_path(folder), **options)
    assert (folder / (file or "权重 w")).is_file()
    with fluid.scope_guard(fluid.Scope()):
        getattr(fluid.io, f"load_{what}")(exe, as_path(folder), **options)
        np.testing.assert_array_equal(stored("权重 w"), saved)


def test_checkpoints_and_the_load_op(as_path, folder):
    _, exe = built()
    main, saved, prefix = fluid.default_main_program(), stored("权重 w"), as_path(folder / FILE)
    fluid.save(main, prefix)
    fluid.io.save_params(exe, as_path(folder / "apart"))
    for path in prefix, as_path(folder / "apart"):
        np.testing.assert_array_equal(fluid.io.load_program_state(path)["权重 w"], saved)
        with fluid.scope_guard(fluid.Scope()):
            fluid.load(main, path, exe)
            np.testing.assert_array_equal(stored("权重 w"), saved)
    L.load(copy := L.create_tensor("float32"), as_path(folder / "apart" / "权重 w"))
    np.testing.assert_array_equal(exe.run(feed=FEED, fetch_list=[copy])[0], saved)


@pytest.mark.parametrize("files", [(), (f"{FILE}.model", f"{FILE}.params")])
def test_models_and_predictors(as_path, folder, files):
    out, exe = built()
    [want], names = exe.run(feed=FEED, fetch_list=[out]), list(map(as_path, files))
    fluid.io.save_inference_model(as_path(folder), list(FEED), [out], exe, None, *names)
    with fresh_state():
        program, _, targets = fluid.io.load_inference_model(as_path(folder), exe, *names)
        np.testing.assert_array_equal(exe.run(program, FEED, targets)[0], want)
    config = fluid.core.AnalysisConfig(*map(as_path, [folder / f for f in files] or [folder]))
    inputs = list(map(fluid.core.PaddleTensor, FEED.values()))
    [got] = fluid.core.create_paddle_predictor(config).run(inputs)
    np.testing.assert_array_equal(got.as_ndarray(), want)


def test_profiles_and_datasets(as_path, tmp_path):
    (folder := tmp_path / "my data 数据").mkdir()
    with fluid.profiler.profiler("CPU", profile_path=as_path(folder / FILE)):
        built()
    assert json.loads((folder / FILE).read_text())["traceEvents"]
    common = paddle.dataset.common
    common.split(lambda: range(3), 2, as_path(folder / "part %d"))
    assert list(common.cluster_files_reader(as_path(folder / "part *"), 1, 0)()) == [0, 1, 2]
    assert len(common.md5file(as_path(folder / "part 0"))) == 32


@pytest.fixture
def script(folder):
    folder.mkdir()
    (path := folder / f"{FILE}.py").write_text(SCRIPT, "utf-8")
    return path


def test_the_debugging_tools(as_path, script):
    for tool in debug.gradcheck, debug.explain, debug.check_nan:
        assert tool(as_path(script)).ok
    debug.trace(as_path(script)).save(as_path(page := script.with_suffix(".html")))
    assert page.read_text("ascii").startswith("<!")
    assert debug.diff(as_path(script), backend="cpu").ok


def test_commands_print_such_paths_on_any_terminal(script):
    for arguments in ("run", script), ("inspect", f"{script} saved"):
        done = command(*arguments, PYTHONIOENCODING="ascii")
        assert (done.returncode, done.stderr) == (0, "")
    assert r"\u8f93\u5165" in done.stdout


def test_the_conformance_command(conform):
    place, check = shlex.quote(FOLDER), "op/tanh/float32/forward"
    assert conform(f"export {place}/out --examples 1 --only {check}").status == 0
    reports = " ".join(f"--{kind} {place}/{kind}" for kind in ("json", "junit", "html"))
    assert conform(f"replay {place}/out --backend reference -j0 {reports}").status == 0
    assert conform(f"check {place}/out {place}/out").status == 0
    assert all(Path(FOLDER, kind).is_file() for kind in ("json", "junit", "html"))
