"""What a `desc` refuses. tests/samples/script_tools.py compares what it does with Fluid."""

import numpy as np
import pytest

from reffluid import ReffluidError, UnsupportedError, fluid


def test_a_missing_method_is_refused_by_name():
    y = fluid.layers.tanh(fluid.data("x", [2]))
    for holder, name in (y, "set_name"), (y.op, "copy_from"), (y.block, "append_op"):
        assert not hasattr(holder.desc, name)
        with pytest.raises(UnsupportedError, match=rf"Desc\.{name} is not provided"):
            getattr(holder.desc, name)


def test_an_unknown_input_is_refused_and_changes_nothing():
    y = fluid.layers.tanh(fluid.data("x", [2]))
    with pytest.raises(ReffluidError, match="z is not a variable"):
        y.op.desc.set_input("X", ["z"])
    assert y.op.input("X") == ["x"]


@pytest.mark.parametrize("op_type", ["no_such_op", "elementwise_add"])
def test_a_type_that_does_not_fit_is_named_by_the_run(backend, op_type):
    y = fluid.layers.tanh(fluid.data("x", [2]))
    y.op.desc.set_type(op_type)
    with pytest.raises(ReffluidError, match=op_type):
        fluid.Executor(fluid.CPUPlace()).run(feed={"x": np.ones(2, "float32")}, fetch_list=[y])
