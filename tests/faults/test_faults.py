"""`make faults` is too slow for every commit, so this only keeps its faults able to be planted."""

import pytest
from known_faults import FAULTS
from support import ROOT


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_fault_still_applies(fault):
    source = (ROOT / fault.path).read_text()
    assert fault.planted_in(source) != source
