"""Gradients of gradients, against finite differences of what the first gradient gives."""

import numpy as np
import pytest
from reffluid_conformance.recorded.kit import Built, samples_of
from support import lod, started, stored

from reffluid import fluid
from reffluid.core.errors import UnsupportedError
from reffluid.core.record import REGISTRY
from reffluid.fluid import layers
from reffluid.ops.activation import Activation
from reffluid.ops.elementwise import Differentiable
from reffluid.ops.reduction import Reduction
from reffluid.ops.reshaping import Reshaping

STEP = 1e-6
FIRST_ORDER_ONLY = {
    "algebra.distances": "dist",
    "losses.bilinear_tensor_product": "bilinear_tensor_product",
    "losses.cosine_of_short_vectors": "cos_sim",
    "losses.gradients_of_labels": "log_loss|label_smooth",
    "losses.pointwise_losses": "log_loss|bpr_loss",
    "losses.sampled_softmax": "sample_logits",
    "losses.sampled_softmax_with_given_samples": "sample_logits",
    "losses.sampled_softmax_with_two_labels": "sample_logits",
    "losses.similarities": "cos_sim|norm",
    "tensors.clip_by_norm_gradient": "clip_by_norm",
}


def has_gradients(function):
    return not function.no_differences and Built(function).gradient_names


SAMPLES = {
    f"{family}.{name}": function
    for family in ("basics", "tensors", "activations", "losses", "control", "algebra", "selecting")
    for name, function in samples_of(family).items()
    if has_gradients(function)
} | {"arguments.sums_of_arrays": samples_of("arguments")["sums_of_arrays"]}


def with_penalty(name):
    """A sample, a function of all its first gradients, and the gradients of that by source."""
    built = Built(SAMPLES[name], "float64")
    block = built.main.global_block()
    with fluid.program_guard(built.main, built.startup), fluid.unique_name.guard("penalty_"):
        firsts = [block.var(source + "@GRAD") for source in built.gradient_names]
        terms = [layers.reduce_sum(layers.sqrt(1 + layers.square(g - 0.5))) for g in firsts]
        penalty = layers.sums([layers.cast(term, "float64") for term in terms])
        seconds = fluid.gradients(penalty, [block.var(name) for name in built.gradient_names])
    return built, penalty, dict(zip(built.gradient_names, seconds, strict=True))


def assert_is_derivative(gradient, function, start):
    for direction in np.random.RandomState(2).randn(2, *start.shape):
        rise = function(start + STEP * direction) - function(start - STEP * direction)
        want = pytest.approx(rise / (2 * STEP), rel=1e-5, abs=1e-6)
        assert (np.array(gradient) * direction).sum() == want
    function(start)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in FIRST_ORDER_ONLY])
@pytest.mark.parametrize(  # on cpu, a second order falls back to the reference
    "backend", ["reference", pytest.param("cpu", marks=pytest.mark.long)], indirect=True
)
def test_second_gradients_are_derivatives_of_the_first(name, backend):
    built, penalty, seconds = with_penalty(name)
    arrays = built.maker.arrays
    for source, gradient in zip(seconds, built.run(list(seconds.values())), strict=True):

        def penalty_at(value, source=source):
            arrays.update({source: value}) if source in arrays else built.put(source, value)
            return np.array(built.run([penalty])[0]).item()

        start = arrays[source] if source in arrays else built.get(source)
        assert_is_derivative(gradient, penalty_at, start)


@pytest.mark.parametrize("name", FIRST_ORDER_ONLY)
def test_an_op_without_a_second_order_says_so(name, backend):
    built, _, seconds = with_penalty(name)
    message = f"(?s)^({FIRST_ORDER_ONLY[name]}) has no second-order gradient.*Fix"
    with pytest.raises(UnsupportedError, match=message):
        built.run(list(seconds.values()))


def test_whole_families_have_a_second_order():
    families = (Activation, Differentiable, Reduction, Reshaping)
    records = [spec.record_class for spec in REGISTRY.values() if spec.differentiable]
    members = [record for record in records if issubclass(record, families)]
    assert len(members) > 50
    assert [record for record in members if not hasattr(record, "grad_grad")] == []
    assert [r for r in members if getattr(r, "curvature", None) is Activation.curvature] == []


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_gradient_penalty_trains_by_its_derivative(is_sparse, backend):
    ids = fluid.data("ids", [None], "int64")
    x = fluid.embedding(ids, [4, 3], is_sparse=is_sparse, dtype="float64")
    hidden = layers.fc(layers.fc(x, 4, act="tanh"), 3, act="leaky_relu")
    score = layers.fc(hidden * x, 1)
    [by_x] = fluid.gradients(score, x)
    length = layers.sqrt(layers.reduce_sum(by_x**2, 1))
    loss = layers.mean(score) + 10 * layers.mean(layers.square(length - 1))
    measure = fluid.default_main_program().clone()
    _, pairs = fluid.optimizer.SGD(1.0).minimize(loss)
    exe, feed = started(), {"ids": np.array([3, 0, 3])}

    def put(name, value):
        fluid.global_scope().find_var(name).get_tensor().set(value, fluid.CPUPlace())

    rng = np.random.RandomState(0)
    before = {p.name: rng.uniform(-1, 1, p.shape) for p, _ in pairs}
    assert len(before) == 7
    for name, value in before.items():
        put(name, value)
    exe.run(feed=feed)
    steps = {name: value - stored(name) for name, value in before.items()}
    for name, value in before.items():
        put(name, value)
    for name, start in before.items():

        def loss_at(value, name=name):
            put(name, value)
            return exe.run(measure, feed, [loss.name])[0].item()

        assert_is_derivative(steps[name], loss_at, start)


@pytest.mark.parametrize("pool_type", ["sum", "average", "sqrt", "max", "first", "last"])
def test_second_gradients_pass_through_pooling_and_expansion(pool_type, backend):
    x = fluid.data("x", [None, 2], "float64", lod_level=1)
    x.stop_gradient = False
    spread = layers.sequence_expand(layers.sin(layers.sequence_pool(x, pool_type)), x)
    penalty = layers.reduce_sum(layers.square(fluid.gradients(layers.tanh(x * spread), x)[0]))
    [second], exe = fluid.gradients(penalty, x), started()

    def at(rows, fetch=penalty):
        return np.array(exe.run(None, {"x": lod(rows, [2, 0, 3])}, [fetch], return_numpy=False)[0])

    start = np.random.RandomState(0).randn(5, 2)
    assert_is_derivative(at(start, second), lambda rows: at(rows).item(), start)


def test_a_target_gradient_is_differentiated_too(backend):
    x, v = fluid.data("x", [2], "float64"), fluid.data("v", [2], "float64")
    x.stop_gradient = v.stop_gradient = False
    [first] = fluid.gradients(x**3, x, target_gradients=v)
    by_x, by_v = started().run(
        feed={"x": np.array([-1.0, 2.0]), "v": np.array([5.0, 7.0])},
        fetch_list=fluid.gradients(first, [x, v]),
    )
    np.testing.assert_allclose(by_x, [-30, 84])
    np.testing.assert_allclose(by_v, [3, 12])


def test_a_third_order_is_refused(backend):
    x = fluid.data("x", [1], "float64")
    x.stop_gradient = False
    gradient = layers.sin(x)
    for _ in range(3):
        [gradient] = fluid.gradients(gradient, x)
    with pytest.raises(UnsupportedError, match="more than second order"):
        started().run(feed={"x": np.ones(1)}, fetch_list=[gradient])
