"""Scatters, sorts, crops and the like: what they refuse, and that they leave a loop in one plan."""

import numpy as np
import pytest
from support import on_both, started

from reffluid import DTypeError, ProgramError, RangeError, ShapeError, fluid

L = fluid.layers

REFUSED = [
    (ProgramError, "no bound", lambda x: L.clamp(x)),
    (RangeError, "above max", lambda x: L.clamp(x, 1.0, 0.0)),
    (ShapeError, "transposes a matrix", lambda x: L.t(L.unsqueeze(x, 0))),
    (ShapeError, "no axis 2", lambda x: L.logsumexp(x, 2)),
    (ShapeError, "axis 1 does not have size 3", lambda x: L.cross(x, x, 1)),
    (ShapeError, "same axis", lambda x: L.trace(x, 0, 1, -1)),
    (ShapeError, "one axis twice", lambda x: L.flip(x, [1, -1])),
    (ShapeError, "2 shifts for 1 axes", lambda x: L.roll(x, [1, 2])),
    (ShapeError, "does not lie within", lambda x: L.crop(x, [-1, 2], [0, 3])),
    (ShapeError, "1 sizes", lambda x: L.crop_tensor(x, [2])),
    (ShapeError, "cannot be tiled", lambda x: L.expand_as(x, x[:, :3])),
    (ShapeError, "cannot have shape", lambda x: L.eye(-2)),
    (ShapeError, "batch_shape", lambda x: L.eye(2, batch_shape=[-1])),
    (DTypeError, "cannot be float32", lambda x: L.unique(x[0], "float32")),
    (RangeError, "no shard 3", lambda x: L.shard_index(L.argmax(x), 20, 3, 3)),
    (RangeError, "from 5 to below 5", lambda x: L.randint(5, 5)),
    (RangeError, "cannot draw int32", lambda x: L.randint(2**40, dtype="int32")),
    (RangeError, "0 numbers", lambda x: L.randperm(0)),
    (ProgramError, "device cannot be 'tpu'", lambda x: L.full_like(x, 1, device="tpu")),
    (ProgramError, "must be a Variable", lambda x: L.rank(np.ones(2))),
]


@pytest.mark.parametrize(("error", "cause", "build"), REFUSED, ids=[row[1] for row in REFUSED])
def test_a_mistake_is_refused_where_it_is_made(error, cause, build):
    with pytest.raises(error, match=f"(?s){cause}.*test_tensor_operations.py.*Fix"):
        build(fluid.data("x", [None, 4]))


def test_logsumexp_holds_at_any_size(backend):
    rows = np.float32([[1e4, 1e4], [-1e4, -np.inf], [-np.inf, -np.inf], [np.inf, 0]])
    [got] = started().run(feed={"x": rows}, fetch_list=[L.logsumexp(fluid.data("x", [4, 2]), 1)])
    np.testing.assert_allclose(got, np.logaddexp(*rows.T), 1e-6)


def test_a_flat_roll_keeps_sizes_that_only_a_run_knows(backend):
    rolled, x = L.roll(fluid.data("x", [None, None, 2]), 3), np.float32(np.arange(12))
    [got] = started().run(feed={"x": x.reshape(2, 3, 2)}, fetch_list=[rolled])
    assert rolled.shape == (-1, -1, 2)
    np.testing.assert_array_equal(got, np.roll(x, 3).reshape(2, 3, 2), strict=True)


def test_without_a_seed_each_run_draws_anew(backend):
    drawn, exe = [L.randint(-3, 3, [600]), L.randperm(600)], started()
    (integers, order), again = exe.run(fetch_list=drawn), exe.run(fetch_list=drawn)
    assert set(integers) == set(range(-3, 3)) and sorted(order) == list(range(600))
    assert (integers != again[0]).any() and (order != again[1]).any()


def best_rows(x, count):
    """With repeats, as a rule."""
    return L.argmax(L.expand(L.t(x), [count, 1]), 1)


def ranks(x):
    values, order = L.argsort(x)
    values.stop_gradient = False
    return values + L.index_sample(x, order)


TURNS = {
    "one row": lambda x, i: L.scatter(x, i, L.gather(x, i * 0) * 2),
    "last update": lambda x, i: L.scatter(x, best_rows(x, 2), L.expand(L.exp(x[:4]), [2, 1])),
    "summed updates": lambda x, i: L.scatter(x, best_rows(x, 1), x[:4], overwrite=False),
    "coordinates": lambda x, i: L.scatter_nd_add(x, L.unsqueeze(best_rows(x, 1), 1), x[1:]),
    "columns": lambda x, i: x * L.index_select(x, i, 1),
    "ranks": lambda x, i: ranks(x),
    "rotation": lambda x, i: L.roll(x, 3) + L.flip(x, [0]),
    "distance": lambda x, i: x / L.dist(x, x[0], 3) + L.trace(x, -1),
    "grids": lambda x, i: x + L.sums(L.meshgrid([x[:, 0], L.linspace(0, x[0, 0], 4, "float32")])),
    "identity": lambda x, i: L.matmul(L.tril(x), L.eye(4) + L.diag(L.arange(1, 5))),
    "verdicts": lambda x, i: x + L.cast(L.has_nan(L.log(x)), "float32") / L.size(x),
}
"""Each takes and gives [5, 4], and mixes its rows."""


@pytest.mark.parametrize("turn", TURNS)
def test_a_while_loop_and_its_gradient_stay_native(turn, monkeypatch):
    def build():
        w, turns = L.create_parameter([5, 4], "float32"), fluid.data("turns", [1], "int64")
        _, out = L.while_loop(
            lambda i, x: i < turns,
            lambda i, x: [i + 1, L.reshape(L.tanh(TURNS[turn](x, i) + w), [5, 4])],
            [L.zeros([1], "int64"), w * 2],
        )
        return [out, *fluid.gradients(L.reduce_sum(L.sin(out)), [w])]

    report = on_both(build, [{"turns": np.array([count])} for count in (3, 0, 4)], monkeypatch)
    assert not report.fallbacks


def test_a_range_as_long_as_the_batch_does_not_split_a_plan(monkeypatch):
    def build():
        x = fluid.data("x", [None, 2])
        return [L.elementwise_mul(L.tanh(x), L.arange(0, L.shape(x)[0]), axis=0)]

    report = on_both(build, [{"x": np.ones((rows, 2), "float32")} for rows in (3, 5)], monkeypatch)
    assert not report.fallbacks and len(report.compiled) == 1
