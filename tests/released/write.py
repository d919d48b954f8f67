"""Writes a small file of each of our formats: `write.py FOLDER`, for a new numbered folder here.

A folder that has been released is never written again. `test_released.py` opens them all.
"""

import contextlib
import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from reffluid import fluid
from reffluid.cli import main as command

L, io = fluid.layers, fluid.io
ROOT = Path(__file__).resolve().parents[2]
WORDS, LENGTHS = [[1], [4], [0], [2], [3]], [[2, 3]]
DTYPES = ["bool", "float16", "float32", "float64", "int16", "int32", "int64", "int8", "uint8"]
CHECKS = ["op/tanh/float32/forward", "op/mul/rejects/depths_differ", "program/while"]


def feed():
    return {"words": fluid.create_lod_tensor(np.int64(WORDS), LENGTHS, fluid.CPUPlace())}


def tagger():
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    vectors, rnn = L.embedding(words, [5, 2], param_attr="table"), L.DynamicRNN()
    with rnn.block():
        word, state = rnn.step_input(vectors), rnn.memory(shape=[2])
        mixed = L.fc(word + state, 2, act="tanh", param_attr="cell/w", bias_attr="cell/b")
        rnn.update_memory(state, mixed)
        rnn.output(mixed)
    return L.sequence_last_step(rnn())


def write_models(folder, exe):
    """Gives what a release that loads them must compute."""
    fluid.default_startup_program().random_seed = 1
    states = tagger()
    testing = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(0.1).minimize(loss := L.mean(states))
    exe.run(fluid.default_startup_program())
    exe.run(feed=feed())
    io.save_inference_model(folder / "inference", "words", states, exe)
    io.save_inference_model(folder / "combined", "words", states, exe, None, "program", "values")
    fluid.save(fluid.default_main_program(), folder / "checkpoint")
    stored = io.get_program_persistable_vars(None)
    return {
        "state": {v.name: np.array(_tensor(v.name)).tolist() for v in stored},
        "result": exe.run(testing, feed(), [states])[0].tolist(),
        "loss": loss.name,
        "losses": [exe.run(None, feed(), [loss])[0].item() for _ in range(3)],
    }


def _tensor(name):
    return fluid.global_scope().var(name).get_tensor()


def each_dtype():
    """Persistable variables that are named after their dtypes."""
    block = fluid.Program().global_block()
    return [block.create_var(dtype, [3, 2], dtype, 2, persistable=True) for dtype in DTYPES]


def write_tensors(folder):
    for dtype in DTYPES:
        _tensor(dtype).set(np.arange(6).reshape(3, 2).astype(dtype))
        _tensor(dtype).set_lod([[0, 1, 3], [0, 2, 2, 3]])
    io.save_vars(None, folder, vars=each_dtype(), filename="tensors")


def write_killed_save(folder):
    """A save of 2s over 1s that ends, as if killed, once it has moved one file into place."""
    block, replace = fluid.Program().global_block(), os.replace
    pair = [block.create_var(name, [1], "int64", persistable=True) for name in "ab"]

    def save(value):
        for name in "ab":
            _tensor(name).set(np.int64([value]))
        io.save_vars(None, folder, vars=pair)

    save(1)
    if not os.fork():
        with mock.patch("os.replace", lambda a, b: os._exit(0) if b.name == "b" else replace(a, b)):
            save(2)
    os.wait()


def write_conformance(folder):
    sys.path += [str(ROOT / "tests"), str(ROOT / "examples")]
    with contextlib.chdir(folder):
        if not Path("vectors").exists():
            command(["conform", "export", "vectors", "--examples", "1", "--only", *CHECKS])
        reports = ["--json", "report.json", "--junit", "report.xml"]
        command(["conform", "replay", "vectors", "--backend", "reference", "-j0", *reports])
        command(["conform", "--backend", "faulty_backends:LostTail", "-j0", "--only", CHECKS[0]])
        os.rename("conform-failures", "failures")


def main(folder):
    folder.mkdir(exist_ok=True)
    if (folder / "expected.json").exists():
        sys.exit(f"{folder} has been written already.")
    exe = fluid.Executor()
    expected = write_models(folder, exe)
    with fluid.profiler.profiler("CPU", profile_path=folder / "timeline.json"):
        exe.run(feed=feed())
    write_tensors(folder)
    write_killed_save(folder / "killed_save")
    write_conformance(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
