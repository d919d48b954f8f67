"""What the optimizer samples cannot say: sparse forms, failures, averages, and bad input."""

import numpy as np
import pytest
from support import fresh_state, started, stored

from reffluid import fluid
from reffluid.core.errors import ProgramError, RangeError, ShapeError, UnsupportedError
from reffluid.fluid import clip, layers, optimizer, regularizer

OPTIMIZERS = {
    "sgd": lambda **options: optimizer.SGD(0.1, **options),
    "momentum": lambda **options: optimizer.Momentum(0.1, 0.9, **options),
    "nesterov": lambda **options: optimizer.Momentum(0.1, 0.9, use_nesterov=True, **options),
    "lars": lambda **options: optimizer.LarsMomentum(0.1, 0.9, 0.5, **options),
    "adagrad": lambda **options: optimizer.Adagrad(0.1, **options),
    "decayed_adagrad": lambda **options: optimizer.DecayedAdagrad(0.1, **options),
    "adadelta": lambda **options: optimizer.Adadelta(0.1, 0.01, **options),
    "rmsprop": lambda **options: optimizer.RMSProp(0.1, momentum=0.5, **options),
    "centered": lambda **options: optimizer.RMSProp(0.1, centered=True, **options),
    "ftrl": lambda **options: optimizer.Ftrl(0.1, 0.01, 0.01, **options),
    "adam": lambda **options: optimizer.Adam(0.1, **options),
    "adamax": lambda **options: optimizer.Adamax(0.1, **options),
    "lamb": lambda **options: optimizer.Lamb(0.1, **options),
    "lookahead": lambda **options: optimizer.LookaheadOptimizer(optimizer.SGD(0.1, **options), k=2),
}
each_optimizer = pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)

# Descending and distinct, then repeated, then none at all. Row 4 is never looked up.
BATCHES = [[3, 2, 1, 0], [1, 1, 3], [], [2]]
TABLE = np.linspace(-1.0, -2.8, 10).reshape(5, 2)


def embedding_loss(is_sparse=False, dtype="float32"):
    attr = fluid.ParamAttr("table", fluid.initializer.NumpyArrayInitializer(TABLE))
    ids = fluid.data("ids", [None], "int64")
    return layers.reduce_sum(
        layers.square(fluid.embedding(ids, [5, 2], is_sparse, param_attr=attr, dtype=dtype))
    )


def step(exe, ids, program=None, fetch_list=None):
    return exe.run(program, {"ids": np.array(ids, "int64")}, fetch_list)


def state():
    variables = fluid.default_startup_program().list_vars()
    return {variable.name: stored(variable.name) for variable in variables}


def trained_state(make, is_sparse, dtype="float32"):
    with fresh_state():
        make().minimize(embedding_loss(is_sparse, dtype))
        exe = started()
        for ids in BATCHES:
            step(exe, ids)
        return state()


def assert_same_state(got, want, tolerance=0.0):
    assert got.keys() == want.keys()
    for name in want:
        assert got[name].dtype == want[name].dtype, name
        np.testing.assert_allclose(got[name], want[name], tolerance, tolerance, False, name)


def counting_parameter(dtype="float32"):
    """A parameter `w` that training takes from 10 through 11, 12, ..."""
    w = layers.create_parameter([1], dtype, "w", default_initializer=fluid.initializer.Constant(10))
    optimizer.SGD(1.0).minimize(-layers.reduce_sum(w))


@each_optimizer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sparse_gradient_acts_as_its_dense_form(make, dtype, backend):
    sparse = trained_state(make, True, dtype)
    assert_same_state(sparse, trained_state(make, False, dtype), 1e-5)
    assert sparse["table"].dtype == sparse["learning_rate_0"].dtype == dtype
    assert (abs(sparse["table"] - TABLE)[:4] > 1e-4).all()


@pytest.mark.parametrize(
    "options",
    [
        {"regularization": regularizer.L1Decay(0.1)},
        {"regularization": regularizer.L2Decay(0.1)},
        {"grad_clip": clip.GradientClipByValue(1.0)},
        {"grad_clip": clip.GradientClipByNorm(1.0)},
        {"grad_clip": clip.GradientClipByGlobalNorm(1.0)},
    ],
    ids=lambda options: type(*options.values()).__name__,
)
def test_sparse_gradients_are_clipped_and_regularized_as_dense_ones(options, backend):
    def make():
        return optimizer.Momentum(0.1, 0.9, **options)

    sparse = trained_state(make, True)
    assert_same_state(sparse, trained_state(make, False), 1e-5)
    assert not np.allclose(sparse["table"], trained_state(OPTIMIZERS["momentum"], True)["table"])


@pytest.mark.parametrize(
    "grad_clip",
    [
        None,
        clip.GradientClipByValue(1),
        clip.GradientClipByNorm(1),
        clip.GradientClipByGlobalNorm(1),
    ],
    ids=lambda grad_clip: type(grad_clip).__name__,
)
@pytest.mark.parametrize("lazy_mode", [False, True])
def test_only_lazy_adam_freezes_rows_that_were_not_looked_up(lazy_mode, grad_clip, backend):
    adam = optimizer.Adam(0.1, lazy_mode=lazy_mode, grad_clip=grad_clip)
    adam.minimize(embedding_loss(is_sparse=True))
    exe = started()
    step(exe, [0, 1])
    before = state()
    step(exe, [1])
    for name in ("table", "table_moment1_0", "table_moment2_0"):
        assert (stored(name)[0] == before[name][0]).all() == lazy_mode
        assert (stored(name)[1] != before[name][1]).all()


@each_optimizer
def test_a_failed_run_changes_no_parameter_and_no_state(make, backend):
    loss = embedding_loss(is_sparse=True)
    layers.piecewise_decay([1], [0.1, 0.2])
    make().minimize(loss)
    optimizer.ModelAverage(0.5, 1, 2)
    optimizer.ExponentialMovingAverage().update()
    layers.gather(loss, fluid.data("ids", [None], "int64"))  # runs last, and accepts only id 0
    exe = started()
    step(exe, [0])
    before = state()
    with pytest.raises(RangeError):
        step(exe, [1])
    assert_same_state(state(), before)


@each_optimizer
def test_a_test_program_changes_no_parameter_and_no_state(make, backend):
    loss = embedding_loss()
    layers.exponential_decay(0.1, 1, 0.5)
    make(
        regularization=regularizer.L2Decay(0.1), grad_clip=clip.GradientClipByGlobalNorm(1)
    ).minimize(loss)
    optimizer.ModelAverage(0.5)
    optimizer.ExponentialMovingAverage().update()
    test_program = fluid.default_main_program().clone(for_test=True)
    assert [op.type for op in test_program.global_block().ops] == [
        "lookup_table_v2",
        "square",
        "reduce_sum",
    ]
    exe = started()
    before = state()
    assert step(exe, [0], test_program, [loss])[0] == pytest.approx((TABLE[0] ** 2).sum())
    assert_same_state(state(), before)


def test_a_rate_can_be_fed_or_set_in_the_scope(backend):
    loss, plain = embedding_loss(), optimizer.SGD(0.1)
    assert plain._global_learning_rate() is None
    pairs = plain.backward(loss)
    plain.apply_gradients(pairs)
    optimizer.SGD(fluid.data("rate", [1])).apply_gradients(pairs)
    exe = started()
    rate = fluid.global_scope().find_var(plain._global_learning_rate().name).get_tensor()
    rate.set(np.array([0.25], "float32"), fluid.CPUPlace())
    exe.run(feed={"ids": np.array([0]), "rate": np.array([0.125], "float32")})
    np.testing.assert_allclose(stored("table")[0], TABLE[0] * (1 - 2 * 0.375), rtol=1e-6)


def test_minimize_builds_in_the_program_of_the_loss(backend):
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup):
        loss = embedding_loss()
    ops, pairs = optimizer.Adamax().minimize(loss, startup)
    assert [op.type for op in ops] == ["adamax", "scale"]
    assert [(param.name, grad.name) for param, grad in pairs] == [("table", "table@GRAD")]
    assert startup.global_block().has_var("table_inf_norm_0")
    assert not fluid.default_main_program().global_block().vars
    assert not fluid.default_startup_program().global_block().vars


def test_one_optimizer_keeps_one_state_across_programs(backend):
    loss, momentum = embedding_loss(), optimizer.Momentum(0.1, 0.5)
    programs = [fluid.default_main_program().clone() for _ in range(2)]
    for program in programs:
        momentum.minimize(program.global_block().var(loss.name))
    assert momentum.get_opti_var_name_list() == ["table_velocity_0"]
    exe = started()
    for program, ids in zip(programs, [[0], [1]], strict=True):
        step(exe, ids, program)
    np.testing.assert_allclose(stored("table_velocity_0")[:2], TABLE[:2] * [[1], [2]], rtol=1e-6)


def test_an_update_inside_a_branch_happens_only_when_it_is_taken(backend):
    loss = layers.create_parameter([1], "float32", "w", is_bias=True) * 3
    adam = optimizer.Adam(0.5, grad_clip=clip.GradientClipByGlobalNorm(1.0))
    pairs = adam.backward(loss)
    with layers.Switch() as switch, switch.case(layers.autoincreased_step_counter() % 2 < 1):
        adam.apply_gradients(pairs)
    test_program, exe = fluid.default_main_program().clone(for_test=True), started()
    for moved in (0, -0.5, -0.5, -1):
        exe.run()
        assert stored("w").item() == pytest.approx(moved, rel=1e-4)
    for _ in range(2):
        assert exe.run(test_program, fetch_list=[loss])[0].item() == pytest.approx(-3, rel=1e-4)


def test_error_clip_applies_to_the_results_of_branches_and_static_rnns(backend):
    w = layers.create_parameter([1, 1, 1], "float32", "w", is_bias=True)
    chosen = layers.cond(layers.mean(w) < 1, lambda: w * 2, lambda: w * 3)
    rnn = layers.StaticRNN()
    with rnn.step():
        rnn.step_output(rnn.step_input(w) * 5)
    for result in (chosen, stepped := rnn()):
        result._set_error_clip(clip.ErrorClipByValue(1.0))
    optimizer.SGD(1.0).minimize(layers.reduce_sum(chosen + stepped) * 100)
    started().run()
    assert stored("w").item() == -(2 + 5)


def test_pairs_without_a_gradient_are_skipped():
    embedding_loss()
    sgd = OPTIMIZERS["sgd"](
        regularization=regularizer.L2Decay(1), grad_clip=clip.GradientClipByGlobalNorm(1)
    )
    assert (
        sgd.apply_gradients([(fluid.default_main_program().global_block().var("table"), None)])
        == []
    )


@pytest.mark.parametrize(
    ("make", "moved"), [(OPTIMIZERS["lars"], -0.1), (OPTIMIZERS["lamb"], -0.31622)]
)
def test_layerwise_rates_move_a_parameter_of_norm_zero(make, moved, backend):
    make().minimize(layers.reduce_sum(layers.create_parameter([2], "float32", "w", is_bias=True)))
    started().run()
    np.testing.assert_allclose(stored("w"), moved, rtol=1e-4)


def test_ftrl_tells_its_two_penalties_apart(backend):
    w = layers.create_parameter([1], "float32", "w", is_bias=True)
    optimizer.Ftrl(0.5, l1=1.0, l2=2.0).minimize(w * 3)
    started().run()
    assert stored("w").item() == pytest.approx((1.0 - 3) / (3 / 0.5 + 2 * 2.0))


@each_optimizer
def test_state_of_another_shape_is_refused(make, backend):
    inner = make()
    inner.minimize(embedding_loss())
    exe = started()
    for name in getattr(inner, "_accumulator_names", [])[:1] or ["learning_rate_0"]:
        fluid.global_scope().find_var(name).get_tensor().set(np.ones(2, "float32"))
    with pytest.raises(ShapeError, match="must have shape"):
        step(exe, [0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_model_average_stands_in_for_the_parameters(dtype, backend):
    counting_parameter(dtype)
    average = optimizer.ModelAverage(1.0, min_average_window=2, max_average_window=2)
    exe = started()
    for trained, mean in [(10, 10), (11, 11), (12, 11.5), (13, 12), (14, 13.5), (15, 14)]:
        with average.apply(exe):
            assert stored("w").tolist() == [mean]
        assert (stored("w").tolist(), stored("w").dtype) == ([trained], dtype)
        exe.run()


def test_model_average_moves_long_sums_aside(backend):
    counting_parameter()
    average = optimizer.ModelAverage(1.0, 20000, 20000)
    exe = started()
    fluid.global_scope().find_var("w_num_updates_0").get_tensor().set(np.array([16382]))
    for _ in range(3):
        exe.run()
    assert (stored("w_sum_1_0").item(), stored("w_sum_2_0").item()) == (13, 11 + 12)
    with average.apply(exe):
        assert stored("w").item() == 12


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_applying_a_moving_average_does_not_disturb_it(dtype, backend):
    counting_parameter(dtype)
    average = optimizer.ExponentialMovingAverage(0.5)
    average.update()
    exe = started()
    for trained, mean in [(10, 10), (11, 11), (12, (11 + 2 * 12) / 3), (13, (11 + 24 + 52) / 7)]:
        for _ in range(2):
            with average.apply(exe):
                assert stored("w").item() == pytest.approx(mean)
            assert stored("w").item() == trained
        exe.run()


def test_two_moving_averages_keep_their_own_decay(backend):
    counting_parameter()
    averages = {decay: optimizer.ExponentialMovingAverage(decay) for decay in (0.5, 0.25)}
    for average in averages.values():
        average.update()
    exe = started()
    exe.run()
    exe.run()
    for decay, average in averages.items():
        with average.apply(exe):
            assert stored("w").item() == pytest.approx((decay * 11 + 12) / (decay + 1))


def test_averages_are_restored_on_request_and_after_an_exception(backend):
    counting_parameter()
    average = optimizer.ModelAverage(1.0)
    exe = started()
    exe.run()
    exe.run()
    with average.apply(exe, need_restore=False):
        pass
    assert stored("w").item() == 11.5
    average.restore(exe)
    assert stored("w").item() == 12
    with pytest.raises(KeyError), average.apply(exe):
        raise KeyError
    assert stored("w").item() == 12


def test_global_norm_spans_float32_and_float64(backend):
    w, v = (layers.create_parameter([1], dtype, is_bias=True) for dtype in ("float32", "float64"))
    loss = (w * 3).astype("float64") + v * 4
    optimizer.SGD(1.0, grad_clip=clip.GradientClipByGlobalNorm(1.0)).minimize(loss)
    started().run()
    assert [stored(w.name).item(), stored(v.name).item()] == pytest.approx([-0.6, -0.8])


def test_set_gradient_clip_gives_each_parameter_its_own_clip(backend):
    a, b, c, d, e = (layers.create_parameter([1], "float32", n, is_bias=True) for n in "abcde")
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(1.0), [a])
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(1.0), [b])
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(2.0, "apart"), ["c"])
    clip.set_gradient_clip(clip.GradientClipByValue(0.5), ["d"])
    optimizer.SGD(1.0).minimize(a * 3 + b * 4 + (c + d + e) * 9)
    started().run()
    assert [-stored(name).item() for name in "abcde"] == pytest.approx([0.6, 0.8, 2, 0.5, 9])


def test_set_gradient_clip_honours_need_clip(backend):
    loss = embedding_loss()
    clip.set_gradient_clip(clip.GradientClipByValue(0.01, need_clip=lambda param: False))
    optimizer.SGD(0.25).minimize(loss)
    step(started(), [0])
    np.testing.assert_allclose(stored("table")[0], TABLE[0] / 2, rtol=1e-6)


def test_grad_clip_replaces_set_gradient_clip_with_a_warning(backend):
    loss = embedding_loss()
    clip.set_gradient_clip(clip.GradientClipByValue(0.01))
    with pytest.warns(UserWarning, match="grad_clip replaces"):
        optimizer.SGD(1.0, grad_clip=clip.GradientClipByValue(0.5)).minimize(loss)
    with pytest.warns(UserWarning, match="earlier minimize"):
        clip.set_gradient_clip(clip.GradientClipByValue(0.01))
    step(started(), [0])
    np.testing.assert_allclose(stored("table")[0], TABLE[0] + 0.5, rtol=1e-6)


def test_error_clip_applies_on_each_turn_of_a_loop(backend):
    w = layers.create_parameter([1], "float32", "w", is_bias=True)
    total, turn = layers.assign(w), layers.zeros([1], "int64")
    more = turn < 3
    with layers.While(more).block():
        tripled = total * 3
        tripled.error_clip = clip.ErrorClipByValue(2.0)
        layers.assign(tripled, total)
        layers.assign(layers.increment(turn) < 3, more)
    optimizer.SGD(1.0).minimize(total)
    started().run()
    assert stored("w").item() == -6  # 1 -> 3, 2 -> 6, 2 -> 6, rather than 27
    test_program = fluid.default_main_program().clone(for_test=True)
    assert "error_clip" not in [op.type for block in test_program.blocks for op in block.ops]


def test_error_clip_limits_the_gradient_of_a_feed(backend):
    x = fluid.data("x", [2])
    x.stop_gradient = False
    x._set_error_clip(clip.ErrorClipByValue(3.0))
    optimizer.SGD(1.0).backward(layers.reduce_sum(x * x))
    [gradient] = started().run(feed={"x": np.array([1, 2], "float32")}, fetch_list=["x@GRAD"])
    assert gradient.tolist() == [2, 3]


def test_a_regularizer_describes_a_parameter():
    decay = regularizer.L2Decay(0.1)
    layers.fc(fluid.data("x", [None, 2]), 2, param_attr=decay)
    assert fluid.default_main_program().global_block().var("fc_0.w_0").regularizer is decay


def clash_of_groups():
    loss = layers.mean(layers.fc(fluid.data("x", [None, 2]), 2))
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(1.0), ["fc_0.w_0"])
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(2.0), ["fc_0.b_0"])
    optimizer.SGD(0.1).minimize(loss)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: optimizer.SGD("0.1"), "learning rate is a str"),
        (lambda: optimizer.SGD(0.1).minimize([embedding_loss()]), "loss is a list"),
        (lambda: optimizer.SGD(0.1, grad_clip=5.0), "does not clip"),
        (lambda: optimizer.SGD(0.1, regularization=0.1).minimize(embedding_loss()), "of table"),
        (lambda: optimizer.Momentum(0.1, None).minimize(embedding_loss()), "attribute mu"),
        (
            lambda: optimizer.SGD(layers.ones([2], "float32")).minimize(embedding_loss()),
            "one number",
        ),
        (lambda: optimizer.Adam()._get_accumulator("moment1", embedding_loss()), "keeps no"),
        (
            lambda: (embedding_loss(), optimizer.ModelAverage(0.1, max_average_window=5)),
            "more than",
        ),
        (lambda: optimizer.LookaheadOptimizer(None), "not an optimizer"),
        (lambda: optimizer.LookaheadOptimizer(optimizer.Adam(), alpha=2), "alpha is 2"),
        (lambda: optimizer.LookaheadOptimizer(optimizer.Adam(), k=0), "k is 0"),
        (lambda: clip.GradientClipByValue(-1.0, 1.0), "no range"),
        (lambda: clip.ErrorClipByValue(-1.0), "no range"),
        (lambda: clip.GradientClipByNorm(0), "clip_norm is 0"),
        (lambda: clip.GradientClipByGlobalNorm(1.0, need_clip=True), "need_clip is True"),
        (lambda: clip.set_gradient_clip(clip.ErrorClipByValue(1.0)), "does not clip"),
        (
            lambda: clip.set_gradient_clip(clip.GradientClipByNorm(1), [embedding_loss()]),
            "not a param",
        ),
        (lambda: embedding_loss()._set_error_clip(clip.GradientClipByValue(1.0)), "error_clip of"),
        (clash_of_groups, "several values of clip_norm"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((ProgramError, ShapeError), match=message) as raised:
        mistake()
    assert raised.value.fix


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: optimizer.Adam().current_step_lr(), "current_step_lr"),
        (lambda: optimizer.Adam().clear_gradients(), "clear_gradients"),
        (lambda: optimizer.Adam().state_dict(), "state_dict"),
        (lambda: optimizer.Adam().set_dict({}), "set_dict"),
        (lambda: optimizer.DGCMomentumOptimizer(0.1, 0.9, 0), "DGCMomentumOptimizer"),
        (lambda: optimizer.PipelineOptimizer(optimizer.Adam()), "PipelineOptimizer"),
        (lambda: optimizer.RecomputeOptimizer(optimizer.Adam()).load({}), "load"),
    ],
)
def test_what_is_not_provided_says_so(use, name):
    with pytest.raises(UnsupportedError, match=name):
        use()
