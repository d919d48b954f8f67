"""A save that fails or is killed, at any point, leaves the earlier model whole."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from support import ROOT, started, stored

from reffluid import fluid
from reffluid.formats.errors import FileError
from reffluid.formats.folder import STAGING, Folder

EARLIER = {"a": b"earlier a", "inner/b": b"earlier b", "notes": b"not part of the model"}
SAVED = {"a": b"later a", "inner/b": b"later b", "c": b"later c"}
STEPS = "fsync", "link", "replace", "unlink"

KILLED_SAVE = f"""
import itertools, os, signal, sys
from reffluid.formats.folder import Folder

calls = itertools.count()
def deadly(step):
    def call(*args, **kwargs):
        if next(calls) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        return step(*args, **kwargs)
    return call
os.replace, os.unlink = deadly(os.replace), deadly(os.unlink)
Folder(sys.argv[1]).write({{name: [data] for name, data in {SAVED}.items()}})
"""


def write(path, files):
    Folder(path).write({name: [data] for name, data in files.items()})


def contents(path):
    files = filter(os.path.isfile, path.rglob("*"))
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def fail_once(patch, chosen, error):
    """Make the `chosen`-th of all the steps raise."""
    calls = itertools.count()

    def failing(step):
        def call(*args, **kwargs):
            if next(calls) == chosen:
                raise error
            return step(*args, **kwargs)

        return call

    for name in STEPS:
        patch.setattr(os, name, failing(getattr(os, name)))


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "no space"), KeyboardInterrupt()])
def test_a_failure_at_any_step(tmp_path, monkeypatch, error):
    undone = 0
    for step in range(25):
        write(folder := tmp_path / str(step), EARLIER)
        with monkeypatch.context() as patch:
            fail_once(patch, step, error)
            try:
                write(folder, SAVED)
            except (FileError, KeyboardInterrupt) as raised:
                if contents(folder) == EARLIER:
                    undone += 1
                    continue
                assert isinstance(raised, KeyboardInterrupt), "a reported failure must be undone"
        assert contents(folder).items() >= (EARLIER | SAVED).items()
    assert undone >= 12


@pytest.mark.parametrize("step", range(6))
def test_a_kill_at_any_step(tmp_path, step):
    write(tmp_path, EARLIER)
    killed = subprocess.run([sys.executable, "-c", KILLED_SAVE, tmp_path, str(step)], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    with Folder(tmp_path).reading() as folder:
        seen = {name: folder.read(name) for name in folder.names()}
    assert seen == (EARLIER if step < 5 else EARLIER | SAVED)  # step 4 removes the journal
    write(tmp_path, SAVED)
    assert contents(tmp_path) == EARLIER | SAVED


def test_a_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    write(tmp_path, EARLIER)
    write(tmp_path, SAVED)
    assert contents(tmp_path) == EARLIER | SAVED


def test_a_folder_in_the_way_of_a_file(tmp_path):
    write(tmp_path, EARLIER)
    with pytest.raises(FileError, match="inner"):
        write(tmp_path, {"a": b"later a", "inner": b"a file"})
    assert contents(tmp_path) == EARLIER


def journal(existed, version=1):
    return json.dumps({"version": version, "existed": existed})


def test_a_journal_cannot_lead_outside_the_folder(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "model" / STAGING).mkdir(parents=True)
    (tmp_path / "model" / STAGING / "journal").write_text(journal({"../precious": False}))
    with pytest.raises(FileError, match="inside"):
        fluid.io.load_params(None, tmp_path / "model")
    assert (tmp_path / "precious").read_text() == "mine"


def test_a_journal_cannot_plant_a_link_and_follow_it(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (staging := tmp_path / "model" / STAGING).mkdir(parents=True)
    (staging / "0.earlier").symlink_to(tmp_path)
    (staging / "journal").write_text(journal({"link": True, "link/precious": False}))
    with pytest.raises(FileError, match="inside"):
        fluid.io.load_params(None, tmp_path / "model")
    assert (tmp_path / "precious").read_text() == "mine"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (os.mkfifo, "lists no files"),
        (lambda path: path.write_text("[" * 100_000), "lists no files"),
        (lambda path: path.write_text(journal({"\ud800": False})), "inside"),
        (lambda path: path.write_text(journal({"a": False}, 2)), "version 2, .* up to 1"),
    ],
)
def test_a_journal_that_cannot_be_read_changes_nothing(tmp_path, make, message):
    write(tmp_path, EARLIER)
    (tmp_path / STAGING).mkdir()
    make(tmp_path / STAGING / "journal")
    with pytest.raises(FileError, match=message):
        fluid.io.load_params(None, tmp_path)
    assert contents(tmp_path).items() >= EARLIER.items()


@pytest.mark.parametrize("name", ["w" * 256, "词" * 86, "w/" * 600 + "w", "c/d"])
def test_a_name_that_no_file_can_have_leaves_the_folder_usable(tmp_path, name):
    write(tmp_path, EARLIER)
    with pytest.raises(FileError):
        write(tmp_path, {**SAVED, name: b"later"})
    assert contents(tmp_path) == EARLIER


def test_a_save_replaces_a_link_and_not_what_it_leads_to(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "a").symlink_to(tmp_path / "precious")
    write(tmp_path / "model", {"a": b"later a"})
    assert contents(tmp_path) == {"precious": b"mine", "model/a": b"later a"}


def test_a_load_waits_for_a_running_save(tmp_path):
    write(tmp_path, EARLIER)
    seen = []

    def load():
        with Folder(tmp_path).reading() as folder:
            seen.append(folder.read("a"))

    def pieces():
        loader.start()
        loader.join(0.2)
        yield b"later a"

    loader = threading.Thread(target=load)
    Folder(tmp_path).write({"a": pieces()})
    loader.join()
    assert seen == [b"later a"]


@pytest.mark.parametrize("kind", ["params", "inference model", "checkpoint"])
def test_each_kind_of_save_is_undone(backend, tmp_path, monkeypatch, kind):
    out, exe = fluid.layers.fc(fluid.data("x", [None, 2]), 2), started()
    save = {
        "params": lambda: fluid.io.save_params(exe, tmp_path),
        "inference model": lambda: fluid.io.save_inference_model(tmp_path, "x", out, exe),
        "checkpoint": lambda: fluid.save(fluid.default_main_program(), tmp_path / "c"),
    }[kind]
    save()
    earlier, replace = contents(tmp_path), os.replace
    for name in "fc_0.w_0", "fc_0.b_0":
        fluid.global_scope().find_var(name).get_tensor().set(stored(name) + 1)

    def fail_at_the_last_file(source, target):
        if source.name == f"{len(earlier) - 1}.new":
            raise OSError(errno.EIO, "the disk failed")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_at_the_last_file)
    with pytest.raises(FileError, match="the disk failed"):
        save()
    assert contents(tmp_path) == earlier


def test_kills_at_random_moments():
    script = [sys.executable, ROOT / "tests/fuzz/kills.py", "--kills", "1"]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0 and "7 of 7 kills left one whole model" in done.stdout
