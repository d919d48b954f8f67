"""Each sample against what Fluid 1.8.5 gave for it, and against finite differences."""

import functools
import json

import numpy as np
import pytest
from samplekit import Built, families, recording_path, samples_of

SAMPLES = [
    pytest.param(family, name, function, id=f"{family}.{name}")
    for family in families()
    for name, function in samples_of(family).items()
]
each_sample = pytest.mark.parametrize(("family", "name", "function"), SAMPLES)


@functools.cache
def recordings(family):
    return json.loads(recording_path(family).read_text())


def assert_same_tensors(got, want, what):
    assert len(got) == len(want), what
    for key in want if isinstance(want, dict) else range(len(want)):
        assert got[key][:2] == want[key][:2], f"dtype and shape of {what}[{key}]"
        tolerance = {"rtol": 1e-4, "atol": 2e-5} if "float" in want[key][0] else {"rtol": 0}
        np.testing.assert_allclose(got[key][2], want[key][2], err_msg=f"{what}[{key}]", **tolerance)


def assert_same(got, want, skipped=()):
    for aspect in sorted(want.keys() - set(skipped)):
        if aspect in ("outputs", "gradients", "state"):
            assert_same_tensors(got[aspect], want[aspect], aspect)
        elif aspect == "shapes":  # we may know a size that Fluid leaves open, but not the reverse
            for ours, theirs in zip(got[aspect], want[aspect], strict=True):
                assert len(ours) == len(theirs), (ours, theirs)
                assert all(n in (-1, m) for m, n in zip(ours, theirs, strict=True)), (ours, theirs)
        else:
            assert got[aspect] == want[aspect], aspect


@each_sample
def test_agrees_with_fluid_and_the_reference(family, name, function, backend, monkeypatch):
    got = Built(function).observe()
    if not function.options["not_in_fluid"]:
        assert_same(got, recordings(family)[name], function.options["fluid_wrong"])
    monkeypatch.setenv("REFFLUID_BACKEND", "reference")
    assert_same(got, Built(function).observe())


@each_sample
def test_gradients_are_derivatives(family, name, function, backend):
    built = Built(function, "float64")
    if function.options["no_differences"] or not built.gradient_names:
        assert built.observe()["outputs"], "the sample must at least run in float64"
        return
    gradients = built.run([source + "@GRAD" for source in built.gradient_names])
    rng, step, arrays = np.random.RandomState(2), 1e-6, built.maker.arrays

    def loss_at(source, value):
        arrays.update({source: value}) if source in arrays else built.put(source, value)
        return np.array(built.run([built.loss])[0]).item()

    for source, gradient in zip(built.gradient_names, gradients, strict=True):
        start = arrays[source] if source in arrays else built.get(source)
        for direction in rng.randn(2, *start.shape):
            rise = loss_at(source, start + step * direction) - loss_at(
                source, start - step * direction
            )
            want = pytest.approx(rise / (2 * step), rel=1e-5, abs=1e-6)
            assert (np.array(gradient) * direction).sum() == want, source
        loss_at(source, start)
