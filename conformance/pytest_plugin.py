"""The options of `pytest --pyargs reffluid_conformance.test_checks`.

Every pytest run beside reffluid loads this module, so it imports nothing of ours.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("reffluid", "reffluid's conformance suite; see `reffluid conform -h`")
    group.addoption("--conform-backend", metavar="NAME", default="cpu")
    group.addoption("--conform-only", metavar="PATTERN", action="append", default=[])
    group.addoption("--conform-profile", choices=["quick", "deep"], default="quick")
    group.addoption("--conform-seed", metavar="N", type=int, default=0)
    group.addoption("--conform-expected-failures", metavar="FILE", type=Path)
