"""The predictor API, and `reffluid inspect`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, started

import reffluid
from reffluid import cli, fluid
from reffluid.fluid.core import (
    AnalysisConfig,
    NativeConfig,
    PaddleBuf,
    PaddleDType,
    PaddleTensor,
    create_paddle_predictor,
)
from reffluid.formats.errors import FileError

L = fluid.layers
BY_FLUID = ROOT / "tests" / "interop" / "saved_by_fluid"
ROWS, IDS = np.array([[1], [2], [3]], "float32"), np.array([[10], [20], [30]], "int64")
WANT = [[12], [24], [36]]


@pytest.fixture
def model(tmp_path):
    """Gives `rows * 2 + ids`, and the ids. Its feeds are not in the order of their declaration."""
    ids, rows = fluid.data("ids", [None, 1], "int64"), fluid.data("rows", [None, 1], lod_level=1)
    two = L.create_parameter([1], "float32", "two", None, False, fluid.initializer.Constant(2))
    targets = [rows * two + L.cast(ids, "float32"), ids]
    with fluid.scope_guard(fluid.Scope()):
        exe = started()
        fluid.io.save_inference_model(tmp_path, ["rows", "ids"], targets, exe)
        fluid.io.save_inference_model(tmp_path, ["rows", "ids"], targets, exe, None, "net", "all")
    return tmp_path


def inputs():
    return [PaddleTensor(ROWS, "rows", [[0, 1, 3]]), PaddleTensor(IDS, "ids")]


def configs(model):
    native, buffered = NativeConfig(), AnalysisConfig()
    native.prog_file, native.param_file = str(model / "net"), str(model / "all")
    net, values = (model / "net").read_bytes(), (model / "all").read_bytes()
    buffered.set_model_buffer(net, len(net), values, len(values))
    tuned = AnalysisConfig(AnalysisConfig(str(model)))
    tuned.disable_gpu()
    tuned.enable_memory_optim()
    tuned.switch_ir_optim(False)
    return [tuned, AnalysisConfig(model / "net", model / "all"), native, buffered]


def test_every_way_to_name_a_model(backend, model):
    for config in configs(model):
        predictor = create_paddle_predictor(config)
        total, ids = predictor.run(inputs())
        assert predictor.get_input_names() == ["rows", "ids"]
        assert [total.name, ids.name] == predictor.get_output_names()
        assert (total.as_ndarray().tolist(), total.lod, total.shape) == (WANT, [[0, 1, 3]], [3, 1])
        assert (ids.dtype, ids.data.int64_data()) == (PaddleDType.INT64, [10, 20, 30])
    assert fluid.global_scope().find_var("two") is None


def test_tensors_filled_field_by_field_and_taken_from_a_run(backend, model):
    predictor, rows = create_paddle_predictor(AnalysisConfig(model)), PaddleTensor()
    rows.data, rows.shape, rows.dtype = PaddleBuf([1, 2, 3]), [3, 1], PaddleDType.FLOAT32
    ids = PaddleTensor(IDS.ravel())
    ids.shape = [3, 1]
    assert predictor.run(predictor.run([rows, ids]))[0].data.float_data() == [34, 68, 102]


def test_inputs_by_name(backend, model):
    config = AnalysisConfig(model)
    config.switch_specify_input_names()
    predictor = create_paddle_predictor(config)
    assert predictor.run(inputs()[::-1])[0].as_ndarray().tolist() == WANT
    with pytest.raises(reffluid.FeedError, match="named"):
        predictor.run([PaddleTensor(ROWS), PaddleTensor(IDS)])


def test_zero_copy_tensors(backend, model):
    predictor = create_paddle_predictor(AnalysisConfig(model))
    rows, ids = map(predictor.get_input_tensor, predictor.get_input_names())
    total = predictor.get_output_tensor(predictor.get_output_names()[0])
    rows.reshape([3, 1])
    rows.set_lod([[0, 3]])
    rows.copy_from_cpu(ROWS)
    with pytest.raises(reffluid.UnsetError, match="ids"):
        predictor.zero_copy_run()
    ids.copy_from_cpu(IDS)
    assert predictor.zero_copy_run()
    assert (total.copy_to_cpu().tolist(), total.lod(), total.shape()) == (WANT, [[0, 3]], [3, 1])
    assert total.type() == PaddleDType.FLOAT32
    assert predictor.clone().get_input_tensor("rows").shape() == []


def test_clones_run_in_threads(backend, model):
    predictor = create_paddle_predictor(AnalysisConfig(model))

    def run(factor):
        clone, tensors = predictor.clone(), [PaddleTensor(a * factor) for a in (ROWS, IDS)]
        return [clone.run(tensors)[0].as_ndarray() / factor for _ in range(10)]

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(run, [1, 2, 3])), [[WANT] * 10] * 3)


def test_other_dtypes_keep_their_values():
    assert PaddleTensor(np.array([0.5])).data.float_data() == [0.5]
    assert PaddleTensor(np.array([200], "uint8")).data.int32_data() == [200]


def test_mistakes_get_clear_errors(backend, model):
    predictor = create_paddle_predictor(AnalysisConfig(model))
    with pytest.raises(reffluid.FeedError, match="got 1 tensors"):
        predictor.run(inputs()[:1])
    with pytest.raises(reffluid.FeedError, match="list of PaddleTensors"):
        predictor.run([ROWS, IDS])
    with pytest.raises(reffluid.FeedError, match="no feed other"):
        predictor.get_input_tensor("other")
    rows, ids = inputs()
    rows.lod = [[0, 5]]
    with pytest.raises(reffluid.LoDError, match="add up to 5"):
        predictor.run([rows, ids])
    ids.shape = [4, 1]
    with pytest.raises(reffluid.FeedError, match=r"int64\[4, 1\].*24 bytes"):
        predictor.run([inputs()[0], ids])
    with pytest.raises(FileError, match="names no model"):
        create_paddle_predictor(AnalysisConfig())


def inspect(capsys, *arguments):
    status = cli.main(["inspect", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, " ".join((printed.out + printed.err).split())


def test_inspect_lists_a_model(capsys):
    status, text = inspect(capsys, BY_FLUID / "separate")
    assert status == 0
    for part in [
        "Fluid 1.8.5, 3 block(s)",
        "Feeds: source int64[-1, 1], lod_level 1 first_ids",
        "Fetches: save_infer_model/scale_0.tmp_0",
        "beam_search 1",
        "while 2",
        "Parameters (92 numbers): bias float32[4]",
        "Unsupported: none",
    ]:
        assert part in text
    assert inspect(capsys, BY_FLUID / "combined" / "program", "--params", "parameters")[0] == 0


def test_inspect_says_what_stands_in_the_way(capsys, tmp_path):
    status, text = inspect(capsys, BY_FLUID / "checkpoint.pdmodel")
    assert status == 1 and "while_grad" in text.partition("Unsupported:")[2]
    status, text = inspect(capsys, BY_FLUID / "combined" / "program")
    assert status == 1 and "--params" in text
    model = shutil.copytree(BY_FLUID / "separate", tmp_path / "model")
    (model / "table").write_bytes(b"")
    (model / "bias").unlink()
    status, text = inspect(capsys, model)
    assert status == 1 and "table is empty" in text and "no file bias" in text
    status, text = inspect(capsys, tmp_path)
    assert status == 2 and "no file __model__" in text
