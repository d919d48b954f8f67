"""Sequence ops, built-in cells, While, DynamicRNN and decoding."""

from ..kit import L, Maker, Outputs, Variable, fluid, sample

RAGGED = [[2, 4, 1, 4]]
WITH_EMPTY = [[2, 0, 3, 1]]
POOLS = "sum", "average", "sqrt", "max", "first", "last"


@sample
def pools(m: Maker) -> Outputs:
    x = m.floats(3, lengths=WITH_EMPTY)
    return [L.sequence_pool(x, kind, pad_value=0.5) for kind in POOLS]


@sample
def pool_of_two_levels(m: Maker) -> Outputs:
    return L.sequence_pool(m.floats(2, 2, lengths=[[1, 2], [2, 1, 3]]), "average")


@sample
def pools_of_two_levels_with_empty_sequences(m: Maker) -> Outputs:
    x = m.floats(2, lengths=[[2, 0, 2], [2, 0, 3, 1]])
    pooled = [L.sequence_pool(x, kind, pad_value=-2.0) for kind in POOLS]
    return [
        *pooled,
        L.sequence_pool(pooled[0], "max"),
        L.sequence_first_step(x),
        L.sequence_last_step(x),
    ]


@sample
def expand_and_softmax_of_two_levels(m: Maker) -> Outputs:
    y = m.floats(1, lengths=[[2, 0, 2], [2, 0, 3, 1]])
    return [
        L.sequence_expand(m.floats(2, lengths=[[1, 2, 2]]), y, ref_level=0, name="named"),
        L.sequence_expand(m.floats(2, lengths=RAGGED), y, ref_level=1),
        L.sequence_softmax(y, name="weights"),
    ]


@sample
def expand_and_softmax(m: Maker) -> Outputs:
    y, nested = (
        m.floats(1, lengths=WITH_EMPTY),
        m.floats(1, lengths=[[1, 2], [2, 1, 3]], grad=False),
    )
    return [
        L.sequence_expand(m.floats(4, 2), y),
        L.sequence_expand(m.floats(2, lengths=RAGGED), y),
        L.sequence_expand(m.floats(2, 2), nested, ref_level=0),
        L.sequence_softmax(y),
    ]


@sample(fluid_wrong={"shapes": "Fluid declares the padded length as 1"})
def pad(m: Maker) -> Outputs:
    x = m.floats(2, lengths=WITH_EMPTY)
    return [
        *L.sequence_pad(x, m.floats(1, grad=False)),
        *L.sequence_pad(x, m.floats(2, grad=False), 5),
    ]


@sample
def lod_reset(m: Maker) -> Outputs:
    x = m.floats(2, lengths=WITH_EMPTY)
    nested = m.floats(1, lengths=[[1, 2], [2, 1, 3]], grad=False)
    offsets = m.given([0, 1, 6], "int32")
    return L.lod_reset(x, nested), L.lod_reset(x, offsets), L.lod_reset(x, target_lod=[0, 4, 6])


@sample
def lstm(m: Maker) -> Outputs:
    x, h, c = m.floats(12, lengths=RAGGED), m.floats(3, rows=4), m.floats(3, rows=4)
    odd = dict(gate_activation="sigmoid", cell_activation="identity", candidate_activation="relu")
    return [
        L.dynamic_lstm(x, 12, dtype=m.dtype)[0],
        L.dynamic_lstm(x, 12, h, c, is_reverse=True, dtype=m.dtype)[0],
        L.dynamic_lstm(x, 12, use_peepholes=False, dtype=m.dtype, **odd)[0],
    ]


@sample(fluid_wrong={"gradients": "Fluid drops the gradient of the cell output"})
def lstm_cell_output(m: Maker) -> Outputs:
    return L.dynamic_lstm(m.floats(8, lengths=WITH_EMPTY), 8, dtype=m.dtype)


@sample
def gru(m: Maker) -> Outputs:
    x = m.floats(9, lengths=RAGGED)
    return [
        L.dynamic_gru(x, 3),
        L.dynamic_gru(x, 3, is_reverse=True, h_0=m.floats(3, rows=4), origin_mode=True),
        L.dynamic_gru(x, 3, candidate_activation="relu"),
    ]


@sample(fluid_wrong={"gradients": "Fluid drops the gradients of the gate outputs"})
def gru_unit(m: Maker) -> Outputs:
    x, h = m.floats(4, 9), m.floats(4, 3)
    return [*L.gru_unit(x, h, 9), *L.gru_unit(x, h, 9, bias_attr=False, origin_mode=True)]


@sample
def viterbi(m: Maker) -> Outputs:
    L.create_parameter([6, 4], m.dtype, name="transitions")
    attr, x = fluid.ParamAttr(name="transitions"), m.floats(4, lengths=RAGGED)
    padded, lengths = m.floats(3, 4, 4), m.given([[2], [4], [1]], "int64")
    return [
        L.crf_decoding(x, attr),
        L.crf_decoding(x, attr, label=m.ints(4, 1, lengths=RAGGED)),
        L.crf_decoding(padded, attr, length=lengths),
    ]


@sample
def dynamic_rnn(m: Maker) -> Outputs:
    x, first, context = m.floats(2, lengths=RAGGED), m.floats(3, rows=4), m.floats(2, rows=4)
    rnn = L.DynamicRNN()
    with rnn.block():
        step, static = rnn.step_input(x), rnn.static_input(context)
        ordered, ranked = rnn.memory(first, need_reorder=True), rnn.memory(first)
        count = rnn.memory(shape=[1], value=0.5, dtype=m.dtype)
        state = L.fc([L.concat([step, static], 1), ordered, ranked], 3, act="tanh")
        rnn.update_memory(ordered, state)
        rnn.update_memory(ranked, state * ranked)
        rnn.update_memory(count, count + L.reduce_sum(step, 1, keep_dim=True))
        rnn.output(state, count)
    return rnn()


@sample
def attention(m: Maker) -> Outputs:
    x, source = m.floats(2, lengths=RAGGED), m.floats(3, lengths=[[3, 1, 2, 2]])
    rnn = L.DynamicRNN()
    with rnn.block():
        step, keys = rnn.step_input(x), rnn.static_input(source)
        h = rnn.memory(shape=[3], dtype=m.dtype)
        scores = L.fc(L.tanh(keys + L.sequence_expand(L.fc(h, 3), keys)), 1, bias_attr=False)
        weights = L.reshape(L.sequence_softmax(scores), [-1])
        context = L.sequence_pool(L.elementwise_mul(keys, weights, 0), "sum")
        state = L.gru_unit(L.fc([context, step], 9), h, 9)[0]
        rnn.update_memory(h, state)
        rnn.output(state)
    return rnn()


@sample
def steps_of_two_levels(m: Maker) -> Outputs:
    x, outputs = m.floats(2, lengths=[[2, 1, 3], [2, 3, 1, 2, 4, 1]]), []
    for level in (0, 1):
        rnn = L.DynamicRNN()
        with rnn.block():
            rnn.output(L.tanh(rnn.step_input(x, level)))
        outputs.append(rnn())
    return outputs


@sample
def while_with_arrays(m: Maker) -> Outputs:
    i, limit = L.fill_constant([1], "int64", 0), L.fill_constant([1], "int64", 3)
    states, more = L.array_write(m.floats(2, 3), i), L.less_than(i, limit)
    with L.While(more).block():
        state = L.fc(L.array_read(states, i), 3, act="tanh")
        L.array_write(state, L.increment(i), states)
        L.less_than(i, limit, cond=more)
    return [L.array_read(states, limit), L.array_length(states)]


@sample(
    fluid_wrong={"shapes": "none for the sizes", "gradients": "one use's gradient counts twice"}
)
def array_to_tensor(m: Maker) -> Outputs:
    array = L.create_array(m.dtype)
    for slot in range(3):
        L.array_write(m.floats(2, 4), L.fill_constant([1], "int64", slot), array)
    return [*L.tensor_array_to_tensor(array), *L.tensor_array_to_tensor(array, 0, use_stack=True)]


@sample(fluid_wrong={"shapes": "Fluid declares none"})
def beam_step(m: Maker) -> Outputs:
    lengths = [[2, 0, 2], [2, 0, 1, 2]]
    pre_ids = m.given([[1], [0], [3], [2], [0]], "int64", lengths)
    pre_scores = m.floats(1, lengths=lengths, grad=False)
    ids, scores = m.ints(9, 4, lengths=lengths), m.floats(4, lengths=lengths, low=0.1, grad=False)
    return [
        *L.beam_search(pre_ids, pre_scores, None, scores, 3, 0, return_parent_idx=True),
        *L.beam_search(pre_ids, pre_scores, ids, scores, 2, 3, 1, False, "named", True),
    ]


def _beam_search(m: Maker, table: Variable, is_accumulated: bool) -> Outputs:
    ones = [[1] * 3, [1] * 3]
    i, limit = L.fill_constant([1], "int64", 0), L.fill_constant([1], "int64", 5)
    all_ids = L.array_write(m.given([[1], [2], [4]], "int64", ones), i)
    all_scores = L.array_write(m.given([[0.0]] * 3, lengths=ones, grad=False), i)
    more = L.less_than(i, limit)
    with L.While(more).block():
        ids, scores = L.array_read(all_ids, i), L.array_read(all_scores, i)
        best, best_ids = L.topk(L.lod_reset(L.gather(table, ids), ids), 3)
        if is_accumulated:
            best = L.elementwise_add(L.log(best), L.reshape(scores, [-1]), axis=0)
        ids, scores = L.beam_search(
            ids, scores, best_ids, best, 3, 0, is_accumulated=is_accumulated
        )
        L.array_write(ids, L.increment(i), all_ids)
        L.array_write(scores, i, all_scores)
        L.logical_and(L.less_than(i, limit), L.logical_not(L.is_empty(ids)), out=more)
    return L.beam_search_decode(all_ids, all_scores, 3, 0)


@sample(fluid_wrong={"shapes": "Fluid declares none"})
def beam_search(m: Maker) -> Outputs:
    table = m.rng.uniform(0.05, 0.5, (5, 5))
    table[:, 0] += 0.3
    return _beam_search(m, m.given(table, grad=False), is_accumulated=False)


@sample(fluid_wrong={"shapes": "Fluid declares none"})
def beam_search_with_ties(m: Maker) -> Outputs:
    return _beam_search(m, m.given(m.rng.choice([1.0, 0.5], (5, 5)), grad=False), True)
