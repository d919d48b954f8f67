"""Branches, `while_loop`, StaticRNN, and the ops that DynamicRNN and IfElse are made of."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, Variable, sample

C = L.control_flow
WITH_EMPTY = [[2, 0, 3, 1]]
NESTED = [[2, 1, 3], [2, 3, 1, 2, 4, 1]]


def _flag(m: Maker, value: bool) -> Variable:
    return m.given([value], "bool")


def _int(value: int, dtype: str = "int64") -> Variable:
    return L.fill_constant([1], dtype, value)


def _mask(m: Maker, *values: bool) -> Variable:
    return m.given([[value] for value in values], "bool", open_batch=True)


@sample
def cond(m: Maker) -> Outputs:
    x, y, outputs = m.floats(2, 3), m.floats(2, 3), []
    for value in (True, False):
        pair = L.cond(
            _flag(m, value), lambda: (L.tanh(x), [x * y]), lambda: (L.fc(y, 3), [L.exp(x)]), "c"
        )
        outputs += [pair[0], *pair[1]]
    return outputs


@sample
def cond_keeps_lod(m: Maker) -> Outputs:
    x = m.floats(2, lengths=WITH_EMPTY)
    return L.cond(_flag(m, False), lambda: L.tanh(x), lambda: L.exp(x))


@sample
def cond_without_results(m: Maker) -> Outputs:
    count = L.zeros([1], "int64")

    def add(step: int) -> None:
        L.increment(count, step)

    L.cond(_flag(m, True), lambda: add(1))
    L.cond(_flag(m, True), None, lambda: add(10))
    L.cond(_flag(m, False), lambda: add(100), lambda: add(1000))
    return count


@sample
def case(m: Maker) -> Outputs:
    x, no, yes = m.floats(3), _flag(m, False), _flag(m, True)
    tanh, exp, square = (lambda: L.tanh(x)), (lambda: L.exp(x)), (lambda: L.square(x))
    return [
        L.case([(no, tanh), (yes, exp), (yes, square)]),
        L.case([(no, tanh), (no, exp)], square),
        L.case([(no, tanh), (no, exp)]),
        L.case([(no, tanh)]),
    ]


@sample
def switch_case(m: Maker) -> Outputs:
    x, one, nine = m.floats(3), m.given([1], "int32"), m.given([9], "int64")
    tanh, exp, square = (lambda: L.tanh(x)), (lambda: L.exp(x)), (lambda: L.square(x))
    return [
        L.switch_case(one, [tanh, exp, square]),
        L.switch_case(one, {4: exp, 1: tanh}, square),
        L.switch_case(nine, [(4, exp), (1, tanh)]),
        L.switch_case(nine, [tanh, exp], square),
    ]


@sample
def switch(m: Maker) -> Outputs:
    outputs = []
    for flags in ([True, True], [False, True], [False, False]):
        out = L.create_global_var([1], 0.0, "int64", persistable=True)
        with L.Switch() as choice:
            for number, flag in enumerate(flags, 1):
                with choice.case(_flag(m, flag)):
                    L.assign(_int(number), out)
            with choice.default():
                L.assign(_int(-1), out)
        outputs.append(out)
    return outputs


def _if_else(x: Variable, mask: Variable) -> list[Variable]:
    choice = L.IfElse(mask)
    with choice.true_block():
        choice.output(L.fc(choice.input(x), 2, act="tanh"), L.exp(choice.input(x)))
    with choice.false_block():
        choice.output(L.fc(choice.input(x), 2), L.square(choice.input(x)))
    return choice()


@sample
def if_else(m: Maker) -> Outputs:
    return _if_else(m.floats(3, rows=4), _mask(m, True, False, False, True))


@sample
def if_else_with_an_empty_side(m: Maker) -> Outputs:
    x = m.floats(3, rows=2)
    return _if_else(x, _mask(m, True, True)) + _if_else(x, _mask(m, False, False))


@sample
def if_else_with_one_block(m: Maker) -> Outputs:
    x, choice = m.floats(3, rows=3), L.IfElse(_mask(m, True, False, False))
    with choice.false_block():
        choice.output(L.tanh(choice.input(x)))
    return choice()


@sample(not_in_fluid="Fluid forgets the lod_level of a branch's input")
def if_else_over_sequences(m: Maker) -> Outputs:
    x, choice = m.floats(2, lengths=WITH_EMPTY), L.IfElse(_mask(m, False, True, False, False))
    with choice.true_block():
        choice.output(L.sequence_pool(choice.input(x), "sum", pad_value=2), choice.input(x))
    with choice.false_block():
        choice.output(L.sequence_pool(choice.input(x), "sqrt"), L.tanh(choice.input(x)))
    return choice()


@sample
def split_and_merge(m: Maker) -> Outputs:
    x, outputs = m.floats(2, lengths=[[1, 2], [2, 1, 3]]), []
    for level, mask in enumerate([_mask(m, False, True), _mask(m, False, True, False)]):
        true, false = C.split_lod_tensor(x, mask, level)
        outputs += [true, false, C.merge_lod_tensor(L.tanh(true), false, x, mask, level)]
    return outputs


@sample(fluid_wrong={"gradients": "Fluid fails on the output that was not selected"})
def select(m: Maker) -> Outputs:
    x, y, mask = m.floats(2), m.floats(2), m.given([1], "int32")
    outputs = [L.create_tensor(m.dtype), L.assign(y)]
    C.select_output(L.tanh(x), outputs, mask)
    return C.select_input([y, outputs[1]], mask)


@sample(fluid_wrong={"gradients": "Fluid's gradient through `assign` is wrong"})
def while_loop(m: Maker) -> Outputs:
    def body(i: Variable, state: dict[str, Variable], seen: Variable) -> Outputs:
        L.array_write(state["h"], i, seen)
        h = L.fc(state["h"], 3, act="tanh")
        return [i + 1, {"total": state["total"] + h, "h": h}, seen]

    x, limit = m.floats(2, 3), _int(3)
    first = [_int(0), {"h": L.tanh(x), "total": L.exp(x)}, L.create_array(m.dtype)]
    i, state, seen = L.while_loop(lambda i, *_: i < limit, body, first, name="loop")
    return [i, state["h"], state["total"], L.array_read(seen, _int(1))]


@sample(fluid_wrong={"gradients": "Fluid has none with `is_test`"})
def while_loop_with_a_branch(m: Maker) -> Outputs:
    x, limit, two = m.floats(3), _int(4), _int(2)

    def body(i: Variable, value: Variable) -> Outputs:
        return i + 1, L.cond(i < two, lambda: value * x, lambda: L.tanh(value))

    return L.while_loop(lambda i, _: i < limit, body, (_int(0), L.exp(x)), is_test=True)


@sample
def static_rnn(m: Maker) -> Outputs:
    x, y, first, outer = m.floats(4, 2, 3), m.floats(4, 2, 1), m.floats(2, 3), m.floats(3)
    rnn = L.StaticRNN()
    with rnn.step():
        step, weight = rnn.step_input(x), rnn.step_input(y)
        h = rnn.memory(first)
        total = rnn.memory(shape=[-1, 1], batch_ref=step, init_value=0.5)
        state = L.fc([step * outer, h], 3, act="tanh")
        rnn.update_memory(h, state)
        rnn.update_memory(total, total * weight)
        rnn.step_output(state)
        rnn.output(total)
    return rnn()


@sample
def static_rnn_without_memories(m: Maker) -> Outputs:
    x, rnn = m.floats(3, 2), L.StaticRNN()
    with rnn.step():
        rnn.output(L.tanh(rnn.step_input(x)))
    return rnn()


@sample
def static_rnn_with_other_batch_axes(m: Maker) -> Outputs:
    x, reference = m.floats(3, 2, 4), m.floats(4, 5, grad=False)
    rnn = L.StaticRNN("steps")
    with rnn.step():
        step = rnn.step_input(x)
        h = rnn.memory(None, [2, -1], reference, 0.25, init_batch_dim_idx=1, ref_batch_dim_idx=0)
        state = L.tanh(L.elementwise_add(step, h))
        rnn.update_memory(h, state)
        rnn.output(state)
    return rnn()


@sample(not_in_fluid="Fluid cannot find parameters from a nested StaticRNN")
def static_rnn_in_static_rnn(m: Maker) -> Outputs:
    x, first = m.floats(2, 3, 2, 2), m.floats(2, 2)
    outer = L.StaticRNN()
    with outer.step():
        document, summary = outer.step_input(x), outer.memory(first)
        inner = L.StaticRNN()
        with inner.step():
            word, h = inner.step_input(document), inner.memory(summary)
            state = L.fc(word * h, 2, act="tanh")
            inner.update_memory(h, state)
            inner.output(state)
        outer.update_memory(summary, L.reduce_sum(inner(), 0))
        outer.output(inner())
    return outer()


@sample
def rank_table_by_hand(m: Maker) -> Outputs:
    x, states = m.floats(2, lengths=WITH_EMPTY), m.floats(3, rows=4)
    table = C.lod_rank_table(x)
    steps, ranked = C.lod_tensor_to_array(x, table), L.reorder_lod_tensor_by_rank(states, table)
    return [
        C.max_sequence_len(table),
        L.array_read(steps, _int(1)),
        C.array_to_lod_tensor(steps, table),
        C.shrink_memory(ranked, _int(1), table),
    ]


@sample
def dynamic_rnn_in_dynamic_rnn(m: Maker) -> Outputs:
    x = m.floats(2, lengths=NESTED)
    outer = L.DynamicRNN()
    with outer.block():
        sentence, summary = outer.step_input(x), outer.memory(shape=[2], value=0.5, dtype=m.dtype)
        inner = L.DynamicRNN()
        with inner.block():
            word, h = inner.step_input(sentence), inner.memory(summary, need_reorder=True)
            state = L.fc([word, h], 2, act="tanh")
            inner.update_memory(h, state)
            inner.output(state)
        outer.update_memory(summary, L.sequence_pool(inner(), "last"))
        outer.output(inner(), summary)
    return outer()


@sample(fluid_wrong={"gradients": "Fluid cannot differentiate an IfElse in a loop"})
def branches_in_dynamic_rnn(m: Maker) -> Outputs:
    x, zero = m.floats(1, lengths=WITH_EMPTY), L.zeros([1], m.dtype)
    rnn = L.DynamicRNN()
    with rnn.block():
        step, h = rnn.step_input(x), rnn.memory(shape=[1], value=0.5, dtype=m.dtype)
        by_row = L.IfElse(step > zero)
        with by_row.true_block():
            by_row.output(by_row.input(h) * by_row.input(step))
        with by_row.false_block():
            by_row.output(L.tanh(by_row.input(h)))
        [state] = by_row()
        state = L.cond(rnn.step_idx < _int(1), lambda: L.exp(state), lambda: state + step)
        rnn.update_memory(h, state)
        rnn.output(state)
    return rnn()


@sample(fluid_wrong={"gradients": "Fluid fails on the slot that is not read"})
def array_of_several_widths(m: Maker) -> Outputs:
    array = L.array_write(m.floats(2, 3), _int(0))
    return L.fc(L.array_read(L.array_write(m.floats(2, 4), _int(1), array), _int(1)), 2)


@sample
def joining_an_array_drops_lod(m: Maker) -> Outputs:
    array = L.array_write(m.floats(2, lengths=[[1, 2]]), _int(0))
    L.array_write(m.floats(2, lengths=[[3]]), _int(1), array)
    return L.tensor_array_to_tensor(array, 0)[0]


@sample(not_in_fluid="Fluid fails when a step has only empty sequences")
def two_levels_with_empty_sequences(m: Maker) -> Outputs:
    x, rnn = m.floats(2, lengths=[[2, 0, 3], [1, 0, 2, 0, 1]]), L.DynamicRNN()
    with rnn.block():
        sentence, h = rnn.step_input(x), rnn.memory(shape=[2], value=0.5, dtype=m.dtype)
        words = L.DynamicRNN()
        with words.block():
            words.output(words.step_input(sentence) * words.static_input(h))
        state = L.tanh(h + L.sequence_pool(words(), "sum") + L.reduce_sum(rnn.static_input(x)))
        rnn.update_memory(h, state)
        rnn.output(words(), state)
    return rnn()


@sample
def printed(m: Maker) -> Outputs:
    return L.Print(L.tanh(m.floats(2, lengths=WITH_EMPTY)), 1, "x", 3, False, False, False, False)
