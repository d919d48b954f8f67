"""What is fuzzed: each reader of files, with its seeds and what it must do with any bytes.

It may refuse them, in a short error of ours that names the file. Or it may accept them, and then
what it read must survive being saved and read again.
"""

import collections
import io
import pickle
from pathlib import Path

import numpy as np

from reffluid import FileError, UnsupportedError
from reffluid.core.values import LoDTensor, ragged
from reffluid.formats import checkpoints, programs, records, schema, validation

TESTS = Path(__file__).parent.parent
SOURCE = "fuzzed.file"
BY_FLUID = TESTS / "interop" / "saved_by_fluid"


def attempt(reader, data):
    """Whether the reader took the data. Any other end than that or a proper refusal raises."""
    try:
        reader(data)
    except (FileError, UnsupportedError) as error:
        lines = str(error).split("\n")
        assert lines[0].startswith(SOURCE) and error.fix and len(lines) <= 4, lines
        assert all(line.isprintable() for line in lines), lines
        return False
    return True


def _same(ours, theirs):
    return (ours.dtype, ours.shape, ours.tobytes()) == (
        theirs.dtype,
        theirs.shape,
        theirs.tobytes(),
    )


def tensors(data):
    """A tensor file, or a combined one of up to eight."""
    reader = records.RecordReader(file := io.BytesIO(data), SOURCE)
    for number in range(8):
        tensor = reader.read(f"w{number}")
        assert tensor.data.nbytes <= len(data)
        assert tensor.dtype != bool or tensor.data.view(np.uint8).max(initial=0) <= 1
        saved = io.BytesIO(b"".join(records.encode(tensor)))
        again = records.RecordReader(saved, "what was saved").read("w")
        assert again.lod == tensor.lod and _same(again.data, tensor.data)
        if file.tell() == len(data):
            break
    reader.require_end()


def program(data):
    loaded = programs.decode(data, SOURCE)
    validation.unsupported(loaded)
    validation.require_heeded(loaded, SOURCE)
    assert str(loaded) and loaded.clone(for_test=True).num_blocks <= loaded.num_blocks
    again = programs.decode(programs.encode(loaded), "what was saved")
    assert _op_types(again) == _op_types(loaded)


def _op_types(loaded):
    return [[operator.type for operator in block.ops] for block in loaded.blocks]


def checkpoint(data):
    arrays = checkpoints.decode(data, SOURCE)
    assert sum(array.nbytes for array in arrays.values()) <= checkpoints.MOST_COPIES * len(data)
    again = checkpoints.decode(checkpoints.encode(arrays), "what was saved")
    assert list(again) == list(arrays) and all(_same(again[n], arrays[n]) for n in arrays)


def tensor_seeds():
    values = [LoDTensor(np.ones((2, 1), dtype)) for dtype in ["?", "u1", "i2", "f2", "f8"]]
    values += [ragged([[1, 2], [], [3]], "int64"), LoDTensor(np.zeros((0, 3)), ((0, 0), (0,)))]
    single = [b"".join(records.encode(value)) for value in values]
    return [*single, b"".join(single), (BY_FLUID / "combined" / "parameters").read_bytes()]


def program_seeds():
    patterns = ["interop/**/__model__", "interop/**/*.pdmodel", "released/**/program.pb"]
    patterns += ["released/**/__model__", "released/**/*.pdmodel"]
    return [_lean(path) for pattern in patterns for path in sorted(TESTS.glob(pattern))]


def _lean(path):
    """Without the attributes that Fluid puts on every op, which would take most of the time."""
    desc = schema.parse("ProgramDesc", path.read_bytes(), SOURCE)
    for op in (op for block in desc.blocks for op in block.ops):
        for attr in [a for a in op.attrs if a.name.startswith((b"op_", b"use_"))][1:]:
            op.attrs.remove(attr)
    return desc.SerializeToString()


def checkpoint_seeds():
    table = np.arange(6, dtype="f4").reshape(2, 3)
    arrays = collections.OrderedDict(w=table, tied=table, t=table.T, big=table.astype(">i2"))
    pickled = [pickle.dumps(arrays, protocol) for protocol in range(6)]
    ours = checkpoints.encode({"flags": table > 1, "none": table[:0]})
    return [*pickled, ours, (BY_FLUID / "checkpoint.pdparams").read_bytes()]


READERS = {
    "tensors": (tensors, tensor_seeds),
    "program": (program, program_seeds),
    "checkpoint": (checkpoint, checkpoint_seeds),
}
