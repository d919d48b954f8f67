"""Cloning programs, and the half-private ways in which scripts edit them."""

import numpy as np
import pytest
from support import started, stored

from reffluid import fluid
from reffluid.core.errors import ProgramError, ShapeError
from reffluid.core.operator import Operator, OpRole
from reffluid.fluid import layers


def op_types(program):
    return [[op.type for op in block.ops] for block in program.blocks]


def repeat(times, body):
    turn = layers.zeros([1], "int64")
    more = turn < times
    with layers.While(more).block():
        body()
        layers.assign(layers.increment(turn) < times, more)


def regression():
    return layers.mean(layers.fc(fluid.data("x", [None, 2]), 1))


def test_a_clone_is_independent_but_shares_stored_values(backend):
    main, loss = fluid.default_main_program(), regression()
    main.random_seed = 7
    fluid.optimizer.Adam(layers.piecewise_decay([1], [0.1, 0.2])).minimize(loss)
    twin, text = main.clone(), str(main)
    assert (str(twin), twin.random_seed) == (text, 7)
    weight = twin.global_block().var("fc_0.w_0")
    assert weight.block is twin.global_block() and weight.op.block is twin.global_block()
    weight.optimize_attr["learning_rate"] = 0.0
    with fluid.program_guard(twin):
        layers.scale(weight)
    assert str(main) == text
    assert main.global_block().var("fc_0.w_0").optimize_attr == {"learning_rate": 1.0}
    exe = started()
    for program in (main, twin):
        exe.run(program, {"x": np.ones((1, 2), "float32")})
    assert stored("fc_0.b_0").item() == pytest.approx(-0.3, rel=1e-4)


def test_a_test_clone_keeps_only_the_state_of_the_forward_pass():
    loss = regression()
    fluid.data("unused", [1])
    fluid.optimizer.Adam(layers.piecewise_decay([1], [0.1, 0.2])).minimize(loss)
    twin = fluid.default_main_program().clone(for_test=True)
    assert op_types(twin) == [["mul", "elementwise_add", "mean"]]
    assert {v.name for v in twin.list_vars() if v.persistable} == {"fc_0.w_0", "fc_0.b_0"}
    assert {v.name for v in twin.list_vars() if v.is_data} == {"x", "unused"}
    assert not any("@GRAD" in v.name for v in twin.list_vars())


def test_a_test_clone_drops_the_blocks_of_dropped_ops_and_renumbers_the_rest(backend):
    main, rate = fluid.default_main_program(), layers.zeros([1], "float32")
    with main._lr_schedule_guard():
        repeat(2, lambda: repeat(2, lambda: layers.increment(rate)))
    total = layers.assign(layers.create_parameter([1], "float32", is_bias=True))
    repeat(2, lambda: repeat(3, lambda: layers.assign(total + 1, total)))
    fluid.optimizer.SGD(rate).minimize(total)
    twin = main.clone(for_test=True)
    assert (main.num_blocks, main.clone().num_blocks) == (5, 5)
    assert [(block.idx, block.parent_idx) for block in twin.blocks] == [(0, -1), (1, 0), (2, 1)]
    bodies = [op.sub_block for block in twin.blocks for op in block.ops if op.type == "while"]
    assert bodies == twin.blocks[1:]
    assert np.ravel(started().run(twin, fetch_list=[total, rate])).tolist() == [6, 0]


def test_a_test_clone_of_a_program_that_does_not_train_keeps_every_op(backend):
    x = fluid.data("x", [1])
    x.stop_gradient = False
    [slope] = fluid.gradients(x * x * layers.exponential_decay(3.0, 1, 0.5), x)
    twin = fluid.default_main_program().clone(for_test=True)
    assert started().run(twin, {"x": np.array([2], "float32")}, [slope])[0].item() == 12


def test_only_the_test_clone_is_in_test_mode():
    layers.dropout(fluid.data("x", [2]), 0.5)
    main = fluid.default_main_program()
    programs = [main.clone(for_test=True), main.clone(), main]
    assert [p.global_block().ops[0].attr("is_test") for p in programs] == [True, False, False]


def test_an_op_without_a_record_can_be_cloned():
    block = fluid.default_main_program().global_block()
    block.ops.append(Operator(block, "from_a_file", {}, {}, {"is_test": False}))
    assert block.program.clone(for_test=True).global_block().ops[0].attrs["is_test"]


def test_guards_set_the_role_of_new_ops_and_restore_it():
    main, x = fluid.default_main_program(), fluid.data("x", [1])
    with main._optimized_guard([x, "x@GRAD"]):
        with main._lr_schedule_guard():
            schedule = layers.scale(x)
        with main._lr_schedule_guard(is_with_opt=True):
            both = layers.scale(x)
        with pytest.raises(KeyError), main._backward_role_guard():
            backward = layers.scale(x)
            raise KeyError
        update = layers.scale(x)
    roles = [v.op.attr("op_role") for v in (schedule, both, backward, update, layers.scale(x))]
    assert roles == [16, 18, OpRole.Backward, OpRole.Optimize, OpRole.Forward]


def test_a_program_can_be_written_with_blocks_alone(backend):
    top = fluid.default_main_program().global_block()
    startup = fluid.default_startup_program().global_block()
    startup.create_parameter([2], "float32", "w", initializer=fluid.initializer.Constant(3))
    w = top.create_parameter(
        name="w", shape=[2], dtype="float32", optimize_attr={"learning_rate": 2}
    )
    offset = top.create_var(shape=[2], dtype="float32", initializer=fluid.initializer.Constant(1))
    total = top.create_var(name="total")
    top.append_op(type="sum", inputs={"X": [w, offset.name]}, outputs={"Out": [total]})
    fluid.optimizer.SGD(0.25).minimize(layers.reduce_sum(total))
    assert list(top.iter_parameters()) == [w] and w.persistable and total.shape == (2,)
    assert started().run(fetch_list=[total])[0].tolist() == [4, 4]
    assert stored("w").tolist() == [2.5, 2.5]


def test_a_cloned_variable_reaches_the_stored_value(backend):
    w = layers.create_parameter([2], "float64", "w", is_bias=True)
    other = fluid.Program()
    with fluid.program_guard(other):
        twin = other.global_block()._clone_variable(w)
        layers.assign(twin + 2, twin)
    assert type(twin) is fluid.Variable and twin.var_type == w.var_type
    started().run(other)
    assert stored("w").tolist() == [2, 2]
    x = fluid.data("x", [None, 1], lod_level=1)
    assert other.global_block()._clone_variable(x).persistable
    plain = fluid.Program().global_block()._clone_variable(x, force_persistable=False)
    assert (plain.persistable, plain.is_data, plain.lod_level) == (False, True, 1)


def test_bad_declarations_are_explained():
    top = fluid.default_main_program().global_block()
    assert top.create_var("v", [2]) is top.create_var("v", [2]) is top.create_var("v")
    with pytest.raises(ProgramError, match=r"needed with shape \[3\]"):
        top.create_var("v", [3])
    with pytest.raises(ShapeError, match=r"would have shape \[-1, 2\]"):
        top.create_parameter([None, 2], "float32")


def test_every_edit_raises_the_version():
    main = fluid.default_main_program()
    top = main.global_block()
    edits = [
        lambda: top.create_var("v"),
        lambda: top.create_parameter([1], "float32", "w"),
        lambda: top.append_op("scale", {"X": "w"}, {"Out": "v"}),
        lambda: top._prepend_op("assign", {"X": "w"}, {"Out": "v"}),
        lambda: top.ops[1]._set_attr("scale", 2.0),
        lambda: top._remove_op(0),
        lambda: top._remove_var("v"),
        main._create_block,
    ]
    for edit in edits:
        before = main.version
        edit()
        assert main.version > before
    main._rollback()
    assert main.current_block() is top


def test_a_test_clone_leaves_out_a_hand_written_update(backend):
    loss = regression()
    for parameter, gradient in fluid.append_backward(loss):
        layers.assign(parameter - 0.1 * gradient, parameter)
    test_program = fluid.default_main_program().clone(for_test=True)
    assert op_types(test_program) == [["mul", "elementwise_add", "mean"]]
    started().run(test_program, {"x": np.ones((1, 2), "float32")})
    assert stored("fc_0.b_0") == 0


def test_a_test_clone_leaves_out_what_is_computed_from_a_schedule():
    loss = regression()
    fluid.optimizer.SGD(2 * layers.noam_decay(4, 10)).minimize(loss)
    test_program = fluid.default_main_program().clone(for_test=True)
    assert op_types(test_program) == [["mul", "elementwise_add", "mean"]]


def test_a_test_clone_keeps_a_gradient_penalty(backend):
    loss, main = regression(), fluid.default_main_program()
    x = main.global_block().var("x")
    x.stop_gradient = False
    penalty = layers.reduce_sum(layers.square(fluid.gradients(loss, x)[0]))
    fluid.optimizer.SGD(1.0).minimize(loss + penalty)
    feed = {"x": np.ones((1, 2), "float32")}
    [got] = started().run(main.clone(for_test=True), feed, [penalty])
    np.testing.assert_allclose(got, [(stored("fc_0.w_0") ** 2).sum()], rtol=1e-6)


def test_renaming_a_variable_reaches_its_readers_and_gradients(backend):
    loss, top = regression(), fluid.default_main_program().global_block()
    fluid.append_backward(loss)
    assert top._rename_var("fc_0.tmp_1", "score").op.idx == 1
    feed = {"x": np.ones((2, 2), "float32")}
    score, mean, d_bias = started().run(feed=feed, fetch_list=["score", loss, "fc_0.b_0@GRAD"])
    np.testing.assert_allclose([score.mean(), 1], [mean.item(), d_bias.item()], rtol=1e-6)
    with pytest.raises(ProgramError, match="x already"):
        top._rename_var("score", "x")


def test_a_declaration_can_be_corrected_through_desc(backend):
    x = fluid.data("x", [None, None])
    doubled = x * 2
    doubled.desc.set_shape([-1, 3])
    doubled.desc.set_lod_level(1)
    assert (doubled.desc.shape(), doubled.lod_level) == ([-1, 3], 1)
    out = layers.fc(doubled, 2)
    [got] = started().run(feed={"x": np.ones((4, 3), "float32")}, fetch_list=[out])
    assert got.shape == (4, 2)


def test_inference_optimize_switches_to_test_mode(backend):
    out = layers.dropout(layers.ones([4], "float32"), 0.25)
    [got] = started().run(fluid.default_main_program()._inference_optimize(), fetch_list=[out])
    assert got.tolist() == [0.75] * 4
