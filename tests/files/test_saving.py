"""Saving and loading variables, checkpoints, programs and inference models."""

import collections
import os
import pickle
import pickletools
import shutil

import exchange
import numpy as np
import pytest
from reffluid_conformance.recorded.kit import Built, families, samples_of
from support import ROOT, lod, started, stored

import reffluid
from reffluid import fluid
from reffluid.formats import schema
from reffluid.formats.errors import FileError

L, io = fluid.layers, fluid.io
BY_FLUID = ROOT / "tests" / "interop" / "saved_by_fluid"
FEED = {"x": np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3), "y": np.ones((2, 1), "float32")}


def regression():
    hidden = L.fc(fluid.data("x", [None, 3]), 2, act="tanh")
    hidden._set_error_clip(fluid.clip.ErrorClipByValue(5))
    guess = L.fc(hidden, 1)
    loss = L.mean(L.square(guess - fluid.data("y", [None, 1])))
    fluid.optimizer.Adam(0.1).minimize(loss)
    return hidden, guess, loss


def state():
    return {v.name: stored(v.name) for v in io.get_program_persistable_vars(None)}


def op_types(program):
    return [op.type for op in program.global_block().ops]


def test_what_fluid_saved_gives_its_results(backend):
    exchange.check(BY_FLUID)


def test_what_we_save_gives_our_results(backend, tmp_path):
    exchange.write(tmp_path)
    exchange.check(tmp_path)
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        assert b".py" not in path.read_bytes() and bytes(ROOT) not in path.read_bytes()


def test_tensor_files_are_fluids_byte_for_byte(backend, tmp_path):
    exe = fluid.Executor()
    program, feeds, targets = io.load_inference_model(BY_FLUID / "separate", exe)
    io.save_persistables(exe, tmp_path, program)
    assert len(os.listdir(tmp_path)) == 5
    for name in os.listdir(tmp_path):
        assert (tmp_path / name).read_bytes() == (BY_FLUID / "separate" / name).read_bytes()
    io.save_inference_model(tmp_path, feeds, targets, exe, program, params_filename="all")
    assert (tmp_path / "all").read_bytes() == (BY_FLUID / "combined" / "parameters").read_bytes()


def test_attributes_have_the_types_that_fluid_gives_them(backend, tmp_path):
    def attribute_types(folder):
        desc = schema.parse("ProgramDesc", (folder / "separate" / "__model__").read_bytes(), "")
        ops = [op for block in desc.blocks for op in block.ops]
        return {(op.type, attr.name): attr.type for op in ops for attr in op.attrs}

    exchange.write(tmp_path)
    ours, theirs = attribute_types(tmp_path), attribute_types(BY_FLUID)
    shared = ours.keys() & theirs.keys()
    assert (b"fill_constant", b"shape") in shared
    assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}


def test_a_program_without_what_later_versions_added_loads(backend, tmp_path):
    shutil.copytree(BY_FLUID, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "separate" / "__model__"
    desc = schema.parse("ProgramDesc", path.read_bytes(), "")
    desc.ClearField("version")
    desc.DiscardUnknownFields()
    for block in desc.blocks:
        for variable in block.vars:
            variable.ClearField("need_check_feed")
        for op in block.ops:
            for attr in [
                a for a in op.attrs if a.name in (b"str_value", b"op_device", b"pad_value")
            ]:
                op.attrs.remove(attr)
    path.write_bytes(desc.SerializeToString())
    exchange.check(tmp_path)


def test_a_result_that_fluid_declared_without_an_element_type_loads(backend):
    total = L.mean(fluid.data("x", [None, 3]))
    desc = schema.parse("ProgramDesc", fluid.default_main_program().desc.serialize_to_string(), "")
    declared = desc.blocks[0].vars[-1].type
    declared.lod_tensor.tensor.data_type = declared.type
    program = fluid.Program.parse_from_string(desc.SerializeToString())
    [got] = fluid.Executor().run(program, {"x": FEED["x"] + 2}, [total.name])
    assert got.item() == pytest.approx(2)


def test_fluids_training_program_runs_only_for_test(backend):
    program = fluid.Program.parse_from_string((BY_FLUID / "checkpoint.pdmodel").read_bytes())
    fluid.load(program, BY_FLUID / "checkpoint")
    exe, before = fluid.Executor(), stored("table")
    with pytest.raises(reffluid.UnsupportedError, match=r"_grad is a gradient op(.|\n)*for_test"):
        exe.run(program, exchange.feed())
    np.testing.assert_array_equal(stored("table"), before)
    [loss] = exe.run(program.clone(for_test=True), exchange.feed(), ["mean_0.tmp_0"])
    assert loss.item() == pytest.approx(1.2278737)


def test_our_training_program_goes_on_from_its_checkpoint(backend, tmp_path):
    program, startup, loss = exchange.built(exchange.trainer)
    exe = fluid.Executor()
    exe.run(startup)
    fluid.save(program, tmp_path / "epoch.3")
    want = exchange.train(exe, program, loss)
    loaded = fluid.Program.parse_from_string((tmp_path / "epoch.3.pdmodel").read_bytes())
    with fluid.scope_guard(fluid.Scope()):
        fluid.load(loaded, tmp_path / "epoch.3.pdparams")
        assert exchange.train(exe, loaded, loss.name) == pytest.approx(want)


def test_a_file_holds_no_attribute_that_fluids_kernels_fail_on():
    pooled = fluid.layers.adaptive_pool2d(fluid.data("x", [1, 1, 4, 4]), 2, "avg")
    fluid.layers.reduce_sum(pooled, [0, 1, -1, 2])
    data = fluid.default_main_program().desc.serialize_to_string()
    pool, total = fluid.Program.parse_from_string(data).global_block().ops
    assert [] not in pool.attrs.values()
    assert total.attr("reduce_all")


@pytest.mark.parametrize("family", families())
def test_every_sample_survives_serialization(family, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    for name, function in samples_of(family).items():
        original, copy = Built(function), Built(function)
        copy.main = fluid.Program.parse_from_string(copy.main.desc.serialize_to_string())
        np.testing.assert_equal(copy.observe(), original.observe(), err_msg=name)


@pytest.mark.long
@pytest.mark.parametrize("family", families())
def test_every_sample_is_an_inference_model(family, monkeypatch, tmp_path):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    for name, function in samples_of(family).items():
        built = Built(function, gradients=False)
        if built.trains:
            continue
        exe, feed = built.exe, built.maker.feed()
        if any(v.persistable and not built.scope.read(v.name) for v in built.main.list_vars()):
            built.run([])  # which gives them their first values
        with fluid.scope_guard(built.scope):
            io.save_inference_model(
                tmp_path, list(feed), built.outputs, exe, built.main, None, "all"
            )
            want = exe.run(built.main.clone(for_test=True), feed, built.outputs, return_numpy=False)
        with fluid.scope_guard(fluid.Scope()):
            program, _, targets = io.load_inference_model(tmp_path, exe, None, "all")
            got = exe.run(program, feed, targets, return_numpy=False)
        assert [tensor.lod() for tensor in got] == [tensor.lod() for tensor in want], name
        np.testing.assert_equal(list(map(np.array, got)), list(map(np.array, want)), err_msg=name)


@pytest.mark.parametrize("filename", [None, "all", "inner/all"])
@pytest.mark.parametrize("as_path", [str, lambda path: path])
def test_persistables_come_back(backend, tmp_path, filename, as_path):
    regression()
    exe, folder = started(), as_path(tmp_path / "模型" / "é 1")
    exe.run(feed=FEED)
    io.save_persistables(exe, folder, filename=filename)
    want = state()
    with fluid.scope_guard(fluid.Scope()):
        io.load_persistables(exe, folder, filename=filename)
        np.testing.assert_equal(state(), want)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float16", "float64"])
@pytest.mark.parametrize("lengths", [[[2, 0], [1, 2]], [[0]]])
def test_dtypes_and_lod_come_back(dtype, lengths):
    variable = fluid.default_main_program().global_block().create_var("v", [-1, 2], dtype)
    rows = np.arange(2 * sum(lengths[-1])).reshape(-1, 2).astype(dtype)
    fluid.global_scope().commit("v", lod(rows, *lengths).value)
    data = io.save_vars(None, None, vars=[variable])
    with fluid.scope_guard(fluid.Scope()):
        io.load_vars(None, None, vars=[variable], filename=data)
        tensor = fluid.global_scope().find_var("v").get_tensor()
    np.testing.assert_array_equal(np.array(tensor), rows, strict=True)
    assert tensor.recursive_sequence_lengths() == lengths


def test_params_and_predicates_choose_the_files(backend, tmp_path):
    regression()
    exe = started()
    io.save_params(exe, tmp_path / "params")
    io.save_vars(exe, tmp_path / "some", predicate=lambda v: v.name.endswith(".w_0"))
    assert set(os.listdir(tmp_path / "params")) == {"fc_0.w_0", "fc_0.b_0", "fc_1.w_0", "fc_1.b_0"}
    assert set(os.listdir(tmp_path / "some")) == {"fc_0.w_0", "fc_1.w_0"}
    with pytest.warns(UserWarning, match="no variable"):
        io.save_vars(exe, tmp_path / "none", vars=[])


def test_a_slash_in_a_name_makes_a_subfolder(backend, tmp_path):
    L.create_parameter([2], "float32", name="encoder/w")
    io.save_params(started(), tmp_path)
    assert (tmp_path / "encoder" / "w").is_file()
    np.testing.assert_equal(fluid.load_program_state(tmp_path), state())


def test_saving_before_the_startup_program_says_so(backend, tmp_path):
    regression()
    with pytest.raises(reffluid.UnsetError, match=r"fc_0\.w_0(.|\n)*startup"):
        io.save_params(fluid.Executor(), tmp_path / "model")
    assert not os.listdir(tmp_path)


def test_load_takes_a_partial_folder_or_a_combined_file(backend, tmp_path):
    regression()
    exe, program = started(), fluid.default_main_program()
    io.save_params(exe, tmp_path / "folder")
    io.save_params(exe, tmp_path, filename="combined")
    parameters, want = io.get_program_parameter(program), stored("fc_1.w_0")
    for path in tmp_path / "folder", tmp_path / "combined":
        with fluid.scope_guard(fluid.Scope()):
            fluid.load(program, path, exe, parameters)
            np.testing.assert_array_equal(stored("fc_1.w_0"), want)
        np.testing.assert_array_equal(fluid.load_program_state(path, parameters)["fc_1.w_0"], want)
    for name, message in ("combined", "var_list"), ("absent", "neither"), ("", "prefix"):
        with pytest.raises(FileError, match=message):
            fluid.load(program, tmp_path / name, exe)


def test_a_checkpoint_names_nothing_that_numpy_1_lacks(backend, tmp_path):
    regression()
    started()
    fluid.save(fluid.default_main_program(), tmp_path / "c")
    data = (tmp_path / "c.pdparams").read_bytes()
    opcodes = list(pickletools.genops(data))
    assert max(opcode.proto for opcode, _, _ in opcodes) == 2
    named = {argument for opcode, argument, _ in opcodes if opcode.name == "GLOBAL"}
    assert named == {"numpy ndarray", "numpy dtype", "_codecs encode"}
    both = pickle.loads(data) | pickle.loads((tmp_path / "c.pdopt").read_bytes())
    np.testing.assert_equal(both, state())


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_checkpoints_that_numpy_pickled_load(tmp_path, protocol):
    table = np.arange(6.0).reshape(2, 3)
    arrays = collections.OrderedDict(
        plain=table, columns=table.T, swapped=table.astype(">i4"), empty=table[:0]
    )
    (tmp_path / "c.pdparams").write_bytes(pickle.dumps(arrays, protocol))
    np.testing.assert_equal(fluid.load_program_state(tmp_path / "c"), dict(arrays))


def test_a_checkpoint_must_hold_the_whole_program(backend, tmp_path):
    regression()
    program = fluid.default_main_program()
    started()
    fluid.save(program, tmp_path / "c")
    (tmp_path / "c.pdopt").unlink()
    fluid.load(program.clone(for_test=True), tmp_path / "c")
    with pytest.raises(FileError, match=r"c\.pdopt"):
        fluid.load(program, tmp_path / "c")
    L.create_parameter([1], "float32", name="late")
    with pytest.raises(FileError, match="has no late"):
        fluid.load(program.clone(for_test=True), tmp_path / "c")


def test_set_program_state_sets_all_or_nothing(backend):
    regression()
    started()
    program, ones = fluid.default_main_program(), np.ones(2, "float32")
    with pytest.raises(FileError, match=r"fc_1\.b_0 as float32\[1\].*float32\[2\]"):
        fluid.set_program_state(program, {"fc_0.b_0": ones, "fc_1.b_0": ones})
    assert not stored("fc_0.b_0").any()
    with pytest.warns(UserWarning, match="no use for other"):
        fluid.set_program_state(program, {"fc_0.b_0": ones, "other": ones})
    assert stored("fc_0.b_0").all()


def test_an_inference_model_holds_only_what_its_targets_need(backend, tmp_path):
    hidden, guess, _ = regression()
    exe, before = started(), op_types(fluid.default_main_program())
    names = io.save_inference_model(tmp_path, ["x"], [guess, hidden], exe)
    assert names == ["save_infer_model/scale_0.tmp_0", "save_infer_model/scale_1.tmp_0"]
    assert op_types(fluid.default_main_program()) == before
    assert len(os.listdir(tmp_path)) == 5
    want = exe.run(feed=FEED, fetch_list=[guess, hidden])
    with fluid.scope_guard(fluid.Scope()):
        program, feeds, targets = io.load_inference_model(tmp_path, exe)
        assert (feeds, [target.name for target in targets]) == (["x"], names)
        assert set(op_types(program)) == {"mul", "elementwise_add", "tanh", "scale"}
        for got, wanted in zip(exe.run(program, {"x": FEED["x"]}, targets), want, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5)
        with pytest.raises(reffluid.FeedError, match="x was not fed"):
            exe.run(program, {}, targets)
    assert program.desc.serialize_to_string() == (tmp_path / "__model__").read_bytes()


def test_an_inference_model_is_in_test_mode_and_has_no_reader(backend, tmp_path):
    x = fluid.data("x", [None, 3])
    io.DataLoader.from_generator([x], capacity=1, iterable=False)
    exe = started()
    io.save_inference_model(tmp_path, "x", L.dropout(x, 0.25), exe)
    program, _, targets = io.load_inference_model(tmp_path, exe)
    assert {v.type for v in program.list_vars()} == {fluid.core.VarDesc.VarType.LOD_TENSOR}
    np.testing.assert_allclose(exe.run(program, FEED, targets)[0], 0.75 * FEED["x"])


def test_an_intermediate_result_can_be_the_feed(backend, tmp_path):
    hidden, guess, _ = regression()
    exe = started()
    io.save_inference_model(tmp_path, hidden.name, guess, exe)
    assert set(os.listdir(tmp_path)) == {"__model__", "fc_1.w_0", "fc_1.b_0"}
    program, [feed], targets = io.load_inference_model(tmp_path, exe)
    [got] = exe.run(program, {feed: np.eye(2, dtype="float32")}, targets)
    np.testing.assert_allclose(got, stored("fc_1.w_0"))


def test_half_of_an_ops_results_cannot_be_the_feed(backend, tmp_path):
    left, right = L.split(fluid.data("x", [None, 2]), 2)
    with pytest.raises(reffluid.ProgramError, match="cannot be fed alone"):
        io.save_inference_model(tmp_path, ["x", left.name], left + right, started())


def test_a_gradient_can_be_a_target(backend, tmp_path):
    x = fluid.data("x", [None, 3])
    x.stop_gradient = False
    exe = started()
    io.save_inference_model(tmp_path, "x", fluid.gradients(L.square(x), x), exe)
    program, _, targets = io.load_inference_model(tmp_path, exe)
    np.testing.assert_allclose(exe.run(program, FEED, targets)[0], 2 * FEED["x"])


def test_a_feed_that_is_needed_but_not_listed_gets_a_warning(backend, tmp_path):
    *_, loss = regression()
    with pytest.warns(UserWarning, match="depend on y"):
        io.save_inference_model(tmp_path, ["x"], loss, started())


def test_unused_loops_leave_no_blocks_behind(backend):
    def network():
        exchange.encode()
        return exchange.encode()

    program, startup, second = exchange.built(network)
    pruned = program._prune(second)
    assert (program.num_blocks, pruned.num_blocks) == (3, 2)
    loaded = fluid.Program.parse_from_string(pruned.desc.serialize_to_string())
    exe = fluid.Executor()
    exe.run(startup)
    got, want = (exe.run(each, exchange.feed(), [second.name]) for each in (loaded, program))
    np.testing.assert_allclose(got, want, rtol=1e-5)


def test_the_options_of_save_inference_model(backend, tmp_path):
    _, guess, _ = regression()
    exe = started()
    io.save_inference_model(tmp_path / "bare", "x", guess, exe, program_only=True)
    assert os.listdir(tmp_path / "bare") == ["__model__"]
    io.save_inference_model(tmp_path / "whole", "x", guess, exe, export_for_deployment=False)
    assert set(os.listdir(tmp_path / "whole")) == {"__model__.main_program", *state()}
    io.save_inference_model(tmp_path, "x", guess, exe, None, "elsewhere/net", "values")
    contents = [(tmp_path / name).read_bytes() for name in ("net", "values")]
    assert io.load_inference_model(None, exe, *contents)[1] == ["x"]
    with pytest.raises(FileError, match="share the file same"):
        io.save_inference_model(tmp_path, "x", guess, exe, None, "same", "same")
    with pytest.raises(reffluid.ProgramError, match="must hold one or more Variables"):
        io.save_inference_model(tmp_path, "x", guess.name, exe)
    with pytest.raises(reffluid.ProgramError, match="z is not a variable"):
        io.save_inference_model(tmp_path, "z", guess, exe)
