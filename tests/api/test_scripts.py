"""Whole scripts give the losses, predictions and parameters that they gave on Fluid 1.8.5."""

import json

import numpy as np
import pytest
import scriptkit

SCRIPTS = [
    (family, name) for family in scriptkit.families() for name in scriptkit.scripts_of(family)
]


@pytest.mark.parametrize(("family", "name"), SCRIPTS)
def test_script_matches_fluid(backend, family, name, tmp_path, monkeypatch):
    monkeypatch.setenv("CPU_NUM", scriptkit.CPU_NUM)
    recorded = json.loads(scriptkit.recording_path(family).read_text())[name]
    observed = scriptkit.observe(scriptkit.scripts_of(family)[name], tmp_path)
    assert observed.keys() == recorded.keys()
    for key, (shape, values) in recorded.items():
        expected = np.reshape(values, shape)
        np.testing.assert_allclose(observed[key], expected, 2e-4, 2e-5, err_msg=key, strict=True)
