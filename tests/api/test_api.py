"""Fluid's names exist with its signatures, and its ops' attributes with its defaults."""

import json
from dataclasses import MISSING

import pytest
from api import apikit

from reffluid import UnsupportedError, fluid
from reffluid.core.record import REGISTRY
from reffluid.formats.surplus import is_inert

RECORDED = json.loads(apikit.SIGNATURES.read_text())
LAYERS = json.loads(apikit.LAYERS.read_text())
ATTRIBUTES = json.loads(apikit.ATTRIBUTES.read_text())


def is_out_of_scope(name):
    try:
        apikit.look_up(name)
    except UnsupportedError as error:
        return "object detection is out of reffluid's scope" in str(error)
    return False


OUT_OF_SCOPE = set(filter(is_out_of_scope, LAYERS))
IN_SCOPE = RECORDED | {name: LAYERS[name] for name in LAYERS if name not in OUT_OF_SCOPE}


def test_the_recording_covers_the_tiers():
    assert list(RECORDED) == apikit.tier_names()


def test_only_the_layers_for_detection_are_out_of_scope():
    assert sum(name.count(".") == 2 for name in LAYERS) == 355
    assert len(OUT_OF_SCOPE) == 34
    assert not any(hasattr(fluid.layers, name.rpartition(".")[2]) for name in OUT_OF_SCOPE)


@pytest.mark.parametrize("name", IN_SCOPE)
def test_name_exists_with_fluids_signature(name):
    found = apikit.look_up(name)
    if name == "fluid.framework.Parameter":  # code tests for it, and leaves making it to layers
        assert issubclass(found, apikit.look_up("fluid.Variable"))
    elif name.endswith(("Categorical.sample", "MultivariateNormalDiag.sample")):
        assert apikit.signature_of(found) == "self, *, **"  # to say clearly that there is none
    elif IN_SCOPE[name] not in (None, "self, *, **"):  # in C++, or passed on unseen
        assert apikit.signature_of(found) == IN_SCOPE[name]


def means_the_same(ours, theirs):
    """An op for any number of axes leaves its lists empty, and reads NCHW as channels first."""
    if ours is MISSING:  # its absence is refused by name
        return True
    if ours == () or (ours, theirs) == ("NCHW", "NCDHW"):
        return theirs in ("NCDHW", []) or set(theirs) in ({0}, {1})
    if isinstance(theirs, float):
        return ours == pytest.approx(theirs, abs=0, rel=1e-6)
    return (list(ours) if isinstance(ours, tuple) else ours) == theirs


def test_each_attribute_has_fluids_default_or_does_nothing_at_it():
    """Fluid saves every attribute, and an older Fluid none of those that came later."""
    wrong = [
        f"{op_type}.{name}"
        for op_type in REGISTRY.keys() & ATTRIBUTES.keys()
        for name, default in ATTRIBUTES[op_type].items()
        if not (
            means_the_same(field.default, default)
            if (field := REGISTRY[op_type].attributes.get(name))
            else is_inert(op_type, name, default)
        )
    ]
    assert not wrong
