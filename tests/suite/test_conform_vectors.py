"""Exported vectors, and the judging of someone's results for them."""

import json
import math
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from conformkit import TANH
from reffluid_conformance.judging import compare_values
from reffluid_conformance.vectors.files import read_values, write_values
from support import ROOT

from reffluid.core.values import TensorArray, dense, ragged

VERSION_1 = ROOT / "tests/released/1/vectors"
"""Never remade: every later release must read it."""

CASE = f"cases/{TANH}/1"


@pytest.fixture
def copies(conform):
    """The vectors, and right results for them: the expected files are laid out as results are."""
    for name in ("vectors", "results"):
        shutil.copytree(VERSION_1, name)


def test_version_1_still_opens(conform, backend):
    assert conform(f"replay {VERSION_1} -j0").tally == "5 passed, 0 failed, 0 skipped"
    assert conform(f"check {VERSION_1} {VERSION_1}").tally == "5 passed, 0 failed, 0 skipped"


def test_exported_cases_mean_the_same_once_read(conform):
    chosen = "op/gelu/float32 op/adam/float32 op/dropout/float32 op/mul/rejects program/mixed"
    assert conform(f"export out --examples 1 --largest 32 --only {chosen}").status == 0
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert manifest["tolerances"]["float32"].keys() == {"value", "gradient"}
    ended = conform("replay out --backend reference -j0")
    assert ended.tally == f"{len(manifest['checks'])} passed, 0 failed, 0 skipped"
    assert "not empty" in conform("export out").err


def test_results_from_an_implementation_that_knows_only_the_format(conform):
    conform(f"export out --only {TANH}")
    for folder in json.loads(Path("out/manifest.json").read_text())["checks"][TANH]:
        record, at = Path("out", folder, "1.feeds").read_bytes(), 12
        for _ in range(struct.unpack_from("<Q", record, 4)[0]):
            at += 8 + struct.unpack_from("<Q", record, at)[0]
        at += 8 + struct.unpack_from("<i", record, at + 4)[0]
        elements = [
            struct.pack("<f", math.tanh(x)) for (x,) in struct.iter_unpack("<f", record[at:])
        ]
        Path("mine", folder).mkdir(parents=True)
        Path("mine", folder, "1.fetched").write_bytes(record[:at] + b"".join(elements))
    assert conform("check out mine").tally == "1 passed, 0 failed, 0 skipped"


def rewrite(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


@pytest.mark.parametrize(
    ("path", "change", "cause"),
    [
        (f"results/{CASE}/1.fetched", lambda b: b[:-4] + struct.pack("<f", 9), "got 9.0"),
        (f"results/{CASE}/1.fetched", lambda b: b[:-1], "cut short"),
        (f"results/{CASE}/1.fetched", lambda b: b + b, "goes on for"),
        (f"vectors/{CASE}/program.pb", lambda b: b[:-9], "program.pb is damaged"),
        (f"vectors/{CASE}/1.feeds", lambda b: b"", "1.feeds is empty"),
        (f"vectors/{CASE}/case.json", lambda b: b[:-9], "case.json is damaged"),
        (f"vectors/{CASE}/case.json", lambda b: b.replace(b"runs", b"nuns"), "no field 'runs'"),
        (f"vectors/{CASE}/case.json", lambda b: b.replace(b"input0", b"x"), "does not declare"),
    ],
)
def test_a_wrong_or_damaged_file_fails_its_check(conform, copies, path, change, cause):
    rewrite(path, change)
    ended = conform("check vectors results")
    assert (ended.status, ended.tally) == (1, "4 passed, 1 failed, 0 skipped")
    assert cause in ended.out
    assert "Traceback" not in ended.out
    assert conform(ended.command()).tally == "0 passed, 1 failed, 0 skipped"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda b: b.replace(b'"version": 1', b'"version": 2'), "has format version 2"),
        (lambda b: b.replace(b'"version": 1', b'"version": "one"'), "is damaged"),
        (lambda b: b"[]", "is damaged"),
        (lambda b: b"\xff" + b, "is damaged"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(conform, copies, change, cause):
    rewrite("vectors/manifest.json", change)
    ended = conform("check vectors results")
    assert (ended.status, len(ended.err.splitlines())) == (2, 2)
    assert cause in ended.err


def test_missing_results_fail_and_unsupported_ones_are_skipped(conform, copies):
    assert "absent is not a folder" in conform("check vectors absent").err
    Path(f"results/{CASE}/1.fetched").unlink()
    assert "1.fetched cannot be read" in conform("check vectors results").out
    shutil.rmtree(f"results/{CASE}")
    assert f"{CASE} is missing" in conform("check vectors results").out
    Path(f"results/{CASE}").mkdir()
    Path(f"results/{CASE}/1.error").write_text("UnsupportedError\r\nno such rank\r\n")
    ended = conform("check vectors results")
    assert (ended.status, ended.tally) == (0, "4 passed, 0 failed, 1 skipped")


@pytest.mark.parametrize(("text", "status"), [("", 0), ("RangeError", 1), (None, 1)])
def test_an_expected_error(conform, copies, text, status):
    error = Path("results/cases/op/mul/rejects/depths_differ/1/1.error")
    error.unlink()
    if text is not None:
        error.write_text(text)
    assert conform("check vectors results").status == status


def test_tensor_arrays_keep_their_gaps(tmp_path):
    rows = ragged([[1.0], [], [np.nan]])
    values = {"array": TensorArray(rows.type).write(2, rows).write(0, rows), "last": dense([True])}
    write_values(tmp_path / "file", values.values())
    read = read_values(tmp_path / "file", list(values), ["array"])
    assert [d for name in values for d in compare_values(name, read[name], values[name])] == []
