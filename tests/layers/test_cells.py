"""Cells and decoders, where Fluid's results are missing or wrong and so cannot be recorded."""

import collections

import numpy as np
import pytest
from support import lod, started, stored

from reffluid import fluid
from reffluid.core.errors import DTypeError, ProgramError, RangeError, ShapeError
from reffluid.fluid import layers as L
from reffluid.fluid.layers import utils


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def run(fetches, **feed):
    tensors = started().run(feed=feed, fetch_list=utils.flatten(fetches), return_numpy=False)
    return [np.array(tensor) for tensor in tensors]


def random_feed(**shapes):
    rng = np.random.default_rng(0)
    variables = [fluid.data(name, shape, "float64") for name, shape in shapes.items()]
    return variables, {name: rng.uniform(-1, 1, shape) for name, shape in shapes.items()}


def test_stacked_lstm_follows_the_layout_of_cudnn(backend):
    (x, h0, c0), feed = random_feed(x=[4, 2, 3], h0=[4, 2, 5], c0=[4, 2, 5])
    uniform = fluid.initializer.Uniform(-0.5, 0.5, seed=1)
    outputs = L.lstm(x, h0, c0, 4, 5, 2, 0.5, True, True, default_initializer=uniform)
    out, last_h, last_c = run(outputs, **feed)

    numbers = iter(stored("cudnn_lstm_0.w_0"))
    weights = [
        [np.fromiter(numbers, float, 20 * n).reshape(20, n) for n in (width, 5)]
        for width in (3, 3, 10, 10)
    ]
    biases = np.fromiter(numbers, float).reshape(4, 2, 20).sum(1)
    steps = feed["x"]
    for layer in range(2):
        results = np.zeros((4, 2, 2, 5))
        for direction, times in enumerate([range(4), reversed(range(4))]):
            k = 2 * layer + direction
            h, c = feed["h0"][k], feed["c0"][k]
            for t in times:
                gates = steps[t] @ weights[k][0].T + h @ weights[k][1].T + biases[k]
                keep, forget, candidate, show = np.split(gates, 4, 1)
                c = sigmoid(forget) * c + sigmoid(keep) * np.tanh(candidate)
                results[t, :, direction] = h = sigmoid(show) * np.tanh(c)
            np.testing.assert_allclose([last_h[k], last_c[k]], [h, c])
        steps = results.reshape(4, 2, 10)
    np.testing.assert_allclose(out, steps)


def test_stacked_lstm_drops_out_only_between_layers_and_only_in_training(backend):
    (x, one, two), feed = random_feed(x=[4, 2, 3], one=[1, 2, 5], two=[2, 2, 5])
    outputs = [L.lstm(x, one, one, 4, 5, 1, 0.5)[0], L.lstm(x, two, two, 4, 5, 2, 0.5)[0]]
    exe, for_test = started(), fluid.default_main_program().clone(for_test=True)
    training, testing = exe.run(None, feed, outputs), exe.run(for_test, feed, outputs)
    np.testing.assert_array_equal(training[0], testing[0])
    assert not np.allclose(training[1], testing[1])
    np.testing.assert_array_equal(exe.run(for_test, feed, outputs)[1], testing[1])


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0)])
def test_stacked_lstm_over_nothing_keeps_its_states(steps, batch, backend):
    (x, h0), feed = random_feed(x=[steps, batch, 3], h0=[1, batch, 5])
    h0.stop_gradient = False
    out, last_h, _ = L.lstm(x, h0, h0, 4, 5, 1)
    out, last_h, gradient = run([out, last_h, fluid.gradients(last_h, h0)], **feed)
    assert out.shape == (steps, batch, 5)
    np.testing.assert_array_equal([last_h, gradient], [feed["h0"], np.ones_like(gradient)])


def test_lstmp_applies_its_own_projection_activation(backend):
    x = fluid.data("x", [-1, 8], "float64", lod_level=1)
    projection, _ = L.dynamic_lstmp(x, 8, 3, proj_activation="sigmoid", dtype="float64")
    row = np.linspace(-1, 1, 8)[None]
    [got] = run(projection, x=lod(row, [1]))
    candidate, keep, _, show = np.split(row, 4, 1)
    h = sigmoid(show) * np.tanh(sigmoid(keep) * np.tanh(candidate))
    np.testing.assert_allclose(got, sigmoid(h @ stored("lstmp_0.w_1")))


def test_lstm_cell_applies_its_activations(backend):
    (x, h, c), feed = random_feed(x=[2, 3], h=[2, 2], c=[2, 2])
    cell = L.LSTMCell(2, "w", False, L.tanh, L.relu, forget_bias=0.1, dtype="float64")
    got_h, got_c = run(cell(x, [h, c])[1], **feed)
    keep, candidate, forget, show = np.split(np.hstack([feed["x"], feed["h"]]) @ stored("w"), 4, 1)
    want_c = feed["c"] * np.tanh(forget + 0.1) + np.tanh(keep) * np.maximum(candidate, 0)
    np.testing.assert_allclose([got_h, got_c], [np.maximum(want_c, 0) * np.tanh(show), want_c])


def test_initial_states_follow_the_nests_of_shapes_and_dtypes(backend):
    class Cell(L.RNNCell):
        state_shape = property(lambda self: {"a": [2], "b": ([-1, 1], [3, 1])})
        state_dtype = property(lambda self: {"a": "int64", "b": ("bool", "float64")})

    (x,), feed = random_feed(x=[4, 5])
    states = run(Cell().get_initial_states([x], dtype=None, init_value=1), **feed)
    described = [(state.shape, state.dtype.name, state.min()) for state in states]
    assert described == [((4, 2), "int64", 1), ((4, 1), "bool", 1), ((4, 3, 1), "float64", 1)]


class Bigrams(L.RNNCell):
    """Scores each word by the one before it. Its state counts its steps."""

    def __init__(self, table):
        self.table = table

    def call(self, ids, count):
        return L.gather(self.table, ids), count + 1


@pytest.mark.parametrize("impute_finished", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_lengths_and_scores_follow_the_beams(seed, impute_finished, backend):
    table = 2 * np.random.default_rng(seed).standard_normal((5, 5))
    decoder = L.BeamSearchDecoder(Bigrams(fluid.data("table", [5, 5], "float64")), 0, 1, 3)
    ids, states, lengths = L.dynamic_decode(
        decoder, L.zeros([1, 1], "float64"), 6, impute_finished=impute_finished, return_length=True
    )
    got = run([ids, lengths, states.log_probs, states.cell_states], table=table)
    log_probs = table - np.log(np.exp(table).sum(1, keepdims=True))
    for words, length, score, count in zip(
        got[0][0].T.tolist(), *(a[0] for a in got[1:]), strict=True
    ):
        own = words[: words.index(1) + 1] if 1 in words else words
        assert length == len(own)
        assert score == pytest.approx(log_probs[[0, *own[:-1]], own].sum())
        assert count == (len(own) if impute_finished else len(words))


def test_decoding_leaves_its_first_states_alone(backend):
    table, count = L.assign(np.eye(3, dtype="float32")), L.zeros([2, 1], "float32")
    helper = L.GreedyEmbeddingHelper(lambda ids: ids, L.zeros([2], "int64"), 1)
    _, last = L.dynamic_decode(L.BasicDecoder(Bigrams(table), helper), count, 2, is_test=True)
    assert [each.tolist() for each in run([count, last])] == [[[0], [0]], [[3], [3]]]


def test_a_decoder_of_ones_own(backend):
    class Countdown(L.Decoder):
        def initialize(self, inits):
            return inits, [], inits <= 0

        def step(self, time, inputs, states, by):
            return {"left": inputs}, states, inputs - by, inputs - by <= 0

        def finalize(self, outputs, final_states, sequence_lengths):
            raise NotImplementedError

    first = fluid.data("first", [-1], "int64")
    results = L.dynamic_decode(Countdown(), first, return_length=True, by=2)
    left, lengths = run(results, first=np.array([5, 0, 2]))
    assert (left.tolist(), lengths.tolist()) == ([[5, 3, 1], [0, -2, -4], [2, 0, -2]], [3, 0, 1])


def test_teacher_forcing_with_nothing_to_do(backend):
    (x, h), feed = random_feed(x=[2, 3, 4], h=[2, 4])
    helper = L.TrainingHelper(x, L.zeros([2], "int64"))
    decoder = L.BasicDecoder(L.GRUCell(4, dtype="float64"), helper)
    outputs, last = L.dynamic_decode(decoder, h, output_time_major=True)
    outputs, last = run([outputs.cell_outputs, last], **feed)
    assert len(outputs) == 0
    np.testing.assert_array_equal(last, feed["h"])


def test_gather_tree_refuses_a_parent_that_is_no_beam(backend):
    ids = fluid.data("ids", [1, 1, 2], "int64")
    with pytest.raises(RangeError, match="2 beams"):
        run(L.gather_tree(ids, ids), ids=np.array([[[0, 2]]]))


class _LosesAState(L.LSTMCell):
    def call(self, inputs, states):
        return inputs, states[0]


REFUSED = [
    (ShapeError, "known width", lambda x: L.GRUCell(2)(x, x)),
    (ProgramError, "two states", lambda x: L.LSTMCell(2)(x, x)),
    (ProgramError, "must match", lambda x: L.rnn(_LosesAState(2), x)),
    (DTypeError, "only Variables", lambda x: L.rnn(L.GRUCell(2), np.ones((1, 2, 3)))),
    (NotImplementedError, "state_shape", lambda x: L.rnn(L.RNNCell(), x)),
    (ShapeError, "layers . directions", lambda x: L.lstm(x, x, x, 2, 3, 5)),
    (ProgramError, "negative", lambda x: L.dynamic_lstmp(x, 4, 1, cell_clip=-1)),
    (ShapeError, "cannot be padded", lambda x: L.pad(x, [1, 1])),
    (ProgramError, "beam_size", lambda x: L.BeamSearchDecoder(None, 0, 1, 0)),
    (ProgramError, "temperature", lambda x: L.SampleEmbeddingHelper(None, x, 1, 0)),
    (ProgramError, "num_layers", lambda x: fluid.contrib.layers.basic_gru(x, None, 2, 0)),
]


@pytest.mark.parametrize(("error", "words", "build"), REFUSED)
def test_refused_while_building(error, words, build):
    with pytest.raises(error, match=words):
        build(fluid.data("x", [2, 2, 3]))


def test_the_module_path_does_not_hide_the_function():
    from paddle.fluid.layers.rnn import GRUCell, rnn

    assert (L.rnn, L.GRUCell) == (rnn, GRUCell)


def test_nests_keep_their_containers():
    pair = collections.namedtuple("pair", "left right")
    nest = [pair(1, {"z": 2, "a": (3,)}), "text"]
    assert utils.flatten(nest) == [1, 3, 2, "text"]
    doubled = utils.map_structure(lambda leaf: leaf * 2, nest)
    assert repr(doubled) == "[pair(left=2, right={'z': 4, 'a': (6,)}), 'texttext']"
    utils.assert_same_structure([1], (2,), check_types=False)
    with pytest.raises(TypeError, match="list where the other has a tuple"):
        utils.assert_same_structure([1], (2,))
    with pytest.raises(ValueError, match="holds 4 values, but 1"):
        utils.pack_sequence_as(nest, [1])


def test_memory_usage_is_what_fluid_estimates():
    L.fc(fluid.data("x", [-1, 1000]), 300, act="relu")
    program = fluid.default_main_program()
    assert fluid.contrib.memory_usage(program, 10) == (36.9140625, 38.671875, "KB")
    assert fluid.contrib.memory_usage(program, 1000) == pytest.approx((3.604889, 3.77655, "MB"))
    with pytest.raises(ValueError, match="batch_size"):
        fluid.contrib.memory_usage(program, 0)
