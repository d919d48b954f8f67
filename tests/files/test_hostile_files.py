"""Files that are past a limit, of another kind, or made to do harm. `make fuzz` looks for more."""

import gzip
import io
import pickle
import random
import struct
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
from fuzz import mutations, readers
from support import ROOT, started

from reffluid import FileError, UnsupportedError, fluid
from reffluid.core.values import LoDTensor
from reffluid.formats import checkpoints, limits, records, schema

L = fluid.layers
RELEASED = ROOT / "tests" / "released" / "1"
FOUND = sorted((ROOT / "tests" / "fuzz" / "found").glob("*/*"))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_what_fuzzing_found(path):
    reader, _ = readers.READERS[path.parent.name]
    assert readers.attempt(reader, path.read_bytes()) == path.name.startswith("accepted")


@pytest.mark.parametrize(
    ("reader", "file", "mutated"),
    [
        (readers.program, "checkpoint.pdmodel", mutations.mutated_program),
        (readers.checkpoint, "checkpoint.pdparams", mutations.mutated_pickle),
    ],
)
def test_mutants_are_read_whole_or_refused(reader, file, mutated):
    data, rng = (RELEASED / file).read_bytes(), random.Random(0)
    assert {readers.attempt(reader, mutated(data, rng)[0]) for _ in range(60)} == {True, False}


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return file.getvalue()


MISTAKES = {
    "empty": b"",
    "filled with zeros": bytes(4096),
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "a git-annex pointer": b"/annex/objects/SHA256E-s9--00\n",
    "a web page": b"\n<!DOCTYPE html>\n<html><title>404 Not Found</title></html>",
    "JSON text": b'{"error": "no such file"}',
    "a zip archive": zipped("model/__model__"),
    "a PyTorch checkpoint": zipped("archive/data.pkl"),
    "compressed": gzip.compress(b"model", mtime=0),
    "a tar archive": tarfile.TarInfo("model").tobuf(),
    "a program": (RELEASED / "inference" / "__model__").read_bytes(),
    "a file of tensors": (RELEASED / "inference" / "table").read_bytes(),
    "a checkpoint": (RELEASED / "checkpoint.pdparams").read_bytes(),
}
READER_OF = {
    "a program": readers.program,
    "a file of tensors": readers.tensors,
    "a checkpoint": readers.checkpoint,
}


@pytest.mark.parametrize("kind", MISTAKES)
def test_another_kind_of_file_is_named(kind, tmp_path):
    for wanted in READER_OF.keys() - {kind}:
        with pytest.raises(FileError, match=f"{readers.SOURCE} is {kind}, and not {wanted}"):
            READER_OF[wanted](MISTAKES[kind])
    (tmp_path / "model").write_bytes(MISTAKES[kind])
    with pytest.raises(FileError, match=f"model is {kind}, and not a folder"):
        fluid.io.load_inference_model(tmp_path / "model", None)


@pytest.mark.parametrize("kind", READER_OF)
def test_a_cut_file_is_called_so(kind):
    data = MISTAKES[kind]
    for size in [*range(22, len(data), len(data) // 9)]:
        with pytest.raises(FileError, match="cut short"):
            READER_OF[kind](data[:size])


def test_a_missing_file_is_told_from_a_broken_link(tmp_path):
    (tmp_path / "unpacked").mkdir()
    with pytest.raises(FileError, match=r"no file __model__ in .*, which holds unpacked\."):
        fluid.io.load_inference_model(tmp_path, None)
    (tmp_path / "__model__").symlink_to("absent")
    with pytest.raises(FileError, match="__model__ is a link that leads to no file"):
        fluid.io.load_inference_model(tmp_path, None)


def program_with(*, ops=(), variables=(), version=0):
    top = {"idx": 0, "parent_idx": -1, "ops": ops, "vars": variables}
    return schema.new("ProgramDesc", blocks=[top], version={"version": version}).SerializeToString()


def declaring(dims=(), lod_level=0):
    tensor = {"tensor": {"data_type": 5, "dims": dims}, "lod_level": lod_level}
    return program_with(variables=[{"name": b"x", "type": {"type": 7, "lod_tensor": tensor}}])


def record_with(dims, levels=0):
    desc = schema.new("TensorDesc", data_type=5, dims=dims).SerializeToString()
    lod = struct.pack("<IQ", 0, levels) + struct.pack("<QQ", 8, 0) * levels
    return lod + struct.pack("<Ii", 0, len(desc)) + desc


def tied(count):
    return pickle.dumps(dict.fromkeys(map(str, range(count)), np.zeros(10_000, "f4")), 2)


HARMFUL = {
    "a tuple whose hash takes 2**99 steps": b"\x80\x02})" + b"q\x00h\x00\x86" * 99 + b"Ns.",
    "a tuple whose hash overflows the C stack": b"\x80\x02})" + b"\x85" * 20_000 + b"Ns.",
    "a name that is no text": b"\x80\x04))\x93.",
}


@pytest.mark.parametrize(
    ("reader", "data", "message"),
    [
        (readers.tensors, b"\1" + record_with([0])[1:], "format version 1, .* up to 0"),
        (readers.tensors, record_with([0] * 65), "65 axes, and the limit is 64"),
        (readers.tensors, record_with([2**62] * 9999), "bytes to give its element type"),
        (readers.tensors, record_with([0], levels=65), "65 LoD levels, and the limit is 64"),
        (readers.program, program_with(version=1_009_000), r"1\.9\.0, .* up to Fluid 1\.8"),
        (readers.program, declaring(dims=[1] * 65), "65 axes"),
        (readers.program, declaring(lod_level=2**31 - 1), "2,147,483,647 LoD levels"),
        (readers.program, b"\n\0" * 100_001, "100,001 blocks, and the limit is 100,000"),
        (readers.program, program_with(ops=[{"type": b"feed"}]), "numbered from 0"),
        (readers.checkpoint, b"\x80\x06}.", "version 6 of pickle, .* up to 5"),
        (readers.checkpoint, b"\x80\x02}..", "goes on for 1 bytes"),
        (readers.checkpoint, tied(5000), "over 16 times as large"),
        (readers.checkpoint, b"c\x1b[2J\nrm\n.", r"refers to \\x1b\[2J\.rm"),
        (readers.checkpoint, pickle.dumps({"StructuredToParameterName@@": {}}), "dygraph"),
        *[(readers.checkpoint, data, "no name|no pickle") for data in HARMFUL.values()],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_takes_little_memory(reader, data, message):
    tracemalloc.start()
    try:
        with pytest.raises((FileError, UnsupportedError), match=message):
            reader(data)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_what_is_at_a_limit_is_read():
    readers.tensors(record_with([0], levels=64))
    readers.program(declaring([1] * 64, 64))
    assert len(checkpoints.decode(tied(16), "")) == 16


@pytest.mark.parametrize("unit", ["ops", "variables", "arrays"])
def test_a_limit_holds_for_saving_too(unit, tmp_path, monkeypatch):
    L.fc(fluid.data("x", [None, 2]), 2)
    started()
    fluid.save(program := fluid.default_main_program(), tmp_path / "c")
    monkeypatch.setitem(limits.LIMITS, unit, 1)
    with pytest.raises(UnsupportedError, match=f"{unit}, and a file may hold 1"):
        fluid.save(program, tmp_path / "c")
    with pytest.raises(FileError, match=f"{unit}, and the limit is 1"):
        fluid.load(program, tmp_path / "c")
        fluid.Program.parse_from_string((tmp_path / "c.pdmodel").read_bytes())


def test_any_byte_is_a_boolean():
    record = b"".join(records.encode(LoDTensor(np.array([False, True]))))[:-1] + b"\xff"
    tensor = records.RecordReader(io.BytesIO(record), "").read("flags")
    assert tensor.data.tobytes() == b"\0\1"


def test_a_checkpoint_that_python_2_wrote_as_text():
    data = (
        b"(dp0\nS'w'\np1\ncnumpy.core.multiarray\n_reconstruct\np2\n(cnumpy\nndarray\np3\n(I0\ntp4\n"
        b"S'b'\np5\ntp6\nRp7\n(I1\n(L1L\ntp8\ncnumpy\ndtype\np9\n(S'f4'\np10\nI0\nI1\ntp11\nRp12\n"
        b"(I3\nS'<'\np13\nNNNI-1\nI-1\nI0\ntp14\nbI00\nS'\\x00\\x00\\xc0?'\np15\ntp16\nbs."
    )
    assert checkpoints.decode(data, "")["w"].tolist() == [1.5]


def test_a_program_from_a_file_loads_no_path_of_its_own_choice(tmp_path):
    L.load(L.create_tensor("float32"), tmp_path / "mine")
    data = fluid.default_main_program().desc.serialize_to_string()
    assert fluid.Program.parse_from_string(data).global_block().ops[0].type == "load"
    (tmp_path / "__model__").write_bytes(data := data.replace(b"/mine", b"/them"))
    with pytest.raises(UnsupportedError, match="has not given to layers"):
        fluid.Program.parse_from_string(data)
    with pytest.raises(UnsupportedError, match="has not given to layers"):
        fluid.io.load_inference_model(tmp_path, None)
