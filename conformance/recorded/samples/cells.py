"""Cells, `layers.rnn`, the LSTM's relatives, and `dynamic_decode` with its decoders."""

from __future__ import annotations

from typing import Any, Callable

from ..kit import L, Maker, Outputs, Variable, fluid, sample

basic = fluid.contrib.layers
RAGGED = [[2, 4, 1, 4]]
WITH_EMPTY = [[2, 0, 3, 1]]
WORDS = 6
NO_BACKWARD = {"gradients": "Fluid has none with `is_test`"}


def _named(results: Outputs) -> list[Variable]:
    """Our temporaries have other numbers than Fluid's here, but the parameters must not."""
    flat = L.utils.flatten(results)
    return [L.assign(v, L.create_tensor(v.dtype, f"out{k}")) for k, v in enumerate(flat)]


def _attrs() -> dict[str, Any]:
    return {"param_attr": fluid.ParamAttr(name="w"), "bias_attr": fluid.ParamAttr(name="b")}


def _lengths(m: Maker, *lengths: int) -> Variable:
    return m.given(lengths, "int64", open_batch=True)


@sample
def lstm_unit(m: Maker) -> Outputs:
    x, h, c = m.floats(2, rows=4), m.floats(3, rows=4), m.floats(3, rows=4)
    return [*L.lstm_unit(x, h, c), *L.lstm_unit(x, h, c, 0.5, name="unit", **_attrs())]


@sample
def lstmp(m: Maker) -> Outputs:
    x, h, c = m.floats(12, lengths=RAGGED), m.floats(2, rows=4), m.floats(3, rows=4)
    odd = dict(gate_activation="tanh", candidate_activation="relu", proj_activation="identity")
    return [
        L.dynamic_lstmp(x, 12, 2, dtype=m.dtype)[0],
        L.dynamic_lstmp(x, 12, 2, is_reverse=True, dtype=m.dtype, h_0=h, c_0=c)[0],
        L.dynamic_lstmp(x, 12, 2, use_peepholes=False, dtype=m.dtype, name="p", **odd)[0],
    ]


@sample(fluid_wrong={"gradients": "Fluid drops the gradient of the cell output"})
def lstmp_clipped(m: Maker) -> Outputs:
    x = m.floats(12, lengths=WITH_EMPTY)
    activations = dict(cell_activation="relu", proj_activation="relu")
    return [
        *L.dynamic_lstmp(x, 12, 2, dtype=m.dtype, cell_clip=0.25, proj_clip=0.03125),
        *L.dynamic_lstmp(x, 12, 2, dtype=m.dtype, **activations),
    ]


@sample(not_in_fluid="Fluid has it only on a GPU")
def stacked_lstm(m: Maker) -> Outputs:
    x, h, c = m.floats(3, 2, 3), m.floats(4, 2, 2), m.floats(4, 2, 2)
    return [*L.lstm(x, h, c, 3, 2, 4), *L.lstm(x, h, c, 3, 2, 2, 0.4, is_bidirec=True, seed=3)]


@sample
def pad(m: Maker) -> Outputs:
    x = m.floats(2, lengths=WITH_EMPTY)
    return L.pad(x, [0, 0, 1, 2], 0.5, "wider"), L.pad(m.floats(2, 1, 2), [1, 0, 0, 1, 0, 0])


@sample
def gather_tree(m: Maker) -> Outputs:
    return L.gather_tree(m.ints(9, 4, 2, 3), m.ints(3, 4, 2, 3))


@sample
def cells(m: Maker) -> Outputs:
    x, h, c = m.floats(2, rows=4), m.floats(3, rows=4), m.floats(3, rows=4)
    first, second = L.GRUCell(3, dtype=m.dtype), L.GRUCell(3, dtype=m.dtype)
    odd = L.GRUCell(3, gate_activation=L.tanh, activation=L.sigmoid, dtype=m.dtype, **_attrs())
    lstm = L.LSTMCell(3, forget_bias=0.3, dtype=m.dtype, name="mine")
    return _named([second(x, h)[0], first(x, first(x, h)[1])[0], odd(x, h)[0], lstm(x, [h, c])[1]])


@sample
def initial_states(m: Maker) -> Outputs:
    x, cell = m.floats(5, 2, grad=False), L.LSTMCell(3)
    return [
        *cell.get_initial_states(x),
        cell.get_initial_states(x, [-1, 2, 2], "float64", 7, batch_dim_idx=1),
    ]


@sample
def rnn_with_gru(m: Maker) -> Outputs:
    x, h, cell = m.floats(4, 2, rows=3), m.floats(3, rows=3), L.GRUCell(3, dtype=m.dtype)
    lengths = _lengths(m, 2, 4, 0)
    return _named([L.rnn(cell, x), L.rnn(cell, x, h, lengths, is_reverse=True)])


@sample
def rnn_with_lstm(m: Maker) -> Outputs:
    cell = L.LSTMCell(3, dtype=m.dtype, **_attrs())
    return _named(L.rnn(cell, m.floats(4, 3, 2), None, _lengths(m, 2, 4, 1), time_major=True))


class _NestedCell(L.RNNCell):
    def call(self, inputs: Outputs, states: Outputs, gain: Variable) -> Outputs:
        total = states[0][0] + inputs[0] * gain
        h = L.tanh(states[0][1] * inputs[1] + total)
        return {"product": h * total, "others": (L.exp(h), [total])}, [(total, h)]


@sample
def rnn_with_nested_values(m: Maker) -> Outputs:
    inputs, states = (m.floats(2, 3, 2), m.floats(2, 3, 2)), [(m.floats(2, 2), m.floats(2, 2))]
    return _named(L.rnn(_NestedCell(), inputs, states, gain=m.floats(2)))


@sample
def basic_gru(m: Maker) -> Outputs:
    x, h = m.floats(2, 2, rows=3), m.floats(4, 3, 2)
    return _named(basic.basic_gru(x, h, 2, 2, _lengths(m, 2, 1, 0), 0.0, True, dtype=m.dtype))


@sample
def basic_gru_with_options(m: Maker) -> Outputs:
    options = dict(gate_activation=L.tanh, activation=L.sigmoid, dtype=m.dtype, **_attrs())
    x = m.floats(2, 3, 2)
    return _named(basic.basic_gru(x, None, 3, bidirectional=True, batch_first=False, **options))


@sample
def basic_lstm(m: Maker) -> Outputs:
    x, h, c, lengths = (
        m.floats(2, 2, rows=3),
        m.floats(4, 3, 2),
        m.floats(4, 3, 2),
        _lengths(m, 2, 1, 0),
    )
    return _named(basic.basic_lstm(x, h, c, 2, 2, lengths, 0.0, True, dtype=m.dtype, name="mine"))


@sample
def basic_lstm_with_options(m: Maker) -> Outputs:
    options = dict(batch_first=False, forget_bias=0.3, dtype=m.dtype, **_attrs())
    return _named(basic.basic_lstm(m.floats(2, 3, 2), None, None, 3, bidirectional=True, **options))


@sample(fluid_wrong={"gradients": "Fluid has none for dropout at test time"})
def basic_layers_with_dropout_at_test_time(m: Maker) -> Outputs:
    x = m.floats(2, 2, 2)
    gru = basic.basic_gru(x, None, 2, 2, dropout_prob=0.25, dtype=m.dtype)
    lstm = basic.basic_lstm(x, None, None, 2, dropout_prob=0.25, dtype=m.dtype)
    for op in (op for block in x.block.program.blocks for op in block.ops if op.type == "dropout"):
        op._set_attr("is_test", True)
    return _named([gru, lstm])


def _embedder(m: Maker) -> Callable[[Variable], Variable]:
    return lambda ids: fluid.embedding(ids, [WORDS, 3], param_attr="table", dtype=m.dtype)


def _logits(outputs: Variable) -> Variable:
    return L.scale(L.fc(outputs, WORDS, len(outputs.shape) - 1), 6.0)


@sample
def teacher_forcing(m: Maker) -> Outputs:
    x, h, lengths = m.floats(4, 2, rows=3), m.floats(3, rows=3), _lengths(m, 2, 4, 0)
    cell, results = L.GRUCell(3, dtype=m.dtype), []
    for time_major in (False, True):
        helper = L.TrainingHelper(
            L.transpose(x, [1, 0, 2]) if time_major else x, lengths, time_major
        )
        decoder = L.BasicDecoder(cell, helper, _logits)
        options = dict(output_time_major=time_major, impute_finished=time_major)
        results.append(L.dynamic_decode(decoder, h, return_length=True, **options))
    return _named(results)


@sample(fluid_wrong=NO_BACKWARD)
def greedy_search(m: Maker) -> Outputs:
    h, c, start = m.floats(3, rows=4), m.floats(3, rows=4), _lengths(m, 0, 1, 2, 3)
    helper = L.GreedyEmbeddingHelper(_embedder(m), start, 1)
    decoder = L.BasicDecoder(L.LSTMCell(3, dtype=m.dtype), helper, _logits)
    return _named(L.dynamic_decode(decoder, [h, c], 4, is_test=True, return_length=True))


@sample
def sampled_search(m: Maker) -> Outputs:
    helper = L.SampleEmbeddingHelper(_embedder(m), _lengths(m, 0, 1, 2, 3), 1, 2.0, seed=5)
    decoder = L.BasicDecoder(L.GRUCell(3, dtype=m.dtype), helper, _logits)
    return _named(L.dynamic_decode(decoder, m.floats(3, rows=4), 3, return_length=True))


@sample(fluid_wrong={"gradients": "Fluid fails in the gradient of `gather_nd`"})
def beam_search(m: Maker) -> Outputs:
    h, cell, results = m.floats(3, rows=3), L.GRUCell(3, dtype=m.dtype), []
    for end in range(2):
        decoder = L.BeamSearchDecoder(cell, 0, end, 3, _embedder(m), _logits)
        results.append(L.dynamic_decode(decoder, h, 3 + end, output_time_major=end == 1))
    return _named(results)


class _AttendingCell(L.RNNCell):
    def __init__(self, dtype: str) -> None:
        self.lstm = L.LSTMCell(3, dtype=dtype)

    def call(self, inputs: Outputs, states: Outputs, source: Variable) -> Outputs:
        weights = L.softmax(L.matmul(L.unsqueeze(states[0], [1]), source, transpose_y=True))
        return self.lstm(inputs + L.squeeze(L.matmul(weights, source), [1]), states)


@sample(fluid_wrong=NO_BACKWARD)
def beam_search_with_attention(m: Maker) -> Outputs:
    source = L.BeamSearchDecoder.tile_beam_merge_with_batch(m.floats(4, 3, rows=2), 2)
    decoder = L.BeamSearchDecoder(_AttendingCell(m.dtype), 0, 1, 2, _embedder(m), _logits)
    states = [m.floats(3, rows=2), m.floats(3, rows=2)]
    return _named([source, L.dynamic_decode(decoder, states, 3, is_test=True, source=source)])
