import pytest
from support import BACKENDS, fresh_state

import reffluid

reffluid.install_as_paddle()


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
