"""What old scripts get away with on Fluid, and the slips that their authors make."""

import numpy as np
import pytest
from support import lod, started, stored

from reffluid import fluid
from reffluid.core.errors import FeedError, FetchError, ReffluidError, ShapeError
from reffluid.core.types import TypeCode
from reffluid.fluid import layers

ROWS = np.arange(6, dtype="float32").reshape(3, 2)


def test_a_feed_is_checked_from_axis_0(backend):
    labels = fluid.data("labels", [None, 1], "int64")
    [got] = started().run(feed={"labels": np.arange(3)}, fetch_list=[labels * 2])
    assert got.tolist() == [0, 2, 4]
    with pytest.raises(FeedError, match=r"fed as int64\[3, 2, 1\]"):
        started().run(feed={"labels": np.zeros((3, 2, 1), "int64")})


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("declared_rows", [None, 3])
def test_equal_shapes_ignore_the_axis(width, declared_rows, backend):
    x, y = fluid.data("x", [None, width]), fluid.data("y", [declared_rows, width])
    rows = ROWS[:, :width]
    total = layers.elementwise_add(x, y, axis=1)
    [got] = started().run(feed={"x": rows, "y": rows * 10}, fetch_list=[total])
    np.testing.assert_array_equal(got, rows * 11)


def test_small_arrays_stand_for_numbers_and_sizes(backend):
    two = np.array([2.0])
    x = layers.fill_constant(np.array([2, 3]), "float32", two)
    [got] = started().run(fetch_list=[layers.reshape(two * x + two, np.array([3, 2]))])
    np.testing.assert_array_equal(got, np.full((3, 2), 6))


def test_a_persistable_variable_of_a_loop_can_be_fetched(backend):
    def body(turn):
        square = turn * turn
        square.persistable = True
        inner.append(square)
        return turn + 1

    inner = []
    layers.while_loop(lambda turn: turn < 4, body, [layers.zeros([1], "int64")])
    assert started().run(fetch_list=inner)[0].tolist() == [9]


def test_what_is_stored_can_be_fetched_without_its_program(backend):
    weight = layers.create_parameter([2], "float32", "w")
    exe = started()
    for got in (
        exe.run(fluid.Program(), fetch_list=["w"])[0],
        fluid.executor._fetch_var("w"),
        fluid.io.get_parameter_value(weight, exe),
        fluid.io.get_parameter_value_by_name("w", exe),
    ):
        np.testing.assert_array_equal(got, stored("w"))
    with pytest.raises(FetchError, match="v has no value"):
        fluid.executor._fetch_var("v")


def test_a_tensor_can_be_subscripted():
    tensor = lod(ROWS, [1, 2])
    np.testing.assert_array_equal(np.array(tensor[1:]), ROWS[1:])
    np.testing.assert_array_equal(np.array(tensor[::2, -1]), ROWS[::2, -1:])


@pytest.mark.parametrize(
    "cell",
    [
        lambda x, h: layers.dynamic_gru(layers.fc(x, 6), 2, h_0=h),
        lambda x, h: layers.dynamic_lstm(layers.fc(x, 8), 8, h_0=h, c_0=h)[0],
        lambda x, h: layers.dynamic_lstmp(layers.fc(x, 8), 8, 2, h_0=h, c_0=h)[0],
    ],
)
def test_a_first_state_may_have_rows_for_a_fuller_batch(cell, backend):
    x, h = fluid.data("x", [None, 2], lod_level=1), fluid.data("h", [None, 2])
    h.stop_gradient = False
    loss = layers.mean(cell(x, h))
    fetches, exe = [loss, *fluid.backward.calc_gradient(loss, h)], started()
    (want, d_exact), (got, d_surplus) = (
        exe.run(feed={"x": lod(ROWS, [1, 2]), "h": ROWS[:count] / 9}, fetch_list=fetches)
        for count in (2, 3)
    )
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(d_surplus, [*d_exact, [0, 0]], rtol=1e-4, atol=1e-6)


def test_a_table_that_a_control_op_reads_gets_a_dense_gradient(backend):
    rows = fluid.embedding(fluid.data("ids", [None], "int64"), [3, 2], True, param_attr="table")
    table = fluid.default_main_program().global_block().var("table")
    chosen = layers.select_input([table, table], layers.zeros([1], "int32"))
    [(_, gradient)] = fluid.append_backward(layers.reduce_sum(rows) + layers.reduce_sum(chosen))
    assert gradient.type == TypeCode.LOD_TENSOR
    [got] = started().run(feed={"ids": np.array([1])}, fetch_list=[gradient])
    assert got.tolist() == [[1, 1], [2, 2], [1, 1]]


def test_a_parameter_can_be_a_first_state(backend):
    first, rnn = layers.create_parameter([2], "float32"), layers.StaticRNN()
    steps = fluid.data("steps", [3, 2])
    with rnn.step():
        memory = rnn.memory(first)
        rnn.update_memory(memory, memory * rnn.step_input(steps))
        rnn.output(memory)
    [(_, gradient)] = fluid.append_backward(layers.reduce_sum(rnn()))
    assert gradient.type == TypeCode.LOD_TENSOR
    assert started().run(feed={"steps": ROWS}, fetch_list=[gradient])[0].tolist() == [1, 5]


def test_a_branch_can_choose_the_optimizer(backend):
    weight = layers.create_parameter(
        [1], "float32", "w", default_initializer=fluid.initializer.Constant(0)
    )
    loss, is_slow = layers.mean(weight), fluid.data("is_slow", [1], "bool")

    def descend(rate):
        fluid.optimizer.SGD(rate).minimize(loss)

    layers.cond(is_slow, lambda: descend(1.0), lambda: descend(10.0))
    exe = started()
    for choice, reached in [(True, -1), (False, -11)]:
        exe.run(feed={"is_slow": np.array([choice])})
        assert stored("w") == reached


def inside_rnn(x, mistake):
    rnn = layers.DynamicRNN()
    with rnn.block():
        mistake(rnn, rnn.step_input(x))


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda x: layers.tanh(layers.topk(x, 1)), "tanh takes one variable"),
        (lambda x: inside_rnn(x, lambda rnn, row: rnn.output([row, row])), "takes one variable"),
        (lambda x: layers.is_empty(layers.create_array("int64")), "is a tensor array"),
        (lambda x: layers.sequence_pool(x, "avg"), "does not know pooltype"),
        (lambda x: layers.fc(x, 2, act=layers.relu), "act='relu'"),
        (lambda x: x * ROWS, "NumPy array"),
        (lambda x: ROWS * x, "NumPy array"),
        (lambda x: layers.fill_constant([3, 2], "float32", ROWS), "one number"),
        (lambda x: fluid.data("x", [None, 2], "int64"), "was declared as float32"),
        (lambda x: inside_rnn(x, lambda rnn, row: rnn.memory(row * 0)), "before the RNN's block"),
        (lambda x: inside_rnn(x, lambda rnn, _: rnn.step_input(-x)), "before the RNN's block"),
        (lambda x: inside_rnn(x, lambda rnn, _: rnn.static_input(-x)), "before the RNN's block"),
        (lambda x: layers.split(layers.topk(x, 2), 2), "not a tuple"),
        (lambda x: layers.dynamic_gru((x, x), 2), "not a tuple"),
        (lambda x: layers.l2_normalize(None, 1), "not a NoneType"),
        (lambda x: layers.embedding(x, 100), "rows, width"),
        (lambda x: float(layers.mean(x)), "no value while"),
        (lambda x: x.numpy(), "no value while"),
        (lambda x: layers.fc(x, layers.shape(x)[1]), "no value while"),
        (lambda x: layers.data("y", 3), "not a shape"),
        (lambda x: layers.create_parameter(3, "float32"), "not a shape"),
        (lambda x: layers.fc(x, 2, param_attr=fluid.ParamAttr(initializer=ROWS)), "NumpyArray"),
        (lambda x: started().run(feed={"x": np.array([[1], [2, 3]], object)}), "create_lod_tensor"),
    ],
)
def test_a_slip_is_reported_at_the_users_line(slip, message):
    with pytest.raises(ReffluidError, match=message) as caught:
        slip(fluid.data("x", [None, 2], lod_level=1))
    assert caught.value.site.file == __file__


def test_a_forgotten_static_input_is_found_behind_a_layer(backend):
    x, context = fluid.data("x", [None, 2], lod_level=1), fluid.data("context", [None, 2])
    inside_rnn(x, lambda rnn, row: rnn.output(layers.fc([row, context], 2)))
    with pytest.raises(ShapeError, match=r"static_input\(context\) in place of context"):
        started().run(feed={"x": lod(ROWS, [1, 2]), "context": ROWS[:2]})


def test_the_older_and_rarer_names_are_where_fluid_has_them():
    assert fluid.WeightNormParamAttr is fluid.param_attr.WeightNormParamAttr
    assert hasattr(fluid.core.PaddlePredictor, "zero_copy_run")
    assert hasattr(fluid.core.ZeroCopyTensor, "copy_from_cpu")
