"""The ops that steer a run, each with a simple body. Generated programs nest and mix them."""

from collections.abc import Callable

from reffluid import ProgramError, RangeError, ShapeError, fluid
from reffluid.core.operator import Operator
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .arrays import any_tensor, in_a_dynamic_rnn, index

CONDITIONALS = ("conditional_block", "conditional_block_infer")


def _latest_op() -> Operator:
    return fluid.default_main_program().current_block().ops[-1]


@valid("while")
def while_(d: Draw, op_type: str) -> list[Variable]:
    if d.integer(0, 3) == 3:
        return [in_a_dynamic_rnn(d)]
    x, i, limit = d.tensor(), L.fill_constant([1], "int64", 0), index(d, d.choice(2, 0, 1, 5))
    factor, in_array = d.like(x, -1, 1), not d.flag()
    state, going = L.array_write(x, i) if in_array else L.assign(x), L.less_than(i, limit)
    with L.While(going).block():
        new = L.tanh(L.array_read(state, i) if in_array else state) * factor + x
        L.less_than(L.increment(i), limit, cond=going)
        if in_array:
            L.array_write(new, i, state)
        else:
            L.assign(new, state)
    return [L.array_read(state, i) if in_array else state, L.assign(i)]


@invalid(ProgramError, "while")
def never_ends(d: Draw, op_type: str) -> Variable:
    state = L.assign(d.tensor())
    with L.While(d.fixed(d.given([True], "bool"))).block():
        L.assign(L.tanh(state), state)
    return state


def _conditional(op_type: str, test: Variable, is_scalar: bool, body: Callable[[], object]) -> None:
    with L.ConditionalBlock([test], is_scalar).block():
        body()
    if op_type != "conditional_block":  # no layer makes the twin
        made, block = _latest_op(), fluid.default_main_program().current_block()
        inputs = {slot: made.input(slot) for slot in made.input_names}
        outputs = {slot: made.output(slot) for slot in made.output_names}
        block._remove_op(len(block.ops) - 1)
        block.append_op(op_type, inputs, outputs, made.attrs)


@invalid(ShapeError, "while", *CONDITIONALS)
def several_conditions(d: Draw, op_type: str) -> Variable:
    test, state = d.given([True, True], "bool"), L.assign(d.tensor())
    test.var_type = test.var_type.but(shape=(1,))  # so that only the run can tell
    if op_type == "while":
        with L.While(going := L.assign(test)).block():
            L.logical_not(going, out=going)
    else:
        _conditional(op_type, test, True, lambda: L.assign(L.tanh(state), state))
    return state


@valid(*CONDITIONALS)
def conditional_block(d: Draw, op_type: str) -> Variable:
    """A scalar condition decides, or else whether the inputs have any rows, as for IfElse."""
    if is_scalar := not d.flag():
        x, test = d.tensor(), d.fixed(d.given([not d.flag()], "bool"))
    else:
        rows = d.choice(d.size(), 0)
        x, test = d.floats(rows, d.size()), d.given([[True]] * max(rows, 1), "bool")
    y, out = d.like(x), x * 0.5
    _conditional(op_type, test, is_scalar, lambda: L.assign(L.tanh(x) * y, out))
    return out


def _choice(d: Draw, number: int) -> Variable:
    return d.fixed(d.given([number], "int32"))


@valid("select_input")
def select_input(d: Draw, op_type: str) -> Variable:
    x = d.tensor()
    if d.flag():
        y = d.like(x)
        return L.cond(d.fixed(d.given([d.flag()], "bool")), lambda: L.tanh(x), lambda: x * y)
    options = [x, *(d.like(x) for _ in range(d.small()))]
    return L.select_input(options, _choice(d, d.integer(0, len(options) - 1)))


@valid("select_output")
def select_output(d: Draw, op_type: str) -> list[Variable]:
    """The outputs that are not chosen keep their values."""
    x = d.tensor()
    outputs = [d.like(x) * 0.5 for _ in range(d.small())]
    return L.select_output(x, outputs, _choice(d, d.integer(0, len(outputs) - 1)))


def _selected(d: Draw, op_type: str, mask: Variable) -> Variable:
    x = d.tensor()
    if op_type == "select_input":
        return L.select_input([x, d.like(x)], mask)
    return L.select_output(x, [x * 0.5, x * 2.0], mask)[0]


@invalid(RangeError, "select_input", "select_output")
def no_such_choice(d: Draw, op_type: str) -> Variable:
    return _selected(d, op_type, _choice(d, d.choice(2, -1)))


@invalid(ShapeError, "select_input", "select_output")
def several_choices(d: Draw, op_type: str) -> Variable:
    return _selected(d, op_type, d.given([0, 1], "int32"))


@valid("recurrent")
def recurrent(d: Draw, op_type: str) -> list[Variable]:
    steps, batch, width = d.choice(2, 1, 3, 7), d.size(), d.size()
    inputs = [d.fixed(d.floats(steps, batch, width)) for _ in range(d.integer(1, 2))]
    firsts = [d.floats(batch, width) if d.flag() else None for _ in range(d.choice(1, 0, 2))]
    factor, rnn = d.fixed(d.floats(width, low=-1, high=1)), L.StaticRNN()
    with rnn.step():
        slices = [rnn.step_input(x) for x in inputs]
        memories = [rnn.memory(first, [-1, width], slices[0], 0.25) for first in firsts]
        state = L.tanh(L.sums([*slices, *memories]) * 0.5) * factor
        for memory, new in zip(memories, [state, *memories], strict=False):
            rnn.update_memory(memory, new)
        rnn.output(state, L.sums([*slices, *memories]))
    _latest_op()._set_attr("reverse", d.flag())
    return rnn()


@invalid(ShapeError, "recurrent")
def inputs_differ_in_steps(d: Draw, op_type: str) -> Variable:
    steps, row = d.small(), [d.small(), d.size()]
    x, y, rnn = d.fixed(d.floats(steps, *row)), d.floats(steps + 1, *row), L.StaticRNN()
    y.var_type = x.var_type  # so that only the run can tell
    with rnn.step():
        rnn.output(rnn.step_input(x) + rnn.step_input(y))
    return rnn()


@invalid(ShapeError, "recurrent")
def output_changes_shape(d: Draw, op_type: str) -> Variable:
    width = d.size()
    x, first, rnn = d.fixed(d.floats(2, 1, width)), d.floats(1, width), L.StaticRNN()
    with rnn.step():
        step, memory = rnn.step_input(x), rnn.memory(first)
        rnn.update_memory(memory, L.concat([memory, step], 0))
        rnn.output(memory)
    return rnn()


@valid("print")
def print_(d: Draw, op_type: str) -> list[Variable]:
    """It would show only a gradient, and none reaches it, so that a run of the suite is quiet."""
    x, shown = any_tensor(d), [d.flag() for _ in range(4)]
    out = L.Print(x, d.choice(-1, 1), d.choice(None, "x"), d.choice(20, -1), *shown, "backward")
    out.stop_gradient = True
    return [out, x * out]


@valid("backward")
def backward(d: Draw, op_type: str) -> list[Variable]:
    """Several targets, some seeded, with a source that is between and one that is not reached."""
    x = d.tensor()
    y, idle = d.like(x), d.like(x)
    between, stopped = L.tanh(x) * y, L.sigmoid(idle)
    stopped.stop_gradient = True
    targets = [between * x + stopped, L.reduce_sum(L.square(between))][: d.integer(1, 2)]
    seeds = [d.like(x, grad=False) if d.flag() else None, None][: len(targets)]
    sources = [x, y, *[between] * d.flag(), idle]
    gradients = [g for g in fluid.gradients(targets, sources, seeds) if g is not None]
    return [*targets, *gradients]


@invalid(ShapeError, "backward")
def seed_has_another_shape(d: Draw, op_type: str) -> list[Variable]:
    rows, width = d.size(), d.size()
    x, seed = d.floats(rows, width), d.floats(rows + 1, width, grad=False)
    seed.var_type = x.var_type  # so that only the run can tell
    return [g for g in fluid.gradients([L.tanh(x)], [x], [seed]) if g is not None]
