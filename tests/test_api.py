"""The names that real Fluid code uses exist, with Fluid's signatures."""

import json

import pytest
from api import apikit

RECORDED = json.loads(apikit.SIGNATURES.read_text())


def test_the_recording_covers_the_tiers():
    assert list(RECORDED) == apikit.tier_names()


@pytest.mark.parametrize("name", RECORDED)
def test_name_exists_with_fluids_signature(name):
    found = apikit.look_up(name)
    if name == "fluid.framework.Parameter":  # code tests for it, and leaves making it to layers
        assert issubclass(found, apikit.look_up("fluid.Variable"))
    elif RECORDED[name] not in (None, "self, *, **"):  # in C++, or passed on unseen
        assert apikit.signature_of(found) == RECORDED[name]
