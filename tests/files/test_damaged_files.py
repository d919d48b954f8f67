"""A file that is cut, corrupt or unfit gets an error that names it, and changes no variable."""

import contextlib
import os
import pickle
import shutil
import struct
import tracemalloc

import exchange
import numpy as np
import pytest
from support import ROOT, started

import reffluid
from reffluid import fluid
from reffluid.core.program import DEEPEST_NESTING
from reffluid.formats import schema
from reffluid.formats.errors import FileError

L, io = fluid.layers, fluid.io


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(ROOT / "tests" / "interop" / "saved_by_fluid", tmp_path / "saved")


@contextlib.contextmanager
def refused(message, error=FileError):
    with fluid.scope_guard(fluid.Scope()):
        with pytest.raises(error, match=message):
            yield
        assert not fluid.global_scope()._variables


@contextlib.contextmanager
def editing(path):
    desc = schema.parse("ProgramDesc", path.read_bytes(), "")
    yield desc
    path.write_bytes(desc.SerializeToString())


def first(items, **wanted):
    [(field, value)] = wanted.items()
    return next(item for item in items if getattr(item, field) == value.encode())


def load(saved, name):
    """Load whatever the file `name` belongs to."""
    if name.startswith("checkpoint"):
        return fluid.load_program_state(saved / "checkpoint")
    model = name.split("/")[0]
    names = ["program", "parameters"] if model == "combined" else []
    return io.load_inference_model(saved / model, None, *names)


@pytest.mark.parametrize("name", ["separate/table", "combined/parameters", "checkpoint.pdparams"])
def test_a_file_cut_anywhere(saved, name):
    whole = (saved / name).read_bytes()
    for size in [*range(32), *range(32, len(whole), 23), len(whole) - 1]:
        (saved / name).write_bytes(whole[:size])
        with refused(name):
            load(saved, name)


def test_a_program_cut_anywhere_in_its_blocks(saved):
    path = saved / "separate" / "__model__"
    whole, desc = path.read_bytes(), schema.parse("ProgramDesc", path.read_bytes(), "")
    ends = [schema.new("ProgramDesc", blocks=desc.blocks[:n]).ByteSize() for n in (1, 2, 3)]
    for size in [*range(0, ends[2], 401), *ends[:2]]:
        path.write_bytes(whole[:size])
        with refused("separate/__model__"):
            load(saved, "separate")


@pytest.mark.parametrize("name", ["separate/__model__", "separate/bias", "checkpoint.pdparams"])
def test_changed_bytes_raise_nothing_but_our_errors(saved, name):
    whole, rng, refusals = (saved / name).read_bytes(), np.random.RandomState(0), 0
    for _ in range(100):
        data = bytearray(whole)
        data[rng.randint(len(data))] = rng.randint(256)
        (saved / name).write_bytes(data)
        try:
            load(saved, name)
        except reffluid.ReffluidError:
            refusals += 1
    assert refusals > 10


def header(*dims, data_type=5, lod=b"\0" * 8):
    desc = schema.new("TensorDesc", data_type=data_type, dims=dims).SerializeToString()
    return b"\0" * 4 + lod + struct.pack("<Ii", 0, len(desc)) + desc


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header(2**30), "cut short"),
        (header(2**62, 2**62), "cut short"),
        (header(0, 2**62, 2**62), "impossible shape"),
        (header(-1, 4), "valid element type and shape"),
        (header(4, data_type=99) + bytes(16), "99 is not an element type"),
        (header(4, lod=struct.pack("<Q", 2**60)), "cut short"),
        (header(4, lod=struct.pack("<QQ", 1, 2**32)), "cut short"),
        (header(4, lod=struct.pack("<4Q", 1, 16, 0, 9)) + bytes(16), "add up to 9"),
        (header(4) + bytes(17), "goes on for 1 bytes"),
        (header(5) + bytes(20), r"needs bias as float32\[4\].*float32\[5\]"),
        (header(4, data_type=2) + bytes(16), r"needs bias as float32\[4\].*int32\[4\]"),
        (b"version 1 of some text file", "does not start as a tensor does"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_allocates_nothing(saved, content, message):
    (saved / "separate" / "bias").write_bytes(content)
    tracemalloc.start()
    try:
        with refused(message):
            load(saved, "separate")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_missing_files(saved):
    (saved / "separate" / "table").unlink()
    with refused("no file table in .*separate"):
        load(saved, "separate")
    with refused("absent"):
        load(saved, "absent")


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_checkpoint_cannot_call_anything(tmp_path):
    (tmp_path / "c.pdparams").write_bytes(pickle.dumps({"w": MakesAFolder(tmp_path / "made")}))
    with refused(r"c\.pdparams.*mkdir"):
        fluid.load_program_state(tmp_path / "c")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"w": np.array([None])}), "w is not a whole array of numbers"),
        (pickle.dumps({"w": np.array(["text"])}), "w is not a whole array of numbers"),
        (pickle.dumps({"w": [1.0]}), "'w' is not a named array"),
        (pickle.dumps([np.ones(1)]), "no dict"),
        (b"\x80\x04\x8e" + struct.pack("<Q", 2**40) + b".", "cut short"),
        (b"\x80\x02}r" + struct.pack("<I", 2**31) + b".", "asks for room"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_checkpoint_holds_arrays_of_numbers_only(tmp_path, content, message):
    (tmp_path / "c.pdparams").write_bytes(content)
    with refused(message):
        fluid.load_program_state(tmp_path / "c")


def test_a_bad_optimizer_file_keeps_the_parameters_out_too(saved):
    (saved / "checkpoint.pdopt").write_bytes(b"")
    with refused(r"checkpoint\.pdopt"):
        fluid.load(exchange.built(exchange.trainer)[0], saved / "checkpoint")


def test_unknown_ops_and_inputs_are_all_named(saved):
    with editing(saved / "separate" / "__model__") as desc:
        first(desc.blocks[1].ops, type="tanh").type = b"yolo_box"
        first(desc.blocks[2].ops, type="mul").inputs.add(parameter=b"Extra", arguments=[b"bias"])
    with refused("__model__.*mul with the input Extra, yolo_box", reffluid.UnsupportedError):
        load(saved, "separate")


@pytest.mark.parametrize(
    ("name", "inert", "potent"),
    [
        ("fuse_relu", dict(type=6, b=False), dict(type=6, b=True)),
        ("scale_out", dict(type=1, f=1), dict(type=1, f=0)),
        ("unheard_of", dict(type=3), dict(type=3, ints=[2])),
    ],
)
def test_an_attribute_that_we_lack_is_refused_unless_it_does_nothing(saved, name, inert, potent):
    path = saved / "separate" / "__model__"

    def give(value):
        with editing(path) as desc:
            attrs = first(desc.blocks[2].ops, type="mul").attrs
            for earlier in [attr for attr in attrs if attr.name == name.encode()]:
                attrs.remove(earlier)
            attrs.add(name=name.encode(), **value)

    give(potent)
    with refused(f"__model__.*mul with {name}=", reffluid.UnsupportedError):
        load(saved, "separate")
    with pytest.raises(reffluid.UnsupportedError, match=f"mul with {name}="):
        fluid.Program.parse_from_string(path.read_bytes())
    give(inert)
    load(saved, "separate")


def test_a_program_of_paddle_2_is_refused(saved):
    with editing(saved / "separate" / "__model__") as desc:
        desc.version.version = 2_004_001
    with refused(r"Paddle 2\.4\.1", reffluid.UnsupportedError):
        load(saved, "separate")


def attr(desc, op_type, name):
    return first(first(desc.blocks[0].ops, type=op_type).attrs, name=name)


@pytest.mark.parametrize(
    ("find", "field", "value", "message"),
    [
        (lambda desc: desc.blocks[0], "parent_idx", 0, "block 0 is numbered"),
        (lambda desc: desc.blocks[2], "parent_idx", 1, "another's block"),
        (lambda desc: attr(desc, "while", "sub_block"), "block_idx", 0, "runs block 0"),
        (lambda desc: attr(desc, "while", "sub_block"), "block_idx", 2, "no block of its own"),
        (lambda desc: attr(desc, "feed", "col"), "i", 7, "numbered from 0"),
        (lambda desc: attr(desc, "sequence_pool", "pooltype"), "s", b"ODD", "pooltype='ODD'"),
        (lambda desc: attr(desc, "sequence_pool", "pooltype"), "type", 77, "77"),
        (
            lambda desc: first(desc.blocks[0].vars, name="table"),
            "name",
            b"t",
            "table, which is not",
        ),
    ],
)
def test_a_program_that_makes_no_sense(saved, find, field, value, message):
    with editing(saved / "separate" / "__model__") as desc:
        setattr(find(desc), field, value)
    with refused(f"__model__.*{message}"):
        load(saved, "separate")


def nested_loops(depth):
    going = L.fill_constant([1], "bool", True)
    with contextlib.ExitStack() as loops:
        for _ in range(depth):
            loops.enter_context(L.While(going).block())
        L.logical_not(going, out=going)
    return going


def test_nesting_up_to_the_limit_runs_and_no_further(monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    going = nested_loops(DEEPEST_NESTING)
    data = fluid.default_main_program().desc.serialize_to_string()
    [result] = fluid.Executor().run(fluid.Program.parse_from_string(data), {}, [going.name])
    assert result.tolist() == [False]

    desc = schema.parse("ProgramDesc", data, "")
    desc.blocks.add(idx=DEEPEST_NESTING + 1, parent_idx=DEEPEST_NESTING)
    with refused(f"the limit is {DEEPEST_NESTING}"):
        fluid.Program.parse_from_string(desc.SerializeToString())


@pytest.mark.parametrize("name", ["../out/w", "a/../../out/w", "{tmp}/out/w", "link/w", "w\0"])
def test_a_name_cannot_lead_outside_the_folder(backend, tmp_path, name):
    model, outside = tmp_path / "model", tmp_path / "out"
    model.mkdir()
    outside.mkdir()
    (model / "link").symlink_to(outside)
    L.create_parameter([1], "float32", name=name.format(tmp=tmp_path))
    exe = started()
    with pytest.raises(FileError, match="inside"):
        io.save_params(exe, model)
    assert not os.listdir(outside)
    io.save_params(exe, outside, filename="w")
    with refused("inside"):
        io.load_params(exe, model)
