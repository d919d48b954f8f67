"""Control flow: what samples cannot express, and what is refused."""

import re

import numpy as np
import pytest
from support import ROOT, command, lod, started

from reffluid import fluid
from reffluid.core.errors import DTypeError, ProgramError, RangeError, ShapeError, UnsetError
from reffluid.fluid import layers as L


def number(value, dtype="int64"):
    return L.fill_constant([1], dtype, value)


def source(name, *shape):
    variable = fluid.data(name, shape, "float64")
    variable.stop_gradient = False
    return variable


def run(fetches, **feed):
    tensors = started().run(feed=feed, fetch_list=fetches, return_numpy=False)
    return [np.array(tensor).tolist() for tensor in tensors]


def running_product(x, first, stop_steps=False):
    rnn = L.StaticRNN()
    with rnn.step():
        step, product = rnn.step_input(x), rnn.memory(first)
        step.stop_gradient = stop_steps
        rnn.update_memory(product, product * step)
        rnn.output(product * step)
    return rnn()


def last_op(op_type):
    return [op for op in fluid.default_main_program().global_block().ops if op.type == op_type][-1]


def test_while_loop_assigns_all_its_variables_at_once(backend):
    limit, first = number(3), [number(0), number(1), number(2), number(3)]
    results = L.while_loop(lambda i, *_: i < limit, lambda i, a, b, c: [i + 1, b, a, a], first)
    assert run(results) == [[3], [2], [1], [1]]


def test_while_loop_can_start_two_variables_from_one(backend):
    zero, limit = number(0), number(3)
    results = L.while_loop(lambda i, _: i < limit, lambda i, n: [i + 1, n + 10], [zero, zero])
    assert run(results) == [[3], [30]]


def test_while_loop_can_carry_its_own_condition_and_change_a_dict(backend):
    def body(more, state):
        state["n"] = state["n"] + 1
        return state["n"] < 4, state

    _, state = L.while_loop(lambda more, _: more, body, [number(1, "bool"), {"n": number(0)}])
    assert run([state["n"]]) == [[4]]


def test_a_branch_not_taken_does_not_run(backend):
    empty = L.create_array("int64")
    assert run(
        [L.cond(number(0, "bool"), lambda: L.array_read(empty, number(0)), lambda: number(7))]
    ) == [[7]]


@pytest.mark.parametrize("value", [True, False])
def test_a_branch_may_change_its_condition(value, backend):
    flag, runs = number(value, "bool"), number(0)

    def flip(result):
        L.logical_not(flag, out=flag)
        L.increment(runs)
        return number(result)

    result = L.cond(flag, lambda: flip(1), lambda: flip(0))
    assert run([result, flag, runs]) == [[value], [not value], [1]]


def test_cond_can_return_an_array(backend):
    x, zero = source("x", 1), number(0)
    chosen = L.cond(x > 0, lambda: L.array_write(x * x, zero), lambda: L.array_write(-x, zero))
    y = L.array_read(chosen, zero)
    fetches = [y, *fluid.gradients(y, x)]
    assert run(fetches, x=np.array([3.0])) == [[9], [6]]
    assert run(fetches, x=np.array([-3.0])) == [[3], [-1]]


def test_second_order_gradient_through_branches_and_a_static_rnn(backend):
    x = source("x", 1, 1)
    rows = L.IfElse(x > 0)
    with rows.true_block():
        rows.output(rows.input(x) * rows.input(x))
    with rows.false_block():
        rows.output(rows.input(x))
    [square] = rows()
    cube = L.cond(x > 0, lambda: square * x, lambda: x)
    powers = running_product(L.reshape(L.concat([x, x]), [2, 1, 1]), cube)  # x**4 and x**5
    [slope] = fluid.gradients(powers, x)
    [curvature] = fluid.gradients(slope, x)
    assert run([slope, curvature], x=np.array([[2.0]])) == [[[4 * 8 + 5 * 16]], [[12 * 4 + 20 * 8]]]


def test_stopping_a_step_leaves_other_uses_of_its_input_alone(backend):
    x, first = source("x", 2, 1), source("first", 1)
    loss = L.reduce_sum(running_product(x, first, stop_steps=True)) + 10 * L.reduce_sum(x)
    feed = {"x": np.array([[2.0], [3.0]]), "first": np.ones(1)}
    assert run(fluid.gradients(loss, [x, first]), **feed) == [[[10], [10]], [8]]


def test_a_parameter_can_be_a_first_state(backend):
    first = L.create_parameter([1], "float64", default_initializer=fluid.initializer.Constant(1))
    loss = L.reduce_sum(running_product(source("x", 2, 1), first))
    [(_, gradient)] = fluid.backward.append_backward(loss)
    assert gradient.type == fluid.core.VarDesc.VarType.LOD_TENSOR
    assert run([gradient], x=np.array([[2.0], [3.0]])) == [[8]]


def test_recurrent_can_run_in_reverse(backend):
    x = source("x", 3, 1)
    products = running_product(x, number(1, "float64"))
    last_op("recurrent")._set_attr("reverse", True)
    got = run([products, *fluid.gradients(products, x)], x=np.array([[2.0], [3.0], [5.0]]))
    assert got == [[[30], [15], [5]], [[15], [15], [10]]]


def test_static_rnn_over_no_steps(backend):
    x, first = source("x", -1, 2), source("first", 2)
    products = running_product(x, first)
    fetches = [products, *fluid.gradients(products, first)]
    assert run(fetches, x=np.zeros((0, 2)), first=np.ones(2)) == [[], [0, 0]]


def test_static_rnn_can_step_through_a_vector(backend):
    x = source("x", 3)
    products = running_product(x, number(1, "float64"))
    got = run([products, *fluid.gradients(products, x)], x=np.array([2.0, 3.0, 5.0]))
    assert got == [[[2], [6], [30]], [19, 12, 6]]


def test_a_variable_of_a_body_hides_an_outer_one_of_its_name(backend):
    outer = number(1)

    def branch():
        inner = fluid.default_main_program().current_block().create_var(outer.name)
        return L.increment(L.fill_constant([1], "int64", 10, out=inner))

    assert run([L.cond(number(1, "bool"), branch, lambda: outer), outer]) == [[11], [1]]


def two_sided(x, mask, true_fn=lambda rows: rows):
    choice = L.IfElse(mask)
    with choice.true_block():
        choice.output(true_fn(choice.input(x)))
    with choice.false_block():
        choice.output(-choice.input(x))
    return choice()


def test_the_inference_names_of_ops_run(backend):
    x = source("x", -1, 1)
    outputs = two_sided(x, x > 0)
    for op in fluid.default_main_program().global_block().ops:
        if op.type in ("conditional_block", "merge_lod_tensor"):
            op.type += "_infer"
    assert run(outputs, x=np.array([[1.0], [-2.0]])) == [[[1], [2]]]


def test_if_else_over_no_rows(backend):
    x = source("x", -1, 1)
    [out] = two_sided(x, x > 0)
    assert run([out, *fluid.gradients(out, x)], x=np.zeros((0, 1))) == [[], []]


def test_print_shows_the_value_and_then_its_gradient(backend, capsys):
    x = source("x", -1, 2)
    shown = L.Print(x, message="hi", summarize=3)
    gradients = fluid.gradients(L.reduce_sum(shown * 0.5), x)
    assert run(gradients, x=lod([[0, 0.37], [2, 3]], [0, 2])) == [[[0.5, 0.5]] * 2]
    about = "\tshape: [2,2,]\n\tdtype: d\n\tLoD: [[ 0,0,2, ]]\n"
    assert re.sub(r"(?m)^\d+\thi\tThe place is:CPUPlace\n", "", capsys.readouterr().out) == (
        f"Tensor[x]\n{about}\tdata: 0,0.37,2,\n"
        f"Tensor[{shown.name}@GRAD]\n{about}\tdata: 0.5,0.5,0.5,\n"
    )


@pytest.mark.parametrize(("phase", "data"), [("forward", "3,"), ("backward", "1,")])
def test_print_can_be_limited(phase, data, backend, capsys):
    x = source("x", 1)
    fluid.gradients(L.Print(x, 2, None, -1, False, False, False, False, phase), x)
    for _ in range(3):
        run([], x=np.array([3.0]))
    assert capsys.readouterr().out.splitlines()[1::2] == [f"\tdata: {data}"] * 2


def _static_rnn(body):
    rnn = L.StaticRNN()
    with rnn.step():
        body(rnn)


def _without_output(choice):
    with choice.true_block():
        pass


REFUSED = [
    (DTypeError, "boolean Variable", lambda x, yes: L.cond(x, lambda: x, lambda: x)),
    (ShapeError, "one boolean", lambda x, yes: L.cond(x > 0, lambda: x, lambda: x)),
    (DTypeError, "must be a function", lambda x, yes: L.cond(yes, x, x)),
    (DTypeError, "only Variables", lambda x, yes: L.cond(yes, lambda: 1, lambda: 2)),
    (ProgramError, "only the true", lambda x, yes: L.cond(yes, lambda: x)),
    (ProgramError, r"\(x, x\) and x", lambda x, yes: L.cond(yes, lambda: (x, x), lambda: x)),
    (DTypeError, "pairs", lambda x, yes: L.case([])),
    (DTypeError, "integer Variable", lambda x, yes: L.switch_case(x, [lambda: x])),
    (ProgramError, "repeat", lambda x, yes: L.switch_case(number(0), [(1, list), (1, list)])),
    (ProgramError, "outside its Switch", lambda x, yes: L.Switch().case(yes)),
    (ProgramError, "no case", lambda x, yes: L.Switch().default()),
    (ShapeError, "one boolean", lambda x, yes: L.While(x > 0)),
    (ProgramError, "empty", lambda x, yes: L.while_loop(lambda: yes, list, [])),
    (DTypeError, "list or tuple", lambda x, yes: L.while_loop(list, list, x)),
    (ProgramError, "must match", lambda x, yes: L.while_loop(lambda x: yes, lambda x: [x, x], [x])),
    (ProgramError, "outside the blocks", lambda x, yes: L.IfElse(yes).input(x)),
    (ProgramError, "no outputs", lambda x, yes: L.IfElse(yes)()),
    (ProgramError, "no output", lambda x, yes: _without_output(L.IfElse(yes))),
    (ProgramError, "outside the StaticRNN", lambda x, yes: L.StaticRNN().step_input(x)),
    (ProgramError, "needs a step input", lambda x, yes: _static_rnn(lambda r: r.output(x))),
    (ProgramError, "first value", lambda x, yes: _static_rnn(lambda r: r.memory(shape=[1]))),
    (ProgramError, "not a memory", lambda x, yes: _static_rnn(lambda r: r.update_memory(x, x))),
    (ProgramError, "next step", lambda x, yes: _static_rnn(lambda r: r.memory(r.step_input(x)))),
    (ShapeError, "2 steps", lambda x, yes: _static_rnn(lambda r: [*map(r.step_input, [x, yes])])),
    (ProgramError, "print_phase", lambda x, yes: L.Print(x, print_phase="sideways")),
]


@pytest.mark.parametrize(("error", "words", "build"), REFUSED)
def test_refused_while_building(error, words, build):
    with pytest.raises(error, match=words):
        build(source("x", 2, 3), number(1, "bool"))
    assert fluid.default_main_program().current_block().idx == 0


def test_step_inputs_must_have_the_same_steps(backend):
    x, y, rnn = source("x", -1, 1), source("y", -1, 1), L.StaticRNN()
    with rnn.step():
        rnn.output(rnn.step_input(x) + rnn.step_input(y))
    with pytest.raises(ShapeError, match=r"(?s)same number of steps.*\[2, 1\].*\[3, 1\]"):
        run([rnn()], x=np.ones((2, 1)), y=np.ones((3, 1)))


def test_an_error_names_the_step_of_a_static_rnn(backend):
    ids, table, rnn = fluid.data("ids", [3, 1], "int64"), L.ones([2, 2], "float32"), L.StaticRNN()
    with rnn.step():
        rnn.output(L.gather(table, rnn.step_input(ids)))
    with pytest.raises(RangeError, match="at step 2 of the StaticRNN"):
        run([rnn()], ids=np.array([[0], [1], [2]]))


def test_if_else_needs_a_boolean_and_a_result_for_each_row(backend):
    x, mask = source("x", -1, 1), fluid.data("mask", [-1, 1], "bool")
    outputs = two_sided(x, mask, lambda rows: L.concat([rows, rows]))
    with pytest.raises(ShapeError, match="each of the 2 rows of x, but has 3"):
        run(outputs, x=np.ones((2, 1)), mask=np.ones((3, 1), bool))
    with pytest.raises(ShapeError, match="true branch got 2 items, but gave 4"):
        run(outputs, x=np.ones((2, 1)), mask=np.ones((2, 1), bool))


def test_a_variable_that_no_case_assigned_cannot_be_read(backend):
    out = L.create_tensor("int64")
    with L.Switch() as switch, switch.case(number(0, "bool")):
        L.assign(number(1), out)
    with pytest.raises(UnsetError, match=out.name):
        run([out + 1])


def test_a_model_that_fluid_saved_gives_its_results(backend):
    folder = ROOT / "tests" / "interop"
    done = command(
        "run", folder / "exchange_control_flow.py", "check", folder / "control_flow_by_fluid"
    )
    assert done.returncode == 0, done.stderr
