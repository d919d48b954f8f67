"""The reported bugs, each a program that checks itself, run as a user would run it."""

import pytest
from support import ROOT, command

CASES = ROOT / "conformance" / "cases"


@pytest.mark.parametrize("case", sorted(CASES.glob("*/*.py")), ids=lambda path: path.stem)
def test_case_passes(case, backend):
    done = command("run", "--backend", backend, case, PYTHONPATH=str(CASES))
    assert done.returncode == 0, done.stderr
