"""What the recorded samples of the layers' arguments cannot show."""

import numpy as np
import pytest
from support import started, stored

from reffluid import ReffluidError, fluid
from reffluid.fluid import layers


def test_a_shared_normalised_weight_starts_as_its_initializer_says():
    x, first = fluid.data("x", [2, 2]), np.float32([[3, 0], [4, 2]])
    attr = fluid.WeightNormParamAttr(-1, "w", fluid.initializer.NumpyArrayInitializer(first))
    once = layers.fc(x, 2, param_attr=attr, bias_attr=False)
    twice = layers.fc(once, 2, param_attr=attr, bias_attr=False)
    [got] = started().run(feed={"x": np.eye(2, dtype="float32")}, fetch_list=[twice])
    np.testing.assert_allclose(got, first @ first, rtol=1e-6)
    np.testing.assert_allclose(stored("w_g"), [[5, 2]], rtol=1e-6)


def test_a_sum_of_a_tensor_and_an_array_is_refused():
    x = fluid.data("x", [2])
    with pytest.raises(ReffluidError, match="cannot mix tensors with tensor arrays"):
        layers.sums([x, layers.array_write(x, layers.zeros([1], "int64"))])


def test_normalised_weights_are_listed(monkeypatch):
    monkeypatch.setattr(fluid.WeightNormParamAttr, "params_with_weight_norm", listed := [])
    x, first = fluid.data("x", [2, 2]), np.float32([[3, 0], [4, 2]])
    attr = fluid.WeightNormParamAttr(-1, "w", fluid.initializer.NumpyArrayInitializer(first))
    layers.fc(x, 2, param_attr=attr)
    [got] = started().run(feed={"x": first}, fetch_list=listed)
    np.testing.assert_allclose(got, first, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "text"), [("int64", "3.5"), ("float32", "one")])
def test_a_constant_from_text_must_spell_a_number(dtype, text):
    with pytest.raises(ReffluidError, match=f"does not spell a number of type {dtype}"):
        layers.fill_constant([1], dtype, text)


def test_an_input_reshaped_in_place_gives_later_layers_its_new_shape(backend):
    x = layers.data("x", [4])
    pairs = layers.reshape(x, [-1, 2], inplace=True)
    fetches = [layers.fc(pairs, 3), layers.scale(x)]
    out, seen = started().run(feed={"x": np.ones((3, 4), "float32")}, fetch_list=fetches)
    assert (pairs.shape, out.shape, seen.shape) == ((-1, 2), (6, 3), (6, 2))
