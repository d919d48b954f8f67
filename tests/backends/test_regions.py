"""How the compiler cuts programs into regions, and when it may update parameters in place."""

import gc
import weakref

import numpy as np
import pytest
from reffluid_accel.compiler import backend as compiling
from support import fresh_state, lod, on_both, rows, started, stored

from reffluid import fluid

L = fluid.layers


@pytest.fixture
def compilations(monkeypatch):
    calls, decide = [], compiling.decide
    monkeypatch.setattr(compiling, "decide", lambda *given: calls.append(given) or decide(*given))
    return calls


def test_one_plan_serves_every_batch_size_and_length(compilations):
    x, padded = fluid.data("x", [None, 6], lod_level=1), fluid.data("padded", [None, None, 6])
    outputs = [L.sequence_last_step(L.dynamic_gru(x, 2)), L.softmax(L.fc(padded, 3, 2))]
    exe = started()
    compilations.clear()
    for lengths in ([1], [3, 1], [2, 0, 5, 5]):
        feed = {
            "x": lod(rows(sum(lengths), 6), lengths),
            "padded": rows(len(lengths), max(lengths), 6),
        }
        assert exe.run(feed=feed, fetch_list=outputs)[1].shape == (len(lengths), max(lengths), 3)
    assert len(compilations) == 1


def test_a_changed_program_is_compiled_again_and_a_dropped_one_is_freed():
    with fresh_state():
        x = fluid.data("x", [1])
        y, exe = x * 2, fluid.Executor()
        assert exe.run(feed={"x": [1.0]}, fetch_list=[y]) == [2]
        y.op._set_attr("scale", 3.0)
        assert exe.run(feed={"x": [1.0]}, fetch_list=[y]) == [3]
        program = weakref.ref(fluid.default_main_program())
    del x, y
    gc.collect()
    assert program() is None


def test_one_row_that_repeats_in_some_runs_only(monkeypatch):
    feeds = [{"x": rows(m, 2), "y": rows(n, 2)} for m, n in [(1, 1), (3, 1), (3, 3), (1, 4)]]

    def build():
        x, y = fluid.data("x", [None, 2]), fluid.data("y", [None, 2])
        x.stop_gradient = y.stop_gradient = False
        return fluid.gradients(L.tanh(x * y), [x, y])

    assert not on_both(build, feeds, monkeypatch).fallbacks


@pytest.mark.parametrize(
    "across_rows",
    [
        lambda h: h - L.reduce_mean(h, 0),
        lambda h: h * L.mean(h),
        lambda h: L.matmul(h, L.matmul(h, h, transpose_x=True)),
        lambda h: h + L.gather(h, L.zeros([1], "int64")),
        lambda h: h + L.reduce_sum(L.reshape(h, [1, -1]), 1),
    ],
)
def test_a_step_that_mixes_its_rows_is_not_made_a_scan(across_rows, monkeypatch):
    def build():
        x, rnn = fluid.data("x", [None, 2], lod_level=1), L.DynamicRNN()
        with rnn.block():
            step, h = rnn.step_input(x), rnn.memory(shape=[2])
            new = across_rows(L.fc([step, h], 2, act="tanh"))
            rnn.update_memory(h, new)
            rnn.output(new)
        fluid.backward.append_backward(L.reduce_sum(L.square(rnn())))
        return [rnn(), "fc_0.w_0@GRAD", "fc_0.w_1@GRAD"]

    report = on_both(build, [{"x": lod(rows(6, 2), [1, 3, 2])}], monkeypatch)
    assert any("is held back by" in reason for reason in report.fallbacks.values())
    assert any(op.type == "mul" for op in report.native)


def test_the_gradient_of_a_value_in_the_middle(monkeypatch):
    def build():
        hidden = L.fc(fluid.data("x", [None, 2]), 3, act="tanh")
        fluid.optimizer.SGD(0.1).minimize(L.mean(L.square(L.fc(hidden, 1)) + hidden))
        return [f"{hidden.name}@GRAD", "fc_0.w_0"]

    report = on_both(build, [{"x": rows(4, 2)}] * 2, monkeypatch)
    assert [op.type for op in report.fallbacks] == ["backward"]


def test_lazy_adam_stays_lazy_when_its_gradient_is_scaled(monkeypatch):
    def build():
        words = L.embedding(fluid.data("ids", [None, 1], "int64"), [5, 2], is_sparse=True)
        adam = fluid.optimizer.Adam(0.1, lazy_mode=True)
        adam.apply_gradients(
            [(w, L.scale(d, 0.5)) for w, d in adam.backward(L.mean(L.tanh(words)))]
        )
        return ["embedding_0.w_0"]

    on_both(build, [{"ids": np.array([[k]])} for k in (1, 3, 3)], monkeypatch)


def test_an_unused_lookup_still_checks_its_ids(backend):
    L.embedding(fluid.data("ids", [None, 1], "int64"), [5, 2])
    with pytest.raises(IndexError, match="holds 5"):
        started().run(feed={"ids": np.array([[5]])})


def test_an_update_reaches_no_copy_view_or_feed_of_the_parameter(backend):
    w = L.create_parameter([2, 2], "float32", name="w")
    kept = L.assign(w, L.create_global_var([2, 2], 0.0, "float32", True, name="kept"))
    view = L.transpose(w, [1, 0])
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(w))
    exe = started()
    for _ in range(2):
        before = stored("w")
        got_view, got_kept, got_w = exe.run(fetch_list=[view, kept, w])
        np.testing.assert_array_equal([got_view.T, got_kept, stored("kept")], [before] * 3)
        np.testing.assert_array_equal([got_w, stored("w")], [before - 1] * 2)
    mine = np.zeros((2, 2), "float32")
    exe.run(feed={"w": mine})
    assert not mine.any()
    assert (stored("w") == -1).all()


def test_parameters_are_updated_in_place_and_their_version_rises():
    fluid.optimizer.Adam().minimize(L.mean(L.fc(fluid.data("x", [None, 2]), 3)))
    exe = started()
    tensor = fluid.global_scope().find_var("fc_0.w_0").get_tensor()
    array, old, version = tensor.value.data, np.array(tensor), tensor.version
    exe.run(feed={"x": rows(4, 2)})
    assert tensor.value.data is array
    assert tensor.version > version
    assert not np.array_equal(array, old)


def differentiable(name, shape, lod_level=0):
    variable = fluid.data(name, shape, lod_level=lod_level)
    variable.stop_gradient = False
    return variable


@pytest.mark.parametrize(
    ("build", "feeds"),
    [
        (
            lambda: [L.reshape(fluid.data("x", [None, 2], lod_level=1), [-1])],
            [{"x": lod(rows(n, 2), [n])} for n in (2, 0)],
        ),
        (
            lambda: [fluid.data("x", [None, 1], lod_level=1) + fluid.data("y", [None, 1])],
            [{"x": lod(rows(1, 1), [1]), "y": rows(n, 1)} for n in (2, 1)],
        ),
        (
            lambda: [L.embedding(fluid.data("ids", [None], "int64", 1), [3, 1])],
            [{"ids": lod([1], [1])}],
        ),
    ],
)
def test_lod_is_kept_when_the_rows_happen_to_be_as_many(build, feeds, monkeypatch):
    on_both(build, feeds, monkeypatch)


@pytest.mark.parametrize("optimizer", [fluid.optimizer.SGD, fluid.optimizer.Adam])
def test_an_update_drops_the_lod_of_its_parameter(optimizer, monkeypatch):
    def build():
        optimizer(0.1).minimize(L.mean(L.create_parameter([2, 1], "float32", name="w")))
        return ["w"]

    on_both(build, [{"w": lod(rows(2, 1), [2])}], monkeypatch)


def product_on_the_reference(x):
    return L.reduce_prod(L.unique(x)[0])


@pytest.mark.parametrize("between", [lambda y: None, product_on_the_reference])
def test_a_branch_that_is_not_taken_sends_back_no_zeros(between, monkeypatch):
    def build():
        x = differentiable("x", [2])
        logs = L.log(x)
        between(logs)
        unused, doubled = logs * 3, x * 2
        out = L.cond(L.reduce_min(x) > 0, lambda: logs + 1, lambda: doubled + 1)
        return [unused, *fluid.gradients(out, [x])]

    report = on_both(build, [{"x": np.float32([first, 1])} for first in (0, 2)], monkeypatch)
    assert any(op.type == "log" for op in report.native)


def loop_that_reads(steep, plain, turns):
    with L.While(going := turns > 0).block():
        L.assign(plain * steep, plain)
        L.logical_not(going, out=going)
    return plain


def branch_that_replaces(steep, plain, turns):
    with L.Switch() as switch, switch.case(turns < 1):
        L.assign(plain, steep)
    return steep + plain


@pytest.mark.parametrize("guard", [loop_that_reads, branch_that_replaces])
@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_guard_holds_across_a_fallback(guard, in_a_branch, monkeypatch):
    def build():
        x, turns = differentiable("x", [2]), fluid.data("turns", [1])

        def guarded():
            steep, plain = L.sqrt(x), x * 2
            return guard(steep, plain, product_on_the_reference(turns))

        out = L.cond(turns < 9, guarded, lambda: x * 3) if in_a_branch else guarded()
        return fluid.gradients(out, x)

    feeds = [{"x": np.float32([n, 1]), "turns": np.float32([n])} for n in (0, 1)]
    assert any(op.type == "sqrt" for op in on_both(build, feeds, monkeypatch).native)


def test_a_sparse_table_that_is_itself_a_target_gets_its_seed(monkeypatch):
    def build():
        words = L.embedding(fluid.data("ids", [None, 1], "int64"), [3, 1], is_sparse=True)
        [table] = fluid.default_main_program().all_parameters()
        return [fluid.gradients([words, table], table)[0] + table]

    on_both(build, [{"ids": np.array([[1]])}], monkeypatch)


def test_the_sparse_gradient_of_a_loaded_table_that_was_given_a_lod(backend):
    words = L.embedding(fluid.data("ids", [None, 1], "int64"), [3, 1], is_sparse=True)
    [(table, gradient)] = fluid.backward.append_backward(L.mean(words))
    saved = fluid.default_main_program().desc.serialize_to_string()
    feed = {"ids": np.array([[1]]), table.name: lod(rows(3, 1), [2, 1])}
    [got] = started().run(fluid.Program.parse_from_string(saved), feed, [gradient.name])
    assert got.tolist() == [[0], [1], [0]]


def test_lazy_adam_skips_the_rows_of_a_branch_that_is_not_taken(monkeypatch):
    def build():
        words = L.embedding(fluid.data("ids", [None, 1], "int64"), [3, 1], is_sparse=True)
        x = fluid.data("x", [1])
        other = x * L.create_parameter([1], "float32")
        loss = L.cond(x > 0, lambda: L.mean(words), lambda: other + 1)
        fluid.optimizer.Adam(0.1, lazy_mode=True).minimize(loss)
        return ["embedding_0.w_0"]

    on_both(build, [{"ids": np.array([[1]]), "x": np.float32([x])} for x in (1, -1)], monkeypatch)


def test_the_gradient_of_a_variable_whose_first_value_is_not_reached(monkeypatch):
    def build():
        x = differentiable("x", [2])
        hidden = product_on_the_reference(x)
        lost, tripled = L.exp(hidden), x * 3
        L.assign(product_on_the_reference(tripled), lost)
        L.assign(product_on_the_reference(lost), hidden)
        return fluid.gradients(hidden * lost, [hidden, x])

    on_both(build, [{"x": rows(2)}], monkeypatch)


@pytest.mark.parametrize(("from_itself", "want"), [(True, 3 + 2 * 10), (False, 3 + 10)])
def test_a_new_value_of_a_parameter_is_counted_once(backend, from_itself, want):
    w, other = (L.create_parameter([1], "float32") for _ in range(2))
    before = w * 3
    L.assign((w if from_itself else other) * 2, w)
    assert started().run(fetch_list=fluid.gradients(before + w * 10, [w, other]))[0] == want


def test_a_constant_that_overflows_its_dtype_is_explained(backend):
    constant = L.fill_constant([1], "int32", 2**40)
    with pytest.raises(fluid.core.EnforceNotMet, match="out of bounds for int32"):
        started().run(fetch_list=[constant])


def test_an_unused_array_still_checks_its_index(backend):
    L.array_write(L.ones([1], "float32"), L.fill_constant([1], "bool", False))
    with pytest.raises(fluid.core.EnforceNotMet, match="must hold integers"):
        started().run()


@pytest.mark.parametrize("step", [lambda a, x: L.concat([a, x[:, :1]], 1), lambda a, x: a[:, 1:]])
def test_an_unrolled_loop_of_views_deeper_than_the_python_stack(step, monkeypatch):
    def build():
        a = x = fluid.data("x", [None, 1200])
        for _ in range(1100):
            a = step(a, x)
        return [L.fc(a, 2)]

    assert not on_both(build, [{"x": rows(2, 1200)}], monkeypatch).fallbacks


def test_a_parameter_fed_under_another_name_is_fetched_as_it_was_fed(backend):
    w, x = L.create_parameter([2], "float32", name="w"), fluid.data("x", [2])
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(w + x))
    exe = started()
    before, tensor = stored("w"), fluid.global_scope().find_var("w").get_tensor()
    np.testing.assert_array_equal(exe.run(feed={"x": tensor}, fetch_list=[x])[0], before)
    np.testing.assert_array_equal(stored("w"), before - 1)


def test_an_op_fails_before_a_fetch_does(backend):
    unfed = fluid.data("unfed", [1])
    words = L.embedding(fluid.data("ids", [None, 1], "int64"), [5, 2])
    fluid.optimizer.SGD(1.0).minimize(L.mean(words))
    with pytest.raises(IndexError, match="holds 5"):
        started().run(feed={"ids": np.array([[5]])}, fetch_list=[unfed])


@pytest.mark.parametrize("lazy", [False, True])
def test_an_optimizer_stays_native_when_its_sparse_gradient_comes_from_the_tape(lazy, monkeypatch):
    def build():
        words = L.embedding(fluid.data("ids", [None, 1], "int64"), [5, 2], is_sparse=True)
        fluid.optimizer.Adam(0.1, lazy_mode=lazy).minimize(L.mean(L.reduce_prod(words, 0)))
        return ["embedding_0.w_0"]

    feeds = [{"ids": np.array(ids)[:, None]} for ids in ([3, 1, 3], [0], [4, 1])]
    assert {op.type for op in on_both(build, feeds, monkeypatch).fallbacks} == {
        "reduce_prod",
        "backward",
    }
