"""What a release has written, every later one must open. See `tests/released/write.py`."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from released.write import DTYPES, each_dtype, feed
from support import ROOT, stored

from reffluid import fluid

io = fluid.io


@pytest.fixture(params=sorted((ROOT / "tests" / "released").glob("[0-9]*")), ids=lambda p: p.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.mark.parametrize("model", [["inference"], ["combined", "program", "values"]])
def test_an_inference_model(backend, release, expected, model):
    exe, (folder, *files) = fluid.Executor(), model
    program, feeds, targets = io.load_inference_model(release / folder, exe, *files)
    assert feeds == ["words"]
    for name in "table", "cell/w", "cell/b":
        assert stored(name).tolist() == expected["state"][name]
    np.testing.assert_allclose(exe.run(program, feed(), targets)[0], expected["result"], 1e-5)


def test_a_checkpoint_goes_on_training(backend, release, expected):
    state = fluid.load_program_state(release / "checkpoint")
    assert {name: array.tolist() for name, array in state.items()} == expected["state"]
    program = fluid.Program.parse_from_string((release / "checkpoint.pdmodel").read_bytes())
    fluid.load(program, release / "checkpoint")
    exe = fluid.Executor()
    losses = [exe.run(program, feed(), [expected["loss"]])[0].item() for _ in expected["losses"]]
    assert losses == pytest.approx(expected["losses"], rel=1e-4)


def test_tensors_of_each_dtype_are_read_and_written_as_then(release):
    io.load_vars(None, release, vars=each_dtype(), filename="tensors")
    for dtype in DTYPES:
        want = np.arange(6).reshape(3, 2).astype(dtype)
        np.testing.assert_array_equal(stored(dtype), want, strict=True)
        assert fluid.global_scope().find_var(dtype).get_tensor().lod() == [[0, 1, 3], [0, 2, 2, 3]]
    assert io.save_vars(None, None, vars=each_dtype()) == (release / "tensors").read_bytes()


def test_a_killed_save_is_undone(release, tmp_path):
    folder = shutil.copytree(release / "killed_save", tmp_path / "copy")
    assert (folder / "a").read_bytes() != (folder / "b").read_bytes()
    state = fluid.load_program_state(folder)
    assert {name: array.tolist() for name, array in state.items()} == {"a": [1], "b": [1]}


def test_a_saved_failure(conform, release):
    replay = f"replay {release / 'failures'} -j0 --backend"
    assert conform(f"{replay} reference").tally == "1 passed, 0 failed, 0 skipped"
    assert conform(f"{replay} faulty_backends:LostTail").tally == "0 passed, 1 failed, 0 skipped"


def fields(data, path=""):
    """Each field of a JSON document, with its type."""
    if isinstance(data, dict):
        return {field for key, value in data.items() for field in fields(value, f"{path}/{key}")}
    inner = [fields(item, f"{path}[]") for item in data] if isinstance(data, list) else []
    return {(path, type(data))}.union(*inner)


def test_reports_keep_their_fields(conform, release):
    """Only other programs read these, so what we must do is to go on writing the same."""
    replay = f"replay {release / 'vectors'} --backend reference -j0"
    assert conform(f"{replay} --json report.json --junit report.xml").status == 0
    then, now = (json.loads((folder / "report.json").read_text()) for folder in (release, Path()))
    assert (now["format"], now["passed"]) == (then["format"], then["passed"])
    assert now["version"] > then["version"] or fields(now) >= fields(then)
    then, now = (
        {
            (e.tag, name)
            for e in ElementTree.parse(folder / "report.xml").iter()
            for name in e.attrib
        }
        for folder in (release, Path())
    )
    assert now >= then


def test_the_timeline_keeps_its_fields(release, tmp_path):
    with fluid.profiler.profiler("CPU", profile_path=tmp_path / "timeline.json"):
        fluid.Executor().run(fetch_list=[fluid.layers.ones([1], "float32")])
    then, now = (json.loads((f / "timeline.json").read_text()) for f in (release, tmp_path))
    assert fields(now) >= fields(then)
