"""Gives the examples in docstrings their short names."""

import numpy as np
import pytest

from reffluid.core.values import dense, ragged


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, dense=dense, ragged=ragged)
