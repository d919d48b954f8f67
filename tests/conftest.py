import shlex
import signal
import sys

import pytest
from conformkit import Ended
from support import BACKENDS, fresh_state

import reffluid
from reffluid.cli import main

reffluid.install_as_paddle()
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it


def pytest_ignore_collect(collection_path):
    """The scripts of the make targets would be imported in the search for doctests."""
    return (
        collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    ) or None


@pytest.fixture(autouse=True)
def _fresh_programs(monkeypatch):
    monkeypatch.delenv("REFFLUID_BACKEND", raising=False)
    with fresh_state():
        yield


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch):
    """Runs the test once per backend; every Executor made in it uses that one."""
    monkeypatch.setenv("REFFLUID_BACKEND", request.param)
    return request.param


@pytest.fixture
def conform(capsys, tmp_path, monkeypatch):
    """Runs `reffluid conform`, with its arguments as a shell has them, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(arguments):
        status = main(["conform", *shlex.split(arguments)])
        return Ended(status, *capsys.readouterr())

    return run
