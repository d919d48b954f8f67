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
