"""Mistakes and odd batches neither slow later runs down nor push them off the C backend."""

import numpy as np
import pytest
from reffluid_accel.compiler import backend as compiling
from support import reporting

import reffluid
from reffluid import fluid


def test_sizes_that_never_fit_are_compiled_for_only_a_few_times(monkeypatch):
    calls, decide = [], compiling.decide
    monkeypatch.setattr(compiling, "decide", lambda *given: calls.append(given) or decide(*given))
    total, exe = fluid.data("x", [None, 2]) + fluid.data("y", [None, 2]), fluid.Executor()

    def add(x_rows, y_rows):
        feed = {"x": np.ones((x_rows, 2), "f"), "y": np.ones((y_rows, 2), "f")}
        return exe.run(feed=feed, fetch_list=[total])[0]

    for _ in range(30):
        with pytest.raises(reffluid.ShapeError):
            add(2, 3)
    assert len(calls) == compiling.MOST_WASTED
    with reporting() as report:
        assert (add(3, 3) == 2).all()
    assert not report.fallbacks


def test_inputs_of_ever_new_widths_end_up_on_the_reference():
    doubled, exe = fluid.layers.data("x", [1]) * 2, fluid.Executor()
    for width in range(1, compiling.MOST_DECISIONS + 2):
        with reporting() as report:
            [got] = exe.run(feed={"x": np.ones((2, width), "f")}, fetch_list=[doubled])
        np.testing.assert_array_equal(got, np.full((2, width), 2))
        assert bool(report.fallbacks) == (width > compiling.MOST_DECISIONS)
