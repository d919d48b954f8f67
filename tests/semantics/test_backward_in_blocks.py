"""A loss that is built inside a branch or a loop can be differentiated and minimized there."""

import numpy as np
import pytest
from support import started, stored

from reffluid import fluid

L = fluid.layers
ROWS = np.float32([1.0, -2.0])


@pytest.mark.parametrize("first", [True, False])
def test_each_branch_minimizes_its_own_loss(backend, first):
    w, x = L.create_parameter([2], "float32", name="w"), fluid.data("x", [2])
    shared = w * x

    def branch(function, rate):
        loss = L.reduce_sum(function(shared))
        fluid.optimizer.SGD(rate).minimize(loss)
        return loss

    choice = fluid.data("first", [1], "bool")
    loss = L.cond(choice, lambda: branch(L.square, 0.1), lambda: branch(L.exp, 0.2))
    testing, exe = fluid.default_main_program().clone(for_test=True), started()
    feed = {"x": ROWS, "first": [first]}
    for _ in range(2):
        old = stored("w")
        y = old * ROWS
        want, step = ((y * y).sum(), 0.1 * 2 * y) if first else (np.exp(y).sum(), 0.2 * np.exp(y))
        np.testing.assert_allclose(exe.run(testing, feed, [loss])[0], want, 1e-5)
        np.testing.assert_allclose(exe.run(feed=feed, fetch_list=[loss])[0], want, 1e-5)
        np.testing.assert_allclose(stored("w"), old - step * ROWS, 1e-5, 1e-6)


def test_gradient_descent_within_a_loop(backend):
    point, i = L.assign(fluid.data("x", [2])), L.zeros([1], "int64")
    more = i < 3
    with L.While(more).block():
        here = L.assign(point)
        [slope] = fluid.gradients(L.reduce_sum(L.square(here)), here)
        L.assign(here - 0.25 * slope, point)
        L.assign(L.increment(i) < 3, more)
    np.testing.assert_allclose(started().run(feed={"x": ROWS}, fetch_list=[point])[0], ROWS / 8)


def test_training_within_a_loop(backend):
    w, i = L.create_parameter([2], "float32", name="w"), L.zeros([1], "int64")
    more = i < 3
    with L.While(more).block():
        fluid.optimizer.SGD(0.25).minimize(L.reduce_sum(L.square(w)))
        L.assign(L.increment(i) < 3, more)
    exe = started()
    old = stored("w")
    exe.run()
    np.testing.assert_allclose(stored("w"), old / 8, 1e-6)
